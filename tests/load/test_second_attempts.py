"""Runs that overlap, resend, clear and replay: none may lose, double or alter a row."""

import hashlib
import io
import os
import zipfile
from contextlib import closing

import pytest

from loadbay import OptionError
from loadbay.hooks.connections import AirflowConnections
from loadbay.load.archive import Archiver
from loadbay.options.input import Input
from loadbay.outputs.reader import Reader
from loadbay.outputs.stored import store
from loadbay.read.intake import Intake
from loadbay.read.progress import Progress
from tests.load.feeds import DATED, SUMMED, give_up, put_summed, rows, scheduled
from tests.support.loading import statuses, write


@pytest.fixture
def bay(sqlite_bay):
    """No key, so that doubled rows show."""
    sqlite_bay.db.sql("CREATE TABLE t (id integer, v text CHECK (v <> 'bad'))")
    return sqlite_bay


def folders(bay, *names):
    return {name: str(bay.folder / name) for name in names}


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def read_out(bay, name, **options):
    options = {"path": str(bay.inbox), "settle_seconds": 0, "rejects": {"path": str(bay.rejects)}} | options
    with closing(Intake(Input.parse(options), AirflowConnections(), Progress())) as intake:
        reader = Reader(intake)
        return store(reader, reader.documents(reader.pick()), str(bay.folder / name))


def test_clearing_a_task_checks_the_checksum_file_again(bay):
    whole = rows((1, "a"), (2, "12345"))
    bay.put("a.csv", whole[:-4])
    bay.put("a.csv.md5", hashlib.md5(whole.encode()).hexdigest())
    options = {"checksum_file": "{name}.md5", "archive": folders(bay, "completed", "failed")}
    assert bay.load(run=scheduled(1), **options).failed

    bay.load(run=scheduled(1, 2, cleared=True), **options)
    assert bay.rows() == []


def test_clearing_a_task_leaves_a_half_written_correction(bay):
    bay.put("a.csv", rows((1, "bad")))
    os.utime(bay.put("a.ok", ""))
    assert bay.load(run=scheduled(1), trigger_file="{stem}.ok").failed
    (bay.inbox / "a.ok").unlink()
    bay.put("a.csv", "id,v\n1,a\n2,12")

    bay.load(run=scheduled(1, 2, cleared=True), trigger_file="{stem}.ok")
    assert bay.rows() == []


def test_a_rebuilt_replace_does_not_go_back_to_an_old_file(bay):
    for name, value in (("mon.csv", "old"), ("tue.csv", "new")):
        bay.put(name, rows((1, value)))
        bay.load("replace")
    bay.db.sql("DELETE FROM t")
    bay.load("replace", replay="all")

    bay.load("replace", run=scheduled(1))
    assert bay.rows() == [(1, "new")]


def test_a_rebuild_keeps_old_dates_and_dismissals_settled(bay):
    for name in ("c_20240101.csv", "c_20240102.csv"):
        bay.put(name, rows((1, name)))
    bay.load("replace", **DATED)
    bay.db.sql("DELETE FROM t")
    bay.load("replace", replay="all", **DATED)

    assert not bay.load("replace", run=scheduled(1), **DATED).failed


def test_a_rebuild_keeps_a_dismissal(keyed):
    keyed.put("c_20240101.csv", rows((1, "a")))
    keyed.put("c_20240102.csv", rows((1, "bad")))
    keyed.load("upsert", **DATED)
    give_up(keyed, "c_20240102.csv")
    keyed.db.sql("DELETE FROM t")
    keyed.load("upsert", replay="all", **DATED)
    keyed.put("c_20240103.csv", rows((1, "c")))

    assert statuses(keyed.load("upsert", run=scheduled(1), **DATED))["c_20240103.csv"] == "loaded"


