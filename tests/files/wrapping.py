"""Small archives for tests."""

import io
import tarfile
import zipfile

CSV = b"id,town\n1,Ayr\n2,Rye\n"


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members, **options):
    """A member whose content is text is a link to that name."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w", **options) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()
