import pytest

from loadbay import DataError
from tests.formats.contract import ReaderContract
from tests.support.loading import read, write


class TestContract(ReaderContract):
    name, file_format = "a.csv", {"kind": "csv"}

    def content(self, rows):
        return "id,zip,amount,day\n" + "".join(",".join(value or "" for value in row) + "\n" for row in rows)

    def line(self, index):
        return index + 2


def parse(tmp_path, content, schema=None, on_error=None, **options):
    path = write(tmp_path / "a.csv", content)
    return read(path, tmp_path, {"kind": "csv"} | options, schema=schema, on_error=on_error or {})


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("a;b\n1;2,5\n", {}, [("1", "2,5")]),
        ("a\tb\n1\t\n", {}, [("1", None)]),
        ('a||b\n1|x||"2||3"\n', {"delimiter": "||"}, [("1|x", "2||3")]),
        ("a§b\n1§2\n", {"delimiter": "§"}, [("1", "2")]),
        ('a b\n1 "x y"\n', {"delimiter": " "}, [("1", "x y")]),
        ("sep=;\na,x;b\n1,2;3\n", {}, [("1,2", "3")]),
        ("a,b\n'1,''2',\"\n", {"quote": "'"}, [("1,'2", '"')]),
        ('a,b\n"1,2"\n', {"quote": None}, [('"1', '2"')]),
        ('a,b\n"x\\"y",1\\,2\n"\\\\",\\N\n', {"escape": "\\", "null_values": "\\N"}, [('x"y', "1,2"), ("\\", None)]),
        ('a,b\r\n"x\r\ny",5" pipe\r\n', {}, [("x\r\ny", '5" pipe')]),
        ("a,b\r1,2\r3,4", {}, [("1", "2"), ("3", "4")]),
        ('a, b\n 1 , " x, y " \n', {}, [("1", " x, y ")]),
        ('a, b\n1, "x, y"\n', {}, [("1", "x, y")]),
        ("a,b\n 1 , \n", {"trim": "none"}, [(" 1 ", " ")]),
        ("a,b\n 1 ,2\n", {"trim": "right"}, [(" 1", "2")]),
        ('cc,n\nNA,1\nNULL,2\n,3\n"",4\n', {}, [("NA", "1"), ("NULL", "2"), (None, "3"), (None, "4")]),
        ("a,b\n\n,\n  \n1,2\n\x1a", {}, [("1", "2")]),
        ("title\na,b\nunit,unit\n1,2\ntotal\n\n", {"skip_rows": 1, "header_rows": 2, "skip_footer": 1}, [("1", "2")]),
        ("a,b\n1,5\nTotal,5\n,\n,\n", {"skip_footer": 1}, [("1", "5")]),
        ("a,b\nD,1\nT,2,3\n", {"keep": "^D"}, [("D", "1")]),
        ("a,b\n1,2\n\ufeffa,b\n3,4\n", {}, [("1", "2"), ("3", "4")]),
        ('a,b\n1,2\n"a","b"\n', {}, [("1", "2")]),
        ("a,b\n1,2\n,\n", {}, [("1", "2")]),
        ("a,b\nx^,\0\n", {}, [("x^", "\0")]),
        ("a,b\n\ufeff1,2\n", {}, [("\ufeff1", "2")]),
        ("a,b\né,2\n".encode("utf-16"), {"encoding": "utf-16"}, [("é", "2")]),
        ("a,b\n€,2\n".encode("cp1252"), {"encoding": "cp1252"}, [("€", "2")]),
    ],
)
def test_dialects(tmp_path, content, options, values):
    result = parse(tmp_path, content, **options)

    assert (result.values, result.faults) == (values, [])


@pytest.mark.parametrize(
    ("content", "options", "names"),
    [
        ('\ufeff"sku",qty\nK7,2\n', {}, ["sku", "qty"]),
        ("a,A,\n1,2,3\n", {}, ["a", "A", "column_3"]),
        ("1,2\n", {"header": False}, ["column_1", "column_2"]),
        ("net,gross\n€,€\n1,2\n", {"header_rows": 2, "header_join": " "}, ["net €", "gross €"]),
        ("^a$,*\n1,2\n", {}, ["^a$", "*"]),
    ],
)
def test_names(tmp_path, content, options, names):
    assert list(parse(tmp_path, content, **options).rows[0]) == names


def test_known_names_find_the_header_under_title_rows(tmp_path):
    result = parse(tmp_path, "Report, May\nID;7\n\n NAME ;extra;Id\nx;y;1\n", ["id", "name"])

    assert (result.values, result.report.left_out) == ([("1", "x")], ["extra"])