def test_two_listed_files_of_one_name_both_replace(bay):
    paths = [str(bay.put(f"{region}/data.csv", rows((id_, region)))) for id_, region in enumerate(("east", "west"))]

    with pytest.raises(OptionError, match="Two files are named"):
        bay.load("replace", path=paths, replace_with="all")
    bay.load("replace", path=paths, replace_with="all", file_pattern="*/*.csv")
    assert bay.rows() == [(0, "east"), (1, "west")]


def test_two_read_files_of_one_name_both_load(bay):
    paths = [str(bay.put(f"{region}/data.csv", rows((id_, region)))) for id_, region in enumerate(("east", "west"))]

    with pytest.raises(OptionError, match="Two files are named"):
        bay.load(records=read_out(bay, "out", path=paths))
    bay.load(records=read_out(bay, "again", path=paths, file_pattern="*/*.csv"))
    assert len(bay.rows()) == 2


def test_a_part_in_the_failed_folder_holds_its_snapshot_when_another_part_comes(bay):
    options = DATED | {"archive": folders(bay, "completed", "failed")}
    bay.put("a_20240101.csv", rows((1, "a")))
    bay.put("b_20240101.csv", rows((2, "bad")))
    assert bay.load("replace", run=scheduled(1), **options).failed
    bay.put("c_20240101.csv", rows((3, "c")))

    bay.load("replace", run=scheduled(2), **options)
    assert bay.rows() == []


def test_the_command_line_does_not_load_a_snapshot_without_its_failed_part(bay):
    options = DATED | {"archive": folders(bay, "completed", "failed")}
    bay.put("a_20240101.csv", rows((1, "a")))
    bay.put("b_20240101.csv", rows((2, "bad")))
    assert bay.load("replace", run=scheduled(1), **options).failed

    bay.load("replace", **options)
    assert bay.rows() == []


def test_a_first_part_that_was_too_small_alone_loads_with_the_rest(bay):
    options = DATED | {"archive": folders(bay, "completed", "failed")}
    bay.db.sql("INSERT INTO t VALUES (1, 'x'), (2, 'x'), (3, 'x')")
    bay.put("a_20240101.csv", rows((1, "a")))
    assert bay.load("replace", run=scheduled(1), **options).failed
    bay.put("b_20240101.csv", rows((2, "b"), (3, "b")))

    assert statuses(bay.load("replace", run=scheduled(2), **options)) == {"b_20240101.csv": "held"}
    bay.put("a_20240101.csv", rows((1, "a")))
    bay.load("replace", run=scheduled(3), **options)
    assert bay.rows() == [(1, "a"), (2, "b"), (3, "b")]


def test_replace_with_all_waits_for_a_file_that_is_on_its_way(bay):
    options = {"replace_with": "all", "trigger_file": "{stem}.ok", "archive": folders(bay, "completed")}
    bay.put("a.csv", rows((1, "a")))
    bay.put("b.csv", rows((2, "b")))
    bay.put("a.ok", "")
    bay.load("replace", **options)
    bay.put("b.ok", "")

    bay.load("replace", **options)
    assert bay.rows() == [(1, "a"), (2, "b")]


def test_a_failed_file_in_the_processing_folder_does_not_block_its_correction(bay):
    archive = folders(bay, "processing", "completed")
    bay.put("a.csv", rows((1, "bad")))
    assert bay.load(run=scheduled(1), archive=archive).failed
    bay.put("a.csv", rows((1, "a")))

    results = [bay.load(run=scheduled(n), archive=archive).summary() for n in (2, 3)]
    assert bay.rows() == [(1, "a")], results


def test_a_whole_snapshot_can_be_sent_again_past_the_processing_folder(bay):
    options = DATED | {"archive": folders(bay, "processing", "completed", "failed")}
    for at, value in enumerate(("bad", "b")):
        bay.put("a_20240101.csv", rows((1, "a")))
        bay.put("b_20240101.csv", rows((2, value)))
        result = bay.load("replace", run=scheduled(at), **options)
    result = bay.load("replace", run=scheduled(3), **options)

    assert bay.rows() == [(1, "a"), (2, "b")], result.summary()


