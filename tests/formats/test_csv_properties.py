"""Seeded comparisons of the CSV reader with the standard library's strict one, across block boundaries."""

import csv
import io
import random

import pytest

from loadbay import Csv
from loadbay.formats import read_file
from loadbay.formats.csv.grammar import Grammar
from loadbay.formats.reading import Reading
from tests.support.loading import write

PIECES = ["a", "7", "é", "😀", " ", "\t", ",", ";", '"', "\n", "\r\n", "\r", "\0", "\\", "\ufeff", "x^"]


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("loadbay.formats.csv.reader._HEADER_BYTES", 1)
    return lambda size: monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", size)


def table(rng, width):
    pieces = rng.sample(PIECES, rng.randint(2, 8))
    return [
        [f"k{n}", *("".join(rng.choices(pieces, k=rng.randint(0, 4))) for _ in range(width - 1))] for n in range(60)
    ]


def written(rng, rows, **dialect):
    text = io.StringIO(newline="")
    end = rng.choice(["\n", "\r\n", "\r"])
    for row in [[f"c{n}" for n in range(len(rows[0]))], *rows]:
        # The writer quotes only the line ends that it uses itself.
        csv.writer(text, lineterminator="\r\n", **dialect).writerow(row)
        text.seek(text.tell() - 2)
        text.write(end)
        text.truncate()
    return text.getvalue()


def ours(path, **options):
    batches = list(read_file(path, Csv(**options), Reading()))
    rows = [(n, list(row)) for batch in batches for n, row in zip(batch.numbers, batch.frame.rows(), strict=True)]
    return rows, [reject for batch in batches for reject in batch.rejects.iter_rows(named=True)], batches


@pytest.mark.parametrize("seed", range(60))
def test_valid_files_read_as_the_strict_reader_reads_them(tmp_path, small_blocks, seed):
    rng = random.Random(seed)
    small_blocks(rng.choice([64, 257, 4096]))
    delimiter = rng.choice(",;\t")
    text = written(rng, table(rng, rng.randint(2, 5)), delimiter=delimiter, quoting=rng.choice([0, csv.QUOTE_ALL]))
    reader, expected = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True), []
    next(reader)
    while (line := reader.line_num + 1) and (row := next(reader, None)):
        expected.append((line, [value or None for value in row]))

    # Where no value has a space, the usual trimming must change nothing, and whole blocks can take the quick way.
    trim = "none" if " " in text or (delimiter != "\t" and "\t" in text) else "both"
    rows, rejects, _ = ours(write(tmp_path / "a.csv", text), delimiter=delimiter, trim=trim)

    assert (rows, rejects) == (expected, [])


@pytest.mark.parametrize("seed", range(60))
def test_damaged_files_lose_no_byte_and_do_not_depend_on_blocks(tmp_path, small_blocks, seed):
    rng = random.Random(seed)
    escape, trim = rng.choice([None, None, "\\"]), rng.choice(["both", "none", "left"])
    characters = list(written(rng, table(rng, 3)))
    for _ in range(8):
        characters[rng.randrange(12, len(characters) - 3)] = rng.choice(['"', ",", "", "\n", " ", '\\"'])
    text = "".join(characters)
    path, options = write(tmp_path / "a.csv", text), {"delimiter": ",", "escape": escape, "trim": trim, "skip_rows": 0}
    whole = ours(path, **options)
    small_blocks(rng.choice([64, 257]))
    rows, rejects, batches = ours(path, **options)

    assert (rows, sorted(rejects, key=str)) == (whole[0], sorted(whole[1], key=str))
    raw = {reject["number"]: reject["raw"] for reject in rejects}
    for batch in filter(lambda batch: len(batch.numbers), batches):
        raw |= dict(zip(batch.numbers, batch.raw_at(batch.numbers.arg_sort()), strict=True))
    grammar = Grammar(",", '"', escape, trim)
    assert [values for _, values in rows] == [grammar.split(raw[number].decode()) for number, _ in rows]
    kept = b"".join(record for _, record in sorted(raw.items())).decode()
    assert kept.translate(dict.fromkeys(b'\r\n\t ,"')) == text[8:].translate(dict.fromkeys(b'\r\n\t ,"'))
