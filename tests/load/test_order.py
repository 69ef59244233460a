"""Corrections, late files and replays: an older value must never end up over a newer one."""

import os

import pytest

from tests.load.feeds import DATED, SUMMED, give_up, put_summed, rows, scheduled
from tests.support.loading import TOLERANT, statuses

PARTS = {"file_pattern": "c_{date:%Y%m%d}_*.csv"}


@pytest.mark.parametrize("options", [DATED, {}], ids=["dated", "by name"])
def test_a_replay_does_not_move_a_file_in_a_later_rebuild(keyed, options):
    keyed.put("c_20260101.csv", rows((1, "first")))
    keyed.put("c_20260102.csv", rows((1, "second")))
    keyed.load("upsert", **options)
    keyed.load("upsert", replay=["c_20260101.csv"], **options)

    keyed.load("upsert", replay="all", **options)

    assert keyed.rows() == [(1, "second")]


@pytest.mark.parametrize("mode", ["upsert", "append"])
def test_a_failed_file_is_not_tried_again_after_its_correction(keyed, mode):
    bad = put_summed(keyed, 20260101, rows((1, "old"), (3, "old"), (2, "bad")))
    assert keyed.load(mode, scheduled(1), rejects=None, **SUMMED).failed
    put_summed(keyed, 20260101, rows((1, "new"), (2, "new")))
    keyed.load(mode, scheduled(2), rejects=None, **SUMMED)

    result = keyed.load(mode, **SUMMED)

    assert (keyed.rows(), statuses(result)[bad.name]) == ([(1, "new"), (2, "new")], "failed_earlier")
    assert "A newer version has come" in result.summary()


@pytest.mark.parametrize("values", ["ab", "ba"])
def test_two_versions_of_a_date_load_in_the_order_of_their_arrival(keyed, values):
    for at, value in enumerate(values):
        os.utime(put_summed(keyed, 20260101, rows((1, value))), (1000 + at, 1000 + at))

    keyed.load("upsert", **SUMMED)

    assert keyed.rows() == [(1, values[-1])]


def test_a_later_date_waits_for_an_incomplete_earlier_one(keyed):
    options = DATED | {"trigger_file": "{stem}.ok"}
    keyed.put("c_20260101.csv", rows((1, "a"), (2, "a")))
    keyed.put("c_20260102.csv", rows((1, "b")))
    keyed.put("c_20260102.ok", "")
    assert statuses(keyed.load("upsert", **options)) == {"c_20260101.csv": "waiting", "c_20260102.csv": "held"}

    keyed.put("c_20260101.ok", "")
    keyed.load("upsert", **options)

    assert keyed.rows() == [(1, "b"), (2, "a")]


def test_the_loaded_version_mends_a_failure_under_its_name(keyed):
    for run, text in enumerate([rows((1, "a")), "id,v\n1"]):
        keyed.put("c_20260101.csv", text)
        keyed.load("upsert", scheduled(run), **DATED)
    keyed.put("c_20260101.csv", rows((1, "a")))
    keyed.put("c_20260102.csv", rows((1, "b")))

    assert not keyed.load("upsert", scheduled(3), **DATED).failed
    assert keyed.rows() == [(1, "b")]


def test_dismissing_a_bad_part_releases_the_others(keyed):
    keyed.put("c_20260101_a.csv", rows((1, "a")))
    keyed.put("c_20260101_b.csv", rows((2, "bad")))
    assert keyed.load("replace", scheduled(1), **PARTS).failed
    give_up(keyed, "c_20260101_b.csv")

    keyed.load("replace", scheduled(2), **PARTS)

    assert keyed.rows() == [(1, "a")]


def test_a_replayed_snapshot_is_never_what_has_overwritten_it(keyed):
    keyed.put("c.csv", rows((1, "a"), (2, "b")))
    keyed.load("replace")
    keyed.put("c.csv", rows((1, "half"), (2, "wri")))

    assert keyed.load("replace", replay=["c.csv"]).failed
    assert keyed.rows() == [(1, "a"), (2, "b")]


def test_a_late_part_brings_back_its_whole_snapshot(keyed):
    for date in (20260101, 20260102):
        keyed.put(f"c_{date}_a.csv", rows((1, date)))
        keyed.load("replace", **PARTS)
    keyed.load("replace", replay=["c_20260101_a.csv"], **PARTS)
    keyed.put("c_20260102_b.csv", rows((2, "b")))

    keyed.load("replace", **PARTS)

    assert keyed.rows() == [(1, "20260102"), (2, "b")]


def test_the_newer_of_two_failed_versions_is_the_one_that_is_retried(keyed):
    for run, value in enumerate(["old", "new"]):
        put_summed(keyed, 20260101, rows((1, value), (2, "bad")))
        keyed.load("upsert", scheduled(run), rejects=None, **SUMMED)

    keyed.load("upsert", **SUMMED)

    assert keyed.rows() == [(1, "new")]


def test_a_retry_does_not_undo_a_later_file_of_its_date(keyed):
    options = {"file_pattern": "c_{date:%Y%m%d}*.csv"}
    keyed.put("c_20260101.csv", rows((1, "old"), (2, "bad")))
    keyed.load("upsert", scheduled(1), rejects=None, **options)
    keyed.put("c_20260101_v2.csv", rows((1, "new")))
    keyed.load("upsert", scheduled(2), rejects=None, **options)

    result = keyed.load("upsert", **options)

    assert (keyed.rows(), result.failed) == ([(1, "new")], True)
    assert "c_20260101_v2.csv has its date" in result.summary()


