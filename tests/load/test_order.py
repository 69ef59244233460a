"""Corrections, late files and replays: an older value must never end up over a newer one."""

import os

import pytest

from tests.load.feeds import DATED, SUMMED, give_up, put_summed, rows, scheduled
from tests.support.loading import statuses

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
    assert "A correction has loaded" in result.summary()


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
