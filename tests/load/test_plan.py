"""What a run does with each file, given the ledger."""

import os

import pytest

from loadbay import OptionError
from loadbay.load.dismiss import dismiss
from loadbay.load.ledger import Ledger
from loadbay.load.plan import Run
from loadbay.load.run import open_destination
from tests.support.loading import counts, statuses

DATED = {"file_pattern": "*_{date:%Y%m%d}.csv"}


@pytest.fixture
def bay(sqlite_bay):
    sqlite_bay.db.sql("CREATE TABLE t (id integer PRIMARY KEY, v text CHECK (v <> 'bad'))")
    return sqlite_bay


def rows(*pairs):
    return "id,v\n" + "".join(f"{id_},{value}\n" for id_, value in pairs)


def scheduled(run_id, attempt=1):
    return Run(f"dag/{run_id}/load/-1", attempt, False, f"dag/{run_id}/load/")


def test_append_refuses_new_content_under_an_old_name(bay):
    bay.put("a.csv", rows((1, "a")))
    bay.load()
    bay.put("a.csv", rows((2, "a")))

    assert "allow_same_name" in bay.load().files[0].message
    assert counts(bay.load(allow_same_name=True)) == (1, 1, 0)


def test_a_file_that_keeps_its_size_and_time_is_still_seen_to_change(bay):
    path = bay.put("a.csv", rows((1, "a")))
    before = path.stat()
    bay.load("upsert")
    os.utime(bay.put("a.csv", rows((1, "b"))), ns=(before.st_atime_ns, before.st_mtime_ns))

    assert bay.load("upsert").total("updated") == 1


def test_equal_bytes_load_again_for_another_date_or_with_no_rows(sqlite_bay):
    for name, content in {"a_20240101": "id\n1\n", "a_20240102": "id\n1\n", "b_20240102": "id\n1\n"}.items():
        sqlite_bay.put(f"{name}.csv", content)
    for name in "cd":
        sqlite_bay.put(f"{name}_20240103.csv", "id\n")

    assert list(statuses(sqlite_bay.load(**DATED)).values()) == ["loaded", "loaded", "duplicate", "loaded", "loaded"]


def test_an_upsert_goes_back_to_earlier_content(bay):
    for value in "aba":
        bay.put("a.csv", rows((1, value)))
        bay.load("upsert")
        assert bay.rows() == [(1, value)]


def test_a_renamed_feed_does_not_load_again_and_two_feeds_do_not_disturb_each_other(bay):
    bay.put("one/a.csv", rows((1, "a")))
    bay.put("two/a.csv", rows((2, "b")))
    one, two = ({"feed": name, "path": str(bay.inbox / name)} for name in ("one", "two"))
    bay.load(**one)

    assert statuses(bay.load(**one | {"feed": "renamed"})) == {"a.csv": "skipped"}
    assert statuses(bay.load(**two)) == {"a.csv": "loaded"}
    assert statuses(bay.load(**one)) == {"a.csv": "skipped"}


def test_a_full_resend_is_refused_and_the_corrected_rejects_load(sqlite_bay):
    bay = sqlite_bay
    bay.db.sql("CREATE TABLE t (id integer, v text CHECK (v <> 'bad'))")
    content = rows((1, "bad"), *((n, "a") for n in range(2, 30)), (30, "bad"))
    bay.put("a.csv", content)
    bay.load()
    bay.put("again.csv", content.replace("bad", "good"))
    bay.put("fixed.csv", bay.rejected().replace(b"bad", b"good", 1))
    result = bay.load()

    assert statuses(result) == {"a.csv": "skipped", "again.csv": "failed", "fixed.csv": "loaded"}
    assert "allow_overlap" in result.summary()
    assert counts(result) == (2, 1, 1)
    assert bay.rows("count(*)") == [(29,)]


@pytest.mark.parametrize(
    ("bad", "total", "limits", "fails"),
    [
        (10, 20, {}, False),
        (11, 20, {}, True),
        (11, 220, {}, False),
        (3, 3, {}, True),
        (1, 100, {"max_count": 0}, True),
        (3, 100, {"max_count": 1, "max_ratio": 0.02}, True),
    ],
)
def test_reject_limits(bay, bad, total, limits, fails):
    bay.put("a.csv", rows(*(("x" if n < bad else n, "a") for n in range(total))))

    assert bay.load(rejects=limits).failed == fails
    assert bay.rows("count(*)") == [(0 if fails else total - bad,)]
    assert len(bay.reasons()) == bad


