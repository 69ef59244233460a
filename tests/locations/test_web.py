import gzip
import json
import time
from email.utils import formatdate

import pytest

from loadbay import OptionError, ServiceError, TransientError
from tests.servers.web import PASSWORD, running_web
from tests.support.loading import counts, statuses, write

CSV = b"id,name\n1,Ann\n"


@pytest.fixture
def other_server(tmp_path):
    with running_web(tmp_path / "other", needs_login=False) as server:
        yield server


def test_credentials_and_queries_are_sent_but_never_kept(web_server, bay, caplog):
    write(web_server.root / "a b.csv", CSV + b"x,Bob\n")
    write(web_server.root / "a b.csv.ok", "")
    base = web_server.url.replace("//", f"//partner:{PASSWORD}@")
    options = {"trigger_file": "{name}.ok", "rejects": {"path": f"{base}/rejects?token=t0ken"}}

    result = bay.load(path=f"{base}/a%20b.csv?token=t0ken/x", **options)

    assert (statuses(result), counts(result)) == ({"a b.csv": "loaded"}, (2, 1, 1))
    assert result.files[0].rejects_uri == f"{web_server.url}/rejects/a%20b.csv.{result.files[0].load_id}.rejected"
    assert all("?token=t0ken" in path for _, path, _ in web_server.requests)
    kept = json.dumps([file.as_dict() for file in result.files]) + str(bay.rows(table="loadbay_ledger")) + caplog.text
    assert PASSWORD not in kept and "t0ken" not in kept


def test_urls_that_differ_in_their_query_are_different_files(other_server, bay):
    other_server.routes["/a.csv"] = lambda h: h.answer(
        200, f"id\n{h.path.partition('=')[2] or 0}\n".encode(), ETag='"1"'
    )
    url = f"{other_server.url}/a.csv"
    result = bay.load(path=[f"{url}?page=1", f"{url}?page=2", url])
    assert (list(statuses(result)), bay.rows("id")) == (["a.csv", "a~2.csv", "a~3.csv"], [(0,), (1,), (2,)])
    bay.load(path=f"{url}?page=3", allow_same_name=True)
    assert bay.rows("id")[-1] == (3,)


@pytest.mark.parametrize("refusal", [403, 404, 405])
def test_a_page_with_no_head_length_or_fixed_time(other_server, bay, refusal):
    clock = iter(range(int(time.time()), 2**40, 5))

    def export(handler):
        handler.date_time_string = lambda now=next(clock): formatdate(now, usegmt=True)  # noqa: B008
        headers = {"Content_Length": None, "Cache_Control": "no-store", "Last_Modified": handler.date_time_string()}
        handler.answer(refusal if handler.command == "HEAD" else 200, CSV, **headers)

    other_server.routes["/export"] = export
    for status in ("loaded", "skipped"):
        assert statuses(bay.load(path=f"{other_server.url}/export?all", file_format="csv")) == {"export": status}
    assert bay.rows() == [(1, "Ann")]


def test_a_body_that_the_server_compresses(other_server, bay):
    other_server.routes["/a.csv"] = lambda h: h.answer(200, gzip.compress(CSV), Content_Encoding="gzip")
    bay.load(path=f"{other_server.url}/a.csv")
    assert bay.rows() == [(1, "Ann")]


def test_redirects_carry_credentials_only_within_the_origin(web_server, other_server, opened, tmp_path):
    write(other_server.root / "c", CSV)
    web_server.routes["/a"] = lambda h: h.answer(302, Location="/b", Set_Cookie="session=1")
    web_server.routes["/b"] = lambda h: h.answer(307, Location=f"{other_server.url}/c")
    location = opened(web_server.connection, **{"X-Api-Key": "k3y"})
    assert location.download("a", tmp_path / "down").read_bytes() == CSV
    secrets = {"Authorization", "X-Api-Key", "Cookie"}
    assert secrets <= set(web_server.requests[-1][2])
    assert [secrets & set(headers) for _, _, headers in other_server.requests] == [set()]


def test_a_whole_url_gets_the_connections_login_only_on_its_origin(web_server, other_server, connect, locations):
    connect("api", web_server.connection)
    for server in (web_server, other_server):
        write(server.root / "a", "x")
        assert locations.at(f"{server.url}/a", "api").stat(f"{server.url}/a").size == 1
    assert "Authorization" not in other_server.requests[0][2]


