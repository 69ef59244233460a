"""Whatever stops a load, one retry leaves table, ledger, rejects and folders as an undisturbed run does."""

import gzip
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
from urllib.parse import urlsplit

import pytest

from loadbay.hooks.connections import AirflowConnections
from loadbay.load.run import load
from loadbay.options.feed import Feed
from tests.files.wrapping import zipped
from tests.load import crashing
from tests.support.folders import open_to_all
from tests.support.loading import counts, write
from tests.support.processes import server_folder, wait_until
from tests.support.relay import relaying

ROWS = 12_000
_noise = random.Random(1)
HEADER, BAD = "id,n,note\n", f"x,1,a\n{ROWS + 1},-1,a\n"
CONTENT = (HEADER + "".join(f"{n},1,{_noise.randbytes(30).hex()}\n" for n in range(ROWS)) + BAD).encode()
STEPS = {
    "undisturbed": "",
    "in the processing folder": "after loadbay.load.archive:Archiver.begin 1",
    "unwrapped": "after loadbay.files.unwrap:Unwrapper.unwrap 1",
    "claimed": "after loadbay.load.ledger:Ledger.add 1",
    "amid the rows": "before loadbay.load.overlap:Opening.see 6",
    "between the reject files": "after {location}.upload 1",
    "before the commit": "after loadbay.load.ledger:Ledger.save 1",
    "after the commit": "after loadbay.load.transaction:Transaction.commit 1",
    "backed up": "after {location}.upload 3",
    "between the moves": "after {location}.move 2",
    "archived": "after loadbay.load.archive:Archiver.finish 1",
    "announced": "after loadbay.load.aftermath:Aftermath.mark_announced 1",
}
AROUND_THE_COMMIT = ["amid the rows", "before the commit", "after the commit"]


class Scene:
    def __init__(self, bay, home, private, name, content, mode="append", **options):
        self.bay, self.home, self.private, self.name = bay, home, private, name
        bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, n integer CHECK (n > 0), note varchar(60))")
        bay.db.sql("INSERT INTO t VALUES (-1, 1, 'before')")
        for file, data in ((name, content), ("a.ok", b"")):
            write(home / "out" / file, data)
        open_to_all(home / "out")
        archive = {"processing": f"{home}/work", "completed": f"{home}/done", "backup": {"path": f"{home}/copies"}}
        places = {"path": f"{home}/out", "rejects": {"path": f"{home}/rejects", "max_count": 2}, "archive": archive}
        self.options = bay.options(mode, trigger_file="{stem}.ok", **places, **options)

    def start(self, step=""):
        feed = write(self.bay.folder / "feed.json", json.dumps(self.options))
        command = [sys.executable, crashing.__file__, feed, *step.split()]
        return subprocess.Popen(
            command, env=os.environ | {"TMPDIR": str(self.private)}, stderr=subprocess.PIPE, text=True
        )

    def crash(self, step):
        process = self.start(step)
        errors = process.communicate(timeout=300)[1]
        assert process.returncode == (-signal.SIGKILL if step else 0), errors

    def retry_and_check(self, opened=lambda data: data, sealed=""):
        result = load(Feed.parse(self.options), AirflowConnections(), crashing.attempt(2))

        assert counts(result) == (ROWS + 2, ROWS, 2), result.summary()
        assert self.bay.rows("count(*)") == [(ROWS + (self.options["mode"] != "replace"),)]
        ledger = self.bay.rows("status, path, records_loaded, finished, announced", "loadbay_ledger")
        assert [tuple(entry) for entry in ledger] == [("loaded", self.name, ROWS, 1, 1)]
        files = sorted(str(path.relative_to(self.home)) for path in self.home.rglob("*") if path.is_file())
        stem = f"rejects/{result.files[0].name.replace('/', '_')}.{result.files[0].load_id}"
        archived = [f"copies/t/00000001_{self.name}", f"done/{self.name}", "done/a.ok"]
        assert files == [*archived, f"{stem}.reasons.csv{sealed}", f"{stem}.rejected{sealed}"]
        assert opened((self.home / files[-1]).read_bytes()) == (HEADER + BAD).encode()
        assert [path for path in self.private.rglob("*") if path.parent != self.private] == []
        wait_until(lambda: str(self.private) not in command_lines(), "gpg-agent to end")


def command_lines():
    return subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout


@pytest.fixture
def private(monkeypatch):
    """Where both attempts keep their plaintext."""
    with server_folder() as folder:
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        yield folder


@pytest.mark.parametrize("step", AROUND_THE_COMMIT)
@pytest.mark.parametrize("mode", ["append", "upsert", "replace"])
def test_a_kill_in_every_destination(bay, private, mode, step):
    scene = Scene(bay, bay.folder / "home", private, "a.csv.gz", gzip.compress(CONTENT), mode)
    scene.crash(STEPS[step])
    if step != "after the commit":
        assert bay.rows("id") == [(-1,)]
    scene.retry_and_check()


@pytest.fixture
def remote(postgres_bay, sftp_server, gpg, connect, private):
    """An encrypted zip on SFTP, for PostgreSQL, each behind a relay."""
    url = urlsplit(postgres_bay.db.url)
    with relaying(sftp_server.port) as sftp, relaying(url.port) as database:
        connect("partner", sftp_server.connection | {"port": sftp.port})
        connect("our_key", gpg.connection)
        options = {"source_conn_id": "partner", "pgp": {"conn_id": "our_key"}}
        options["destination_conn_id"] = url.geturl().replace(f":{url.port}/", f":{database.port}/")
        message = gpg.encrypt(zipped({"a.csv": CONTENT}))
        scene = Scene(postgres_bay, sftp_server.root, private, "a.csv.zip.pgp", message, **options)
        scene.relays = {"download": sftp, "COPY": database}
        yield scene


@pytest.mark.parametrize("step", STEPS)
def test_a_kill_at_every_step(remote, gpg, step):
    remote.crash(STEPS[step].format(location="loadbay.files.sftp:Sftp"))
    remote.retry_and_check(gpg.decrypt, ".pgp")


@pytest.mark.parametrize("kills", [True, False], ids=["killed", "cut off"])
@pytest.mark.parametrize("during", ["download", "COPY"])
def test_a_break_amid_a_transfer(remote, gpg, during, kills):
    relay, started = remote.relays[during], []
    relay.cuts, relay.on_cut = [200_000, *[0] * 9], lambda: kills and started[0].kill()
    started.append(remote.start())
    errors = started[0].communicate(timeout=300)[1]

    assert len(relay.cuts) < 10
    assert started[0].returncode == -signal.SIGKILL if kills else "TransientError" in errors.splitlines()[-1], errors
    relay.cuts = []
    remote.retry_and_check(gpg.decrypt, ".pgp")