def test_a_snapshot_s_correction_with_another_checksum_loads(bay):
    put_summed(bay, 20240101, rows((1, "bad")))
    assert bay.load("replace", run=scheduled(1), **SUMMED).failed
    put_summed(bay, 20240101, rows((1, "a")))

    result = bay.load("replace", run=scheduled(2), **SUMMED)
    assert bay.rows() == [(1, "a")], result.summary()


def test_two_versions_of_one_part_are_not_two_parts(bay):
    os.utime(put_summed(bay, 20240101, rows((1, "first"))), (1e9, 1e9))
    put_summed(bay, 20240101, rows((1, "second")))

    bay.load("replace", **SUMMED)
    assert bay.rows() == [(1, "second")]


def test_a_copy_of_a_part_is_not_a_late_part(bay):
    for name in ("c_20240101.csv", "c_resend_20240101.csv"):
        bay.put(name, rows((1, "a")))
        bay.load("replace", **DATED)

    assert bay.rows() == [(1, "a")]


def test_an_old_empty_file_does_not_block_the_newest(bay):
    os.utime(bay.put("mon.csv", ""), (1e9, 1e9))
    assert bay.load("replace", run=scheduled(1), replace_with="newest").failed
    bay.put("tue.csv", rows((1, "a")))

    result = bay.load("replace", run=scheduled(2), replace_with="newest")
    assert bay.rows() == [(1, "a")], result.summary()


def test_a_corrected_file_s_bad_version_does_not_block_again(keyed):
    keyed.put("z_20240101.csv", rows((1, "bad")))
    keyed.load("upsert", run=scheduled(1), **DATED)
    keyed.put("fixed_20240101.csv", rows((1, "a")))
    assert not keyed.load("upsert", run=scheduled(2), **DATED).failed
    keyed.load("upsert", run=scheduled(1, 2, cleared=True), **DATED)
    keyed.put("z_20240102.csv", rows((1, "b")))

    assert statuses(keyed.load("upsert", run=scheduled(3), **DATED))["z_20240102.csv"] == "loaded"


def test_a_replay_of_a_refused_resend_does_not_double_rows(bay):
    bay.put("a.csv", rows((1, "a")))
    bay.load()
    bay.put("a.csv", rows((1, "a"), (2, "b")))
    assert bay.load().failed

    assert bay.load(replay="a.csv").failed
    assert bay.rows() == [(1, "a")]


def test_a_replay_takes_only_the_content_that_was_loaded(bay):
    for id_ in (1, 2):
        bay.put("a.csv", rows((id_, "a")))
        bay.load(allow_same_name=True)
    bay.db.sql("DELETE FROM t")

    result = bay.load(replay="all", allow_same_name=True)
    assert (bay.rows(), result.failed) == ([(2, "a")], True)


def test_a_replayed_archive_is_rebuilt_once(bay):
    bay.put("a.zip", zipped({"x.csv": rows((1, "a")), "y.csv": rows((2, "b"))}))
    bay.load()
    for replay in ("a.zip", "all"):
        bay.db.sql("DELETE FROM t")
        bay.load(replay=replay)

    assert bay.rows() == [(1, "a"), (2, "b")]


def test_a_second_rebuild_does_not_double_the_other_feed(bay):
    feeds = [{"feed": name, "file_pattern": f"{name}.csv"} for name in "ab"]
    for id_, feed in enumerate(feeds):
        bay.put(feed["file_pattern"], rows((id_, "x")))
        bay.load(**feed)
    bay.db.sql("DELETE FROM t")
    bay.load(replay="all", **feeds[0])
    bay.load(**feeds[1])
    bay.db.sql("DELETE FROM t")

    bay.load(replay="all", **feeds[1])
    assert bay.rows() == [(1, "x")]


def test_replay_finds_a_file_that_was_archived_later(bay):
    archive = folders(bay, "completed")
    bay.put("a.csv", rows((1, "a")))
    bay.load()
    bay.load(archive=archive)
    bay.db.sql("DELETE FROM t")

    assert not bay.load(replay="all", archive=archive).failed


