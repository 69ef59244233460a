"""The real command, in a process of its own."""

import json
import os
import pty
import subprocess
import sys

import polars as pl
import pytest

from tests.support.loading import cli, write


def test_read_gives_json_lines_in_a_pipe(tmp_path):
    path = write(tmp_path / "a.csv", "id,amount,day\n1,2.50,2024-01-31\n2,3,\n")

    assert json.loads(cli("read", path, "--limit", 1).stdout) == {"id": "1", "amount": "2.50", "day": "2024-01-31"}
    assert json.loads(cli("read", path, "--schema", "infer").stdout.split()[1]) == {
        "id": 2,
        "amount": "3.00",
        "day": None,
    }


def test_read_writes_a_whole_file_or_none(tmp_path):
    path, output = write(tmp_path / "a.csv", "id,n\n1,a\n2\n"), tmp_path / "out" / "a.parquet"
    failed = cli("read", path, "--output", output)

    assert (failed.returncode, list(output.parent.iterdir())) == (1, [])
    assert "line 3" in failed.stderr
    assert cli("read", path, "--output", output, "--rejects", tmp_path / "bad").returncode == 0
    assert pl.read_parquet(output).rows() == [("1", "a")]


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "loadbay", *map(str, arguments)]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}):
        os.close(theirs)
        shown = b""
        with os.fdopen(ours, "rb", buffering=0) as screen, pytest.raises(OSError):
            while True:
                shown += screen.read(4096)
    return shown.decode()


def test_a_terminal_gets_a_table_and_a_bar(tmp_path):
    path = write(tmp_path / "a.csv", "id,note\n1,[red]x\x1b]0;title\x07\n")
    table = on_a_terminal("read", path)

    assert "│" in table and "[red]x\\x1b]0;title\\x07" in table
    assert "━" in on_a_terminal("load", path, "--to", f"sqlite:///{tmp_path}/a.db", "--table", "t", "--mode", "append")


def test_load_history_replay_and_dismiss(sqlite_bay):
    bay = sqlite_bay
    table = ["--to", bay.db.url, "--table", "t"]
    good, bad = bay.put("a.csv", "id,n\n1,a\n"), bay.put("b.csv", "id,n\n2\n")

    assert json.loads(cli("load", good, *table, "--mode", "append", "--json").stdout)["loaded"] == 1
    assert cli("load", bad, *table, "--mode", "append").returncode == 1
    assert "allow-duplicates" in cli("replay", "a.csv", *table, "--mode", "append").stderr
    assert cli("replay", "a.csv", *table, "--mode", "append", "--allow-duplicates").returncode == 0
    assert cli("dismiss", "b.csv", *table).returncode == 0

    history = [(entry["path"], entry["status"]) for entry in json.loads(cli("history", *table, "--json").stdout)]
    assert history == [("a.csv", "loaded"), ("b.csv", "failed"), ("a.csv", "loaded"), ("b.csv", "dismissed")]
    assert bay.rows() == [(1, "a"), (1, "a")]


def test_a_connection_id_comes_from_the_environment(sqlite_bay):
    path = sqlite_bay.put("a.csv", "id\n1\n")
    connection = {"AIRFLOW_CONN_DWH": json.dumps({"conn_type": "sqlite", "host": str(sqlite_bay.db.path)})}
    done = cli("load", path, "--to", "dwh", "--table", "t", "--mode", "append", "--json", env=os.environ | connection)

    assert json.loads(done.stdout)["loaded"] == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["read", "absent.csv"], "does not exist"),
        (["read", "a.csv", "--format", "cvs"], "Did you mean 'csv'"),
        (["read", "a.csv", "--format", '{"kind": "csv", "delimeter": ";"}'], "Did you mean 'delimiter'"),
        (["read", "a.csv", "--schema", '[{"name": "id", "type": "int"}]'], "Choose from: text, integer"),
        (["load", "a.csv", "--table", "t"], "--to and --mode"),
        (["load", "a.csv", "--to", "sqlite:///a.db", "--table", "t", "--mode", "upsert"], "conflict_fields"),
        (["load", "a.csv", "--to", "sqlite:///a.db", "--table", "t", "--mode", "append", "--limit", "1"], "dry_run"),
    ],
)
def test_a_wrong_call_exits_with_2(tmp_path, arguments, message):
    write(tmp_path / "a.csv", "id\n1\n")
    done = cli(*arguments, cwd=tmp_path)

    assert done.returncode == 2
    assert message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from loadbay import *", "polars pyarrow pandas lxml psycopg pymongo duckdb pymysql"),
        ("import loadbay.cli, loadbay.load.run, loadbay.hooks.connections", "airflow pandas sqlalchemy"),
    ],
)
def test_imports_stay_light(code, unwanted):
    probe = f"{code}\nimport sys; print('loaded:', *sorted(set({unwanted.split()}) & set(sys.modules)))"

    assert (
        subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True).stdout.strip().endswith("loaded:")
    )