def test_a_failed_file_fails_one_run_and_blocks_nothing(bay):
    bay.put("a.csv", rows((1, "bad")))
    bay.put("b.csv", rows((2, "b")))
    first = bay.load(run=scheduled(1))
    assert statuses(first) == {"a.csv": "failed", "b.csv": "loaded"}

    second = bay.load(run=scheduled(2))
    assert statuses(second) == {"a.csv": "failed_earlier", "b.csv": "loaded_earlier"}
    assert (second.failed, second.has_news, second.total("loaded")) == (False, True, 0)
    assert not bay.load(run=scheduled(3)).has_news

    assert bay.load(run=scheduled(1, attempt=2)).failed
    assert bay.load(run=scheduled(4), rejects={"max_count": 99}).failed
    bay.put("a.csv", rows((1, "good")))
    assert statuses(bay.load(run=scheduled(5)))["a.csv"] == "loaded"


def test_clearing_a_task_fetches_its_file_from_the_failed_folder(bay):
    archive = {"completed": str(bay.folder / "done"), "failed": str(bay.folder / "failed")}
    bay.put("a.csv", rows((1, "bad")))
    bay.load(run=scheduled(1), archive=archive)
    assert (bay.folder / "failed/a.csv").exists()
    bay.db.sql("DROP TABLE t; CREATE TABLE t (id integer, v text)")

    assert statuses(bay.load(run=scheduled(1, attempt=2), archive=archive)) == {"a.csv": "loaded"}
    assert [path.parent.name for path in bay.folder.rglob("a.csv*")] == ["done"]


def test_a_retry_reports_what_the_first_attempt_committed(bay):
    bay.put("a.csv", rows((1, "a")))
    bay.load(run=scheduled(1))

    assert counts(bay.load(run=scheduled(1, attempt=2))) == (1, 1, 0)
    assert counts(bay.load(run=scheduled(2))) == (0, 0, 0)


@pytest.mark.parametrize("way_out", ["correction", "dismissal"])
def test_a_failed_date_holds_back_later_ones_in_an_upsert(bay, way_out):
    bay.put("z_20240101.csv", rows((1, "bad")))
    bay.put("a_20240102.csv", rows((1, "new")))
    assert statuses(bay.load("upsert", scheduled(1), **DATED)) == {"z_20240101.csv": "failed", "a_20240102.csv": "held"}
    assert bay.load("upsert", scheduled(2), **DATED).failed

    if way_out == "correction":
        bay.put("fix_20240101.csv", rows((1, "old")))
    else:
        db = open_destination(bay.db.url, None)
        dismiss(db, Ledger(db, "loadbay_ledger"), "z_20240101.csv")
        db.close()
    assert not bay.load("upsert", scheduled(3), **DATED).failed
    assert bay.rows() == [(1, "new")]


def test_a_late_file_loads_only_on_purpose(bay):
    bay.put("a_20240102.csv", rows((1, "new")))
    bay.load("upsert", scheduled(1), **DATED)
    bay.put("a_20240101.csv", rows((1, "old")))
    bay.put("a_20240103.csv", rows((2, "next")))

    assert list(statuses(bay.load("upsert", scheduled(2), **DATED)).values()) == ["failed", "skipped", "loaded"]
    assert bay.rows() == [(1, "new"), (2, "next")]
    bay.load("upsert", replay="a_20240101.csv", **DATED)
    assert bay.rows() == [(1, "old"), (2, "next")]


def test_files_with_one_date_are_one_snapshot(bay):
    bay.put("a_20240101.csv", rows((9, "gone")))
    bay.put("a_20240102.csv", rows((1, "a")))
    bay.put("b_20240102.csv", rows((2, "b")))
    bay.load("replace", **DATED)
    assert bay.rows("id") == [(1,), (2,)]

    bay.put("c_20240102.csv", rows((3, "late")))
    bay.load("replace", **DATED)
    assert bay.rows("id") == [(1,), (2,), (3,)]

    bay.put("b_20240102.csv", rows((4, "corrected")))
    bay.load("replace", **DATED)
    assert bay.rows("id") == [(1,), (3,), (4,)]

    bay.put("b_20240102.csv", rows((5, "again")))
    (bay.inbox / "a_20240102.csv").unlink()
    assert "Send all parts" in bay.load("replace", **DATED).summary()
    assert bay.rows("id") == [(1,), (3,), (4,)]


