"""Repositories, buckets, and the connection types as Airflow sees them."""

import pytest
from airflow.sdk import BaseHook

from loadbay import OptionError, ServiceError
from loadbay.hooks.locations import hook_for
from tests.servers.ftp import running_pyftpdlib
from tests.support.loading import statuses, write


@pytest.fixture
def repository(tmp_path, connect):
    write(tmp_path / "repo/in/a.csv", "id\n1\n")
    write(tmp_path / "repo2/b.csv", "id\n2\n")
    (tmp_path / "repo/in/b.csv").symlink_to(tmp_path / "repo2/b.csv")
    (tmp_path / "repo/door").symlink_to(tmp_path / "repo2")
    connect("repo", {"conn_type": "repository", "extra": {"root": str(tmp_path / "repo")}})
    return tmp_path / "repo"


@pytest.mark.parametrize(
    "path", ["../repo2/b.csv", "/in/../../repo2/b.csv", "door/b.csv", "in/b.csv", "file://{}2/b.csv"]
)
def test_no_path_leaves_a_repository(repository, locations, tmp_path, path):
    path = path.format(repository)
    location, local = locations.at(path, "repo"), write(tmp_path / "local", "x")
    for use in (
        location.stat,
        location.list,
        location.delete,
        lambda path: location.download(path, local),
        lambda path: location.upload(local, path),
        lambda path: location.move("in/a.csv", path),
    ):
        with pytest.raises(OptionError, match="leads out of the repository"):
            use(path)
    assert (tmp_path / "repo2/b.csv").read_text() == "id\n2\n"


def test_a_link_out_of_a_repository_is_not_picked(repository, bay):
    assert statuses(bay.load(source_conn_id="repo", path="/", recursive=True, rejects=None)) == {"in/a.csv": "loaded"}


def test_an_unmounted_repository_is_not_an_empty_one(opened, tmp_path):
    with pytest.raises(ServiceError, match="mount"):
        opened({"conn_type": "repository"}, root=str(tmp_path / "share")).stat("in")


def test_a_buckets_folder_markers_are_not_files(s3_server, connect, locations):
    connect("partner", s3_server.connection)
    for key in ("in/", "in/sub/", "in/a?b#c.csv"):
        s3_server.put(key, b"")
    location = locations.at(folder := f"{s3_server.url('partner')}/in")
    assert {(file.name, file.is_folder) for file in location.list(folder)} == {("sub", True), ("a?b#c.csv", False)}
    assert location.stat(folder).is_folder and location.stat(f"{folder}/").is_folder
    assert location.stat(s3_server.url("partner")).is_folder


def test_an_upload_to_a_missing_bucket_fails(s3_server, connect, locations, tmp_path):
    connect("partner", s3_server.connection)
    with pytest.raises(ServiceError, match="no such place"):
        locations.at(path := "s3://partner@missing/a").upload(write(tmp_path / "a", "x"), path)


def test_a_bucket_that_denies_is_not_empty(s3_server, web_server, connect, locations):
    web_server.needs_login = False
    denial = b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
    web_server.routes |= dict.fromkeys(("/bucket", "/bucket/in"), lambda handler: handler.answer(403, denial))
    connect("denied", s3_server.connection | {"extra": {"endpoint_url": web_server.url, "region_name": "us-east-1"}})
    location = locations.at(path := "s3://denied@bucket/in")
    for use in (location.stat, location.list):
        with pytest.raises(ServiceError, match="denied"):
            use(path)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("sftp://user:s3cret@127.0.0.1/a", "Give a connection id"),
        ("s3://key:s3cret@bucket/a", "Keep keys"),
        ("s3://nobody@bucket/a", "no connection 'nobody'"),
        ("nothing://bucket/a", "cannot open nothing://"),
        ("http://user:s3cret/@127.0.0.1/a", "host or port"),
    ],
)
def test_urls_that_are_refused(locations, url, message):
    with pytest.raises(OptionError, match=message) as caught:
        locations.at(url)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        ({"conn_type": "postgres"}, "Files need sftp"),
        ({"conn_type": "sftp"}, "has no host"),
        ({"conn_type": "sftp", "host": "127.0.0.1", "extra": {"host_key": "SHA256:abc"}}, "host_key"),
        ({"conn_type": "ftp", "host": "127.0.0.1", "extra": {"timeout": "soon"}}, "timeout"),
        ({"conn_type": "ftps", "host": "127.0.0.1", "extra": {"ca_certificate": "?"}}, "cannot be read"),
        ({"conn_type": "repository"}, "needs the extra root"),
    ],
)
def test_connections_that_are_refused(opened, connection, message):
    with pytest.raises(OptionError, match=message):
        opened(connection)


def test_airflow_finds_and_tests_the_new_types(repository, certificate, connect, tmp_path):
    with running_pyftpdlib(repository, certificate) as server:
        connect("good", server.connection)
        connect("bad", server.connection | {"password": "wrong"})
        connect("gone", {"conn_type": "repository", "extra": {"root": str(tmp_path / "gone")}})
        results = [BaseHook.get_hook(conn_id).test_connection() for conn_id in ("repo", "good", "bad", "gone")]
    assert [is_good for is_good, _ in results] == [True, True, False, False]
    assert "login was refused" in results[2][1]


def test_the_hooks_for_airflows_types_test_them(sftp_server, ftp_server, web_server, connect):
    for server in (sftp_server, ftp_server, web_server):
        for login, is_good in ((server.connection["login"], True), ("stranger", False)):
            connect("partner", server.connection | {"login": login})
            assert hook_for("partner").test_connection()[0] is is_good


def test_the_ui_gets_the_forms():
    from airflow.api_fastapi.core_api.services.ui.connections import HookMetaService

    forms = {form.connection_type: form.model_dump() for form in HookMetaService.hook_meta_data()}
    assert set(forms["repository"]["extra_fields"]) == {"root"}
    assert {"implicit", "ca_certificate"} <= set(forms["ftps"]["extra_fields"])
    assert set(forms["pgp"]["extra_fields"]) == {"private_key", "public_keys", "homedir"}
    assert forms["pgp"]["standard_fields"]["password"]["title"] == "Passphrase"