@pytest.mark.parametrize("header", ["check", "ignore"])
def test_positional_headers(tmp_path, header):
    assert parse(tmp_path, "A,B\n1,2\n", ["a", "b"], header=header).rows == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize(
    ("content", "schema", "options", "message"),
    [
        ("a,b;c\n1,2;3\n", None, {}, "Set delimiter"),
        ("Report\na,b\n1,2\n", None, {}, "skip_rows=1"),
        ("Report,,\na,b,c\n1,2,3\n", None, {}, "skip_rows=1"),
        ("a,a\n1,2\n", None, {}, "Columns 1 and 2"),
        ("a,b\n1,2\n", ["a", "c"], {}, "no column 'c'"),
        ("A,b\n1,2\n", ["a", "b"], {"case_sensitive": True}, "no column 'a'"),
        ("b,a\n1,2\n", ["a", "b"], {"header": "check"}, "column 1 of the header is not 'a'"),
        ("a,b\n1,2\n".encode("utf-16"), None, {}, "encoding='utf-16'"),
        ("\ufeffa,b\n1,2\n", None, {"encoding": "cp1252"}, "encoding='utf-8'"),
        ("é,b\n1,2\n".encode("cp1252"), None, {}, "line 1: .* set encoding"),
        ("", None, {}, "empty"),
        ("\n\n", None, {}, "no header"),
    ],
)
def test_messages_name_the_cause(tmp_path, content, schema, options, message):
    with pytest.raises(DataError, match=message):
        parse(tmp_path, content, schema, **options)


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (b"2|Rye|East|7\n", "too_many_fields"),
        (b"2|Ely\n", "too_few_fields"),
        (b'2|"Ely|7\n', "malformed"),
        (b'2|Ely|"7\n', "malformed"),
        (b'2|"ab"cd|7\n', "malformed"),
        (b'2|"two\nlines"|7|8\n', "too_many_fields"),
        (b'2|"two\nlines"x|7\n', "malformed"),
        (b'"two\nlines"x|y|7\n', "malformed"),
        (b"2|\xe9|7\r\n", "encoding"),
    ],
)
@pytest.mark.parametrize("first", [True, False])
def test_a_bad_record_costs_only_itself(tmp_path, bad, code, first):
    header, good = b"id|town|qty\n", [b"1|Ayr|5\n", b'3|"Rye"|6\n', b"4|Ely|7\n"]
    result = parse(tmp_path, header + b"".join([bad, *good] if first else [good[0], bad, *good[1:]]))

    assert [row["id"] for row in result.rows] == ["1", "3", "4"]
    assert result.faults == [(2 if first else 3, code)]
    assert result.rejected == header + bad


def test_a_later_quote_does_not_close_a_stray_one(tmp_path):
    result = parse(tmp_path, 'a,b,c\n1,"x,y\n2,x,y\n3,x,5"\n4,x,y\n')

    assert ([row["a"] for row in result.rows], result.faults) == (["2", "3", "4"], [(2, "malformed")])


def test_an_unclosed_quote_does_not_swallow_a_long_file(tmp_path, monkeypatch):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 1 << 16)
    path = write(tmp_path / "a.csv", 'a,b\n1,"x\n' + "2,y\n" * 300_000)
    result = read(path, tmp_path, limits={"record_size": 1 << 17})

    assert (len(result.rows), result.faults) == (300_000, [(2, "malformed")])


@pytest.mark.parametrize("record", ["x" * 900_000, '"' + "x\n" * 450_000 + '"'])
def test_a_record_past_the_limit_is_refused(tmp_path, monkeypatch, record):
    monkeypatch.setattr("loadbay.formats.text.BLOCK_SIZE", 1 << 16)
    with pytest.raises(DataError, match=r"limits\.record_size"):
        read(write(tmp_path / "a.csv", f"a,b\n1,{record}\n"), tmp_path, limits={"record_size": 1 << 17})


def test_rejects_keep_their_encoding_and_surroundings(tmp_path):
    content = "title\na,b\n1,2\né\nend\n".encode("utf-16")
    result = parse(tmp_path, content, encoding="utf-16", skip_rows=1, skip_footer=1)

    assert result.rejected == "title\na,b\né\nend\n".encode("utf-16")


@pytest.mark.parametrize(
    ("kind", "policy", "line", "value"),
    [
        ("too_few_fields", "null", "2\n", ("2", None)),
        ("too_few_fields", "warn", "2\n", ("2", None)),
        ("too_many_fields", "warn", "2,y,z\n", ("2", "y")),
        ("empty_line", "null", "\n", (None, None)),
    ],
)
def test_policies_count_what_they_change(tmp_path, kind, policy, line, value):
    result = parse(tmp_path, f"a,b\n{line}1,x\n", on_error={kind: policy})

    assert (result.values, result.report.adjusted) == ([value, ("1", "x")], {kind: 1})
    assert bool(result.report.notes) == (policy == "warn")


@pytest.mark.parametrize(("kind", "line"), [("empty_line", "\n"), ("malformed", '"\n'), ("too_few_fields", "2\n")])
def test_policies_reject_or_fail(tmp_path, kind, line):
    assert parse(tmp_path, f"a,b\n1,x\n{line}", on_error={kind: "reject"}).faults == [(3, kind)]
    with pytest.raises(DataError, match=f"on_error.{kind}"):
        parse(tmp_path, f"a,b\n1,x\n{line}", on_error={kind: "fail"})


def test_quote_marks_are_values_not_a_blank_row(tmp_path):
    result = parse(tmp_path, 'a,b\nx,y\n"""",""""\n"""",\n"", ""\n"" "",\n')

    assert (result.values, result.faults) == ([("x", "y"), ('"', '"'), ('"', None)], [(6, "malformed")])


def test_only_the_very_names_are_a_repeated_header(tmp_path):
    result = parse(tmp_path, 'a,b\n"""a""",b\n" a",b\n\ufeff"a", b\n')
    assert (result.values, result.report.filtered) == ([('"a"', "b"), (" a", "b")], 1)

    wide = ",".join(f"c{n}" for n in range(60))
    result = parse(tmp_path, f'"5"" x",{wide}\n' * 2 + f'"5"" x",{wide}!\n')
    assert (len(result.values), result.values[0][-1], result.report.filtered) == (1, "c59!", 1)