def test_a_part_waits_for_one_that_failed_before_it_came(keyed):
    options = PARTS | {"archive": {"failed": str(keyed.folder / "failed")}}
    keyed.put("c_20260101_a.csv", rows((1, "bad")))
    assert keyed.load("replace", scheduled(1), **options).failed
    keyed.put("c_20260101_b.csv", rows((2, "b")))
    assert statuses(keyed.load("replace", scheduled(2), **options)) == {"c_20260101_b.csv": "held"}

    keyed.put("c_20260101_a.csv", rows((1, "a")))
    keyed.load("replace", scheduled(3), **options)

    assert keyed.rows() == [(1, "a"), (2, "b")]


def test_a_part_waits_for_an_incomplete_one(keyed):
    for name in ("a.csv", "b.csv", "b.ok"):
        keyed.put(f"c_20260101_{name}", rows((1, name)))

    result = keyed.load("replace", trigger_file="{stem}.ok", **PARTS)

    assert statuses(result) == {"c_20260101_a.csv": "waiting", "c_20260101_b.csv": "held"}


def test_a_newer_snapshot_stands_in_for_a_failed_one(keyed):
    folders = {name: str(keyed.folder / name) for name in ("completed", "failed")}
    options = {"replace_with": "newest", "archive": folders}
    os.utime(keyed.put("mon.csv", rows((1, "mon"))), (1000, 1000))
    os.utime(keyed.put("tue.csv", rows((1, "tue"), (2, "bad"))), (2000, 2000))
    assert keyed.load("replace", scheduled(1), rejects=None, **options).failed
    keyed.put("wed.csv", rows((1, "wed")))
    assert statuses(keyed.load("replace", scheduled(2), **options)) == {"mon.csv": "superseded", "wed.csv": "loaded"}

    keyed.load("replace", scheduled(1, attempt=2, cleared=True), rejects=TOLERANT, **options)

    assert keyed.rows() == [(1, "wed")]


def test_a_correction_that_is_already_outdated_never_loads(keyed):
    options = {"replace_with": "newest", "archive": {"completed": str(keyed.folder / "completed")}}
    keyed.put("mon.csv", rows((1, "bad")))
    keyed.load("replace", scheduled(1), **options)
    os.utime(keyed.put("mon.csv", rows((1, "mended"))), (1000, 1000))
    keyed.put("tue.csv", rows((1, "tue")))

    for run in (2, 3):
        keyed.load("replace", scheduled(run), **options)

    assert keyed.rows() == [(1, "tue")]


def test_a_replay_of_the_last_snapshot_does_not_overtake_a_failed_one(keyed):
    keyed.put("mon.csv", rows((1, "mon")))
    keyed.load("replace")
    keyed.put("tue.csv", rows((1, "tue"), (2, "bad")))
    assert keyed.load("replace", rejects=None).failed
    keyed.load("replace", replay=["mon.csv"])

    keyed.load("replace", rejects=TOLERANT)

    assert keyed.rows() == [(1, "tue")]


def test_a_rebuild_remembers_the_file_that_blocks(keyed):
    options = DATED | {"archive": {"failed": str(keyed.folder / "failed")}, "rejects": None}
    for date, value in [(20260101, "a"), (20260102, "bad"), (20260103, "c")]:
        keyed.put(f"c_{date}.csv", rows((1, value)))
    keyed.load("upsert", scheduled(1), **options)
    keyed.db.sql("DELETE FROM t")
    keyed.load("upsert", replay="all", **options)

    result = keyed.load("upsert", scheduled(2), **options)

    assert statuses(result) == {"c_20260101.csv": "skipped", "c_20260102.csv": "blocking", "c_20260103.csv": "held"}


def test_a_replayed_part_of_an_earlier_snapshot_brings_the_others(keyed):
    for date in (20260101, 20260102):
        keyed.put(f"c_{date}_a.csv", rows((1, date)))
        keyed.put(f"c_{date}_b.csv", rows((2, date)))
    keyed.load("replace", **PARTS)

    keyed.load("replace", replay=["c_20260101_a.csv"], **PARTS)

    assert keyed.rows() == [(1, "20260101"), (2, "20260101")]


def test_parts_that_differ_only_in_their_folder_each_have_a_backup(keyed):
    archive = {"delete": True, "backup": {"path": str(keyed.folder / "copies"), "keep": 1}}
    options = {"file_pattern": "*/c_{date:%Y%m%d}.csv", "archive": archive}
    keyed.put("north/c_20260101.csv", rows((1, "n")))
    keyed.put("south/c_20260101.csv", rows((2, "s")))
    keyed.load("replace", **options)
    keyed.db.sql("DELETE FROM t")

    keyed.load("replace", replay="all", **options)

    assert keyed.rows() == [(1, "n"), (2, "s")]


def test_files_loaded_before_there_was_a_backup_are_copied_before_they_are_deleted(keyed):
    archive = {"delete": True, "backup": {"path": str(keyed.folder / "copies")}}
    source = keyed.put("a.csv", rows((1, "a")))
    keyed.load("upsert")
    keyed.load("upsert", archive=archive)
    keyed.db.sql("DELETE FROM t")

    keyed.load("upsert", replay="all", archive=archive)

    assert (source.exists(), keyed.rows()) == (False, [(1, "a")])