def test_a_snapshot_loads_whole_or_not_at_all(bay):
    bay.put("a_20240101.csv", rows((1, "a")))
    bay.put("b_20240101.csv", rows((2, "bad")))
    assert bay.load("replace", scheduled(1), **DATED).failed
    assert not bay.load("replace", scheduled(2), **DATED).failed
    assert bay.rows() == []

    bay.put("b_20240101.csv", rows((2, "b")))
    bay.load("replace", scheduled(3), **DATED)
    assert bay.rows("id") == [(1,), (2,)]


def test_a_part_in_the_failed_folder_keeps_its_snapshot_from_loading_without_it(bay):
    options = DATED | {"archive": {"completed": str(bay.folder / "done"), "failed": str(bay.folder / "failed")}}
    bay.put("a_20240101.csv", rows((1, "a")))
    bay.put("b_20240101.csv", rows((2, "bad")))
    bay.load("replace", scheduled(1), **options)
    bay.put("b_20240101.csv", rows((2, "b")))
    bay.load("replace", scheduled(2), **options)

    assert bay.rows("id") == [(1,), (2,)]


@pytest.mark.parametrize(("replace_with", "ids"), [("all", [(1,), (2,)]), ("newest", [(1,)])])
def test_several_undated_files_need_a_choice(bay, replace_with, ids):
    os.utime(bay.put("b.csv", rows((2, "b"))), (1, 1))
    bay.put("a.csv", rows((1, "a")))

    with pytest.raises(OptionError, match="replace_with"):
        bay.load("replace")
    bay.load("replace", replace_with=replace_with)
    assert not bay.load("replace", replace_with=replace_with).has_news
    assert bay.rows("id") == ids


def test_columns_that_come_and_go(bay):
    bay.put("a.csv", " V ,ID,extra\na,1,x\n")
    assert bay.load().files[0].left_out == ["extra"]

    bay.put("b.csv", "id\n2\n")
    assert "last file had the column 'v'" in bay.load().summary()
    assert counts(bay.load(allow_missing_columns=True)) == (1, 1, 0)


def test_two_headers_for_one_column_are_named(bay):
    bay.put("a.csv", "id,v,V\n1,a,b\n")

    assert "Both 'v' and 'V'" in bay.load().summary()


def test_extra_columns(sqlite_bay):
    path = sqlite_bay.put("a_20240131.csv", "id\n\n7\n")
    extras = {name: f"{{{name}}}" for name in ("file_name", "file_path", "file_uri", "file_date", "line", "load_time")}
    sqlite_bay.load(extra_columns=extras | {"partner": "acme", "n": 5, "literal": {"value": "{line}"}}, **DATED)

    ((*known, loaded_at, partner, n, literal),) = sqlite_bay.rows()
    assert known == [7, path.name, str(path), f"file://{path}", "2024-01-31", 3]
    assert loaded_at.endswith("+00:00")
    assert (partner, n, literal) == ("acme", 5, "{line}")


def test_replay_all_rebuilds_every_version_once(sqlite_bay):
    bay, options = sqlite_bay, {"allow_same_name": True, "archive": {"completed": str(sqlite_bay.folder / "done")}}
    for n in (1, 2):
        bay.put("daily.csv", f"id\n{n}\n")
        bay.load(**options)
    with pytest.raises(OptionError, match="allow_duplicates"):
        bay.load(replay="all", **options)

    for turn in (1, 2):
        bay.db.sql("DELETE FROM t")
        bay.load(run=scheduled(turn), replay="all", **options)
        assert counts(bay.load(run=scheduled(turn, attempt=2), replay="all", **options)) == (2, 2, 0)
        assert bay.rows() == [(1,), (2,)]


def test_reject_files_of_one_name_never_overwrite_each_other(bay):
    for n in (1, 2):
        bay.put("a.csv", rows((n, "a"), ("=1+1", "b")))
        bay.load("upsert", rejects={"path": str(bay.inbox)})

    assert len(list(bay.inbox.glob("a.csv.*"))) == 4
    assert statuses(bay.load("upsert")) == {"a.csv": "skipped"}
    assert all("'=1+1" in path.read_text() for path in bay.inbox.glob("*.reasons.csv"))


def test_a_newer_ledger_is_refused(bay):
    bay.put("a.csv", rows((1, "a")))
    bay.load()
    bay.db.sql("UPDATE loadbay_ledger SET version = 99")

    with pytest.raises(OptionError, match="newer Loadbay"):
        bay.load()
