"""Pick-up from OpenSSH's sshd on loopback: one large file, many small ones, and a poll that finds nothing new."""

import filecmp
import json
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks import orders
from benchmarks.harness import FOLDER, LOADBAY, Bench, Job
from benchmarks.postgres import Orders
from loadbay.destinations.postgres.destination import Postgres
from loadbay.files.sftp import Sftp
from loadbay.hooks.connections import AirflowConnections
from loadbay.load.run import load
from loadbay.options.feed import Feed
from tests.servers.sftp import SftpServer, running_sftp

FILES, ROWS_EACH, COPIES = 1000, 100, 10


def run(bench: Bench) -> None:
    with running_sftp() as server:
        airflow = {"AIRFLOW_HOME": str(FOLDER / "airflow"), "AIRFLOW_CONN_PARTNER": json.dumps(server.connection)}
        with patch.dict(os.environ, airflow):
            large_file(bench, server)
            db = Orders(bench)
            feed = small_files(bench, server, db)
            poll(bench, feed, db)


def large_file(bench: Bench, server: SftpServer) -> None:
    """Both log in and download. Ours runs in a process that has imported Airflow, as a task has."""
    remote, local, known_hosts = server.root / "large.csv", FOLDER / "large.csv", server.folder / "known_hosts"
    remote.write_bytes(bench.orders("csv", 2_000_000)[0].read_bytes())
    known_hosts.write_text(f"[127.0.0.1]:{server.port} {server.host_key}\n")
    AirflowConnections().location("partner")

    def download() -> None:
        with closing(AirflowConnections().location("partner")) as location:
            location.download(str(remote), local)

    def check() -> None:
        assert filecmp.cmp(remote, local, shallow=False)
        local.unlink()

    ours, job = bench.time(Job(download, check)), f"Download {remote.stat().st_size / 1e6:.0f} MB over SFTP"
    login = ["-F", "none", "-i", server.folder / "client", "-o", f"UserKnownHostsFile={known_hosts}", "-P", server.port]
    for peer, cipher in (("OpenSSH `sftp`", []), ("`sftp` with our cipher", ["-c", "aes128-gcm@openssh.com"])):
        theirs = Job(["sftp", *login, *cipher, f"{server.user}@127.0.0.1:{remote}", local], check)
        bench.report(job, ours, peer, bench.time(theirs), within=1.5)


def small_files(bench: Bench, server: SftpServer, db: Orders) -> dict[str, Any]:
    """Whole processes, each of which imports Airflow. It leaves the files loaded, and gives their feed."""
    count, folder, yesterday = max(int(FILES * bench.scale), 10), server.root / "out", time.time() - 86400
    frame = orders.orders(count * ROWS_EACH, seed=11)
    folder.mkdir()
    for at, part in enumerate(frame.iter_slices(ROWS_EACH)):
        orders.write_csv(part, file := folder / f"orders_{at:04}.csv")
        os.utime(file, (yesterday, yesterday))
    feed = {"source_conn_id": "partner", "path": str(folder), "mode": "append"}
    feed |= {"destination_conn_id": db.url, "destination_table": "orders"}
    (feed_file := server.folder / "feed.json").write_text(json.dumps(feed))
    check, script = db.check(orders.totals(frame, 0)), Path(__file__).parents[1] / "peers" / "sftp_pandas.py"
    theirs = bench.time(Job([sys.executable, script, "partner", folder, db.url], check, db.empty()))
    ours = bench.time(Job([*LOADBAY, "load", "--feed", feed_file], check, db.empty()))
    job = f"{count:,} files of {ROWS_EACH} rows, SFTP to PostgreSQL"
    bench.report(job, ours, "`SFTPHook` and pandas", theirs, faster=2)
    return feed


def poll(bench: Bench, feed: dict[str, Any], db: Orders) -> None:
    count, calls, results = multiply(Path(feed["path"]), db), Counter[str](), []

    def counted(owner: type, name: str, matters: str = "") -> Any:
        original = getattr(owner, name)

        def count_and_call(self: object, subject: str, *more: object) -> object:
            calls[name] += matters in subject
            return original(self, subject, *more)

        return patch.object(owner, name, count_and_call)

    def check() -> None:
        assert Counter(file.status for file in results[-1].files) == {"skipped": count}

    with ExitStack() as stack:
        for spy in ((Sftp, "list"), (Sftp, "stat"), (Sftp, "download"), (Postgres, "query", '"loadbay_ledger"')):
            stack.enter_context(counted(*spy))
        timing = bench.time(
            Job(lambda: results.append(load(Feed.parse(feed), AirflowConnections())), check, calls.clear)
        )
    result = f"{calls['list']} listing, {calls['query']} ledger query, {calls['download']} downloads"
    # The one look is at `path`, to learn that it is a folder.
    is_met = calls == Counter(list=1, query=1, stat=1)
    bench.add(f"Poll {count:,} loaded files", f"{timing.seconds:.2f}", "", "", "", result, "1, 1, 0", is_met)


def multiply(folder: Path, db: Orders) -> int:
    """Give each loaded file more names, in the folder and in the ledger, and count them all."""
    for file in list(folder.iterdir()):
        for copy in range(1, COPIES):
            os.link(file, folder / f"{copy}{file.name}")
    db.sql(f"""
        CREATE TEMPORARY TABLE more AS SELECT l.*, n FROM loadbay_ledger l, generate_series(1, {COPIES - 1}) n;
        UPDATE more SET path = n || path, id = md5(n || id), sequence = sequence + n * {FILES * 1000},
            name_claim = md5(n || name_claim), content_claim = md5(n || content_claim), sha256 = md5(n || sha256);
        ALTER TABLE more DROP n;
        INSERT INTO loadbay_ledger SELECT * FROM more
    """)
    return len(list(folder.iterdir()))