def test_a_login_in_the_url_follows_a_redirect_only_within_the_origin(web_server, other_server, locations):
    write(other_server.root / "c", CSV)
    web_server.routes["/a"] = lambda h: h.answer(302, Location=f"{web_server.url}/b")
    web_server.routes["/b"] = lambda h: h.answer(302, Location=f"{other_server.url}/c")
    url = web_server.url.replace("//", f"//partner:{PASSWORD}@") + "/a"
    assert locations.at(url).stat(url).size == len(CSV)
    assert "Authorization" not in other_server.requests[0][2]


def test_an_upload_is_not_sent_on_to_another_origin(web_server, other_server, opened, tmp_path):
    web_server.routes["/a"] = lambda h: h.answer(307, Location=f"{other_server.url}/a")
    web_server.routes["/b"] = lambda h: h.answer(308, Location="/c")
    location = opened(web_server.connection)
    with pytest.raises(ServiceError, match="redirects the PUT"):
        location.upload(write(tmp_path / "up", CSV), "a")
    location.upload(tmp_path / "up", "b")
    assert (other_server.requests, (web_server.root / "c").read_bytes()) == ([], CSV)


def test_https_is_verified_and_never_left(certificate, other_server, opened, tmp_path):
    with running_web(tmp_path / "secure", certificate) as server:
        write(server.root / "a", "x")
        server.routes["/b"] = lambda h: h.answer(302, Location=f"{other_server.url}/b")
        with pytest.raises(ServiceError, match="not trusted"):
            opened(server.connection).stat("a")
        location = opened(server.connection, verify=str(certificate.authority))
        assert location.stat("a").size == 1
        with pytest.raises(ServiceError, match="unprotected"):
            location.stat("b")


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (CSV, {"Content_Length": 99}),
        (b"5\r\nid\n1\n\r\n", {"Content_Length": None, "Transfer_Encoding": "chunked"}),
        (CSV, {"Content_Length": None}),
    ],
    ids=["length", "chunked", "open-ended"],
)
def test_a_cut_off_body_loads_nothing(other_server, bay, body, headers):
    other_server.routes["/a.csv"] = lambda h: h.answer(
        200, body, **{"HEAD": {"Content_Length": 99}}.get(h.command, headers)
    )
    with pytest.raises(TransientError, match="cut off"):
        bay.load(path=f"{other_server.url}/a.csv")
    assert bay.rows() == []


@pytest.mark.parametrize(
    ("status", "error", "tries"), [(401, ServiceError, 1), (403, ServiceError, 1), (503, TransientError, 4)]
)
def test_a_refusal_is_not_absence(other_server, locations, status, error, tries):
    other_server.routes["/a"] = lambda h: h.answer(status, b"a secret page")
    with pytest.raises(error, match=f"/a: the server answers {status}") as caught:
        locations.at(other_server.url).stat(f"{other_server.url}/a?secret")
    assert "secret" not in str(caught.value)
    assert [method for method, _, _ in other_server.requests].count("GET") == tries


def test_silence_and_circles_end(web_server, opened, tmp_path):
    web_server.routes |= {"/slow": lambda h: time.sleep(0.3), "/circle": lambda h: h.answer(302, Location="/circle")}
    with pytest.raises(TransientError, match="no answer in time"):
        opened(web_server.connection, timeout=0.05).download("slow", tmp_path / "down")
    with pytest.raises(ServiceError, match="circle"):
        opened(web_server.connection).download("circle", tmp_path / "down")


def test_rejects_by_post(web_server, connect, bay):
    connect("api", web_server.connection | {"extra": {"upload_method": "post"}})
    bay.put("a #1?.csv", CSV + b"x,Bob\n")
    bay.load(rejects={"conn_id": "api", "path": "rejects"})
    assert [(method, "upload_method" in headers) for method, _, headers in web_server.requests] == [("POST", False)] * 2
    (file,) = web_server.root.glob("rejects/a #1[?].csv.*.rejected")
    assert file.read_bytes() == b"id,name\nx,Bob\n"


def test_there_is_no_listing(web_server, opened):
    with pytest.raises(OptionError, match="no listing"):
        opened(web_server.connection).list("")