def test_other_members_of_a_loaded_archive_are_not_skipped(bay):
    bay.put("a.zip", zipped({"east.csv": rows((1, "a")), "west.csv": rows((2, "b"))}))
    bay.load(feed="east", members="east.csv")

    bay.load(feed="west", members="west.csv", archive={"delete": True})
    assert (bay.rows(), list(bay.inbox.iterdir())) == ([(1, "a"), (2, "b")], [])


def test_a_full_resend_is_known_when_the_database_refused_the_opening_rows(bay):
    good = [(n, "a") for n in range(8, 100)]
    bay.put("a.csv", rows(*[(n, "bad") for n in range(8)], *good))
    assert not bay.load().failed
    bay.put("b.csv", rows(*[(n, "a") for n in range(8)], *good))

    bay.load()
    assert len(bay.rows()) == 92


def test_a_full_resend_is_refused_through_a_reader_too(bay):
    good = [(n, "a") for n in range(20)]
    bay.put("a.csv", rows(*good, ("x", "a")))
    bay.load(records=read_out(bay, "first"))
    bay.put("b.csv", rows(*good, (20, "a")))

    bay.load(records=read_out(bay, "second"))
    assert len(bay.rows()) == 20


def test_a_read_file_fails_one_run_only(keyed):
    keyed.put("a.csv", rows((1, "bad")))
    assert keyed.load(records=read_out(keyed, "first"), run=scheduled(1)).failed

    assert not keyed.load(records=read_out(keyed, "second"), run=scheduled(2)).failed


def test_a_read_file_can_be_dismissed(keyed):
    keyed.put("c_20240101.csv", rows((1, "bad")))
    keyed.put("c_20240102.csv", rows((1, "a")))
    assert keyed.load("upsert", records=read_out(keyed, "first", **DATED), run=scheduled(1)).failed
    give_up(keyed, "c_20240101.csv")

    keyed.load("upsert", records=read_out(keyed, "second", **DATED), run=scheduled(2))
    assert keyed.rows() == [(1, "a")]


def test_an_upsert_does_not_pass_a_file_that_another_run_has(keyed, monkeypatch):
    archive, begin = folders(keyed, "processing", "completed"), Archiver.begin
    keyed.put("1.csv", rows((1, "old")))
    keyed.put("2.csv", rows((1, "new")))

    def lose_the_race(self, picked):
        monkeypatch.undo()
        begin(self, picked)  # The other run moves 1.csv first, and is still downloading it.
        return begin(self, picked)

    monkeypatch.setattr(Archiver, "begin", lose_the_race)
    keyed.load("upsert", run=scheduled(2), archive=archive)
    keyed.load("upsert", run=scheduled(1), archive=archive)
    assert keyed.rows() == [(1, "new")]


def test_replay_all_under_a_wrong_feed_name_is_refused(bay):
    bay.put("a.csv", rows((1, "a")))
    bay.load(feed="acme")
    bay.db.sql("DROP TABLE t")

    with pytest.raises(OptionError):
        bay.load(replay="all")


def test_a_rebuild_leaves_out_the_members_that_were_duplicates(bay):
    members = {"x.csv": rows((1, "a"))}
    bay.put("a.zip", zipped(members))
    bay.put("b.zip", zipped(members | {"y.csv": rows((2, "b"))}))
    bay.load()
    bay.db.sql("DELETE FROM t")

    bay.load(replay="all")
    assert bay.rows() == [(1, "a"), (2, "b")]


def test_a_snapshot_that_a_crash_left_in_processing_does_not_block_the_next(bay):
    archive = folders(bay, "processing", "completed")
    write(bay.folder / "processing" / "a.csv", rows((1, "old")))
    bay.put("a.csv", rows((1, "new")))

    for at in (1, 2):
        bay.load("replace", run=scheduled(at), archive=archive)
    assert bay.rows() == [(1, "new")]
