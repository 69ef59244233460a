"""Writes workbooks and DBF tables for tests."""

import io
import re
import struct
import zipfile

import openpyxl


def xlsx(rows=(), edit=None, **sheets):
    """Rows for the sheet `Data`, or by sheet name. `edit` changes the openpyxl workbook before it is saved."""
    book = openpyxl.Workbook(write_only=edit is None)
    if edit:
        book.remove(book.active)
    for name, sheet_rows in (sheets or {"Data": rows}).items():
        sheet = book.create_sheet(name)
        for row in sheet_rows:
            sheet.append(row)
    if edit:
        edit(book)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def edited(content, pattern, replacement, part="xl/worksheets/sheet1.xml"):
    """A zip with a regular expression replaced in one part."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(saved := io.BytesIO(), "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == part:
                data, count = re.subn(pattern, replacement, data)
                assert count
            new.writestr(name, data)
    return saved.getvalue()


def ods(rows):
    """From the XML of each row's cells."""
    prefixes = "".join(
        f' xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text")
    )
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content{prefixes}><office:body><office:spreadsheet><table:table table:name="Data">'
            f"{body}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return saved.getvalue()


def dbf(fields, records, version=0x03, driver=0x03):
    """Fields are (name, letter, length, decimals[, flags]). A record is its bytes, or the bytes of each value."""
    size = 1 + sum(field[2] for field in fields)
    head = struct.pack("<B3BIHH17xB2x", version, 124, 1, 31, len(records), 33 + 32 * len(fields), size, driver)
    described = (struct.pack("<11sc4xBBB13x", n.encode(), k.encode(), *[*rest, 0][:3]) for n, k, *rest in fields)
    body = (
        record
        if isinstance(record, bytes)
        else b" " + b"".join(value.ljust(field[2]) for field, value in zip(fields, record, strict=True))
        for record in records
    )
    return b"".join([head, *described, b"\r", *body, b"\x1a"])


def fpt(*texts):
    """A FoxPro memo file whose blocks 1, 2, … hold these texts."""
    blocks = (struct.pack(">II", 1, len(text)) + text for text in texts)
    return b"".join(block.ljust(512, b"\0") for block in (struct.pack(">I2xH", len(texts) + 1, 512), *blocks))
