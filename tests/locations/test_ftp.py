import ftplib
import ssl
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from loadbay import OptionError, ServiceError, TransientError
from loadbay.files.ftp_listing import listed_entry, machine_entry
from tests.servers.ftp import running_pyftpdlib, running_vsftpd
from tests.support.loading import write
from tests.support.relay import relaying


def test_vsftpd_demands_the_session_that_we_reuse(certificate, opened, tmp_path):
    with running_vsftpd(certificate) as server:
        write(server.root / "a", "x")
        plain = ftplib.FTP_TLS(context=ssl.create_default_context(cafile=certificate.authority), timeout=30)
        plain.connect("127.0.0.1", server.connection["port"])
        plain.login()
        plain.prot_p()
        with pytest.raises((ftplib.error_perm, OSError)):
            plain.nlst()
        plain.close()
        location = opened(server.connection)
        assert [location.download(file.path, tmp_path / "down").read_text() for file in location.list("")] == ["x"]


@pytest.mark.parametrize("trust", ["own", "one line"])
def test_ways_to_trust_a_certificate(certificate, opened, tmp_path, trust):
    own, authority = certificate.server.with_suffix(".crt").read_text(), certificate.authority.read_text()
    with running_pyftpdlib(tmp_path, certificate) as server:
        text = own if trust == "own" else authority.replace("\n", " ")
        assert opened(server.connection, ca_file="", ca_certificate=text).list("") == []


def test_a_client_certificate(certificate, opened):
    with running_vsftpd(
        certificate, more="require_cert=YES\nvalidate_cert=YES\nca_certs_file={folder}/ca.pem\n"
    ) as server:
        assert opened(server.connection, cert_file=str(certificate.server)).list("") == []
        with pytest.raises(ServiceError, match="cert_file"):
            opened(server.connection).list("")


def test_no_password_goes_to_an_unverified_server(certificate, opened, tmp_path):
    with running_pyftpdlib(tmp_path, certificate) as server:
        with pytest.raises(ServiceError, match=r"not trusted.*ca_certificate"):
            opened(server.connection, ca_file="").list("")
        with pytest.raises(ServiceError, match=r"not trusted.*mismatch"):
            opened(server.connection | {"host": "localhost"}).list("")
        with pytest.raises(ServiceError, match="did not start with TLS"):
            opened(server.connection, implicit=True).list("")
        assert "PASS" not in server.commands


def test_ftps_never_falls_back_to_plain_text(ftp_server, opened):
    with pytest.raises(ServiceError, match="does not offer TLS"):
        opened(ftp_server.connection | {"conn_type": "ftps"}).list("")
    assert "USER" not in ftp_server.commands


def test_a_wrong_password_is_tried_once(ftp_server, opened):
    with pytest.raises(ServiceError, match="login was refused"):
        opened(ftp_server.connection | {"password": "wrong"}).stat("a")
    assert ftp_server.commands.count("PASS") == 1


def test_one_login_and_one_listing_in_active_mode(ftp_server, opened):
    for at in range(20):
        write(ftp_server.root / f"out/{at}", "x")
    location = opened(ftp_server.connection, passive="false")
    assert (len(location.list("out")), location.stat("out/1").size) == (20, 1)
    assert [ftp_server.commands.count(name) for name in ("PASS", "MLSD", "PORT", "MDTM")] == [1, 1, 1, 0]


def test_names_in_the_connections_encoding(opened, tmp_path):
    write(tmp_path / "Zürich", "x")
    with running_pyftpdlib(tmp_path, encoding="cp1252") as server:
        location = opened(server.connection, encoding="cp1252")
        assert [location.stat(file.path).name for file in location.list("")] == ["Zürich"]


def test_a_line_break_in_a_path_is_no_command(ftp_server, opened):
    kept = write(ftp_server.root / "a", "x")
    with pytest.raises(OptionError, match="line break"):
        opened(ftp_server.connection).stat("b\r\nDELE a")
    assert kept.exists()


def test_a_move_whose_answer_is_lost_has_happened(opened, tmp_path):
    def rename_and_hang_up(handler, path):
        handler.fs.rename(handler._rnfr, path)
        handler.close()

    write(tmp_path / "a", "x")
    with running_pyftpdlib(tmp_path, ftp_RNTO=rename_and_hang_up) as server:
        opened(server.connection).move("a", "b")
    assert [file.name for file in tmp_path.iterdir()] == ["b"]


def test_a_transfer_that_the_server_breaks_off_is_no_file(opened, tmp_path):
    def chunks():
        yield b"id\n1\n"
        raise OSError("The disk has failed.")

    def send_a_part(handler, path):
        handler.push_dtp_data(SimpleNamespace(more=chunks().__next__), isproducer=True, cmd="RETR")

    write(tmp_path / "a", "id\n1\n2\n")
    with running_pyftpdlib(tmp_path, ftp_RETR=send_a_part) as server, pytest.raises(TransientError, match="426"):
        opened(server.connection).download("a", tmp_path / "down")


def test_a_dropped_login_is_renewed_and_silence_times_out(ftp_server, opened):
    with relaying(ftp_server.connection["port"]) as relay:
        location = opened(ftp_server.connection | {"port": relay.port})
        assert location.stat("a") is None
        relay.cuts = [0]
        assert location.stat("a") is None and ftp_server.commands.count("PASS") == 2
        relay.stalls, relay.cuts = True, [0] * 4
        with pytest.raises(TransientError, match="no answer in time"):
            opened(ftp_server.connection | {"port": relay.port}, timeout=0.1).stat("a")


@pytest.mark.parametrize(
    ("line", "name", "kind", "size", "time"),
    [
        ("-rw-r--r--    1 1000 1000   120 Dec 31 23:59 a b.csv", "a b.csv", "file", 120, "2024-12-31 23:59"),
        (
            "-rw-r--r--+   1 ftp  ftp    120 Jan 02 08:00 5 Jan 1 2020 x",
            "5 Jan 1 2020 x",
            "file",
            120,
            "2025-01-02 08:00",
        ),
        ("drwxr-xr-x 2 owner 4096 Mar  3  2019 old", "old", "folder", 4096, "2019-03-03 00:00"),
        ("lrwxrwxrwx 1 0 0 5 Mar  3  2019 latest -> a.csv", "latest", "link", 5, "2019-03-03 00:00"),
        ("03-15-24  12:05AM                 1200 a b.csv", "a b.csv", "file", 1200, "2024-03-15 00:05"),
        ("03-15-2024  01:05PM       <DIR>          out", "out", "folder", 0, "2024-03-15 13:05"),
    ],
)
def test_list_lines(line, name, kind, size, time):
    modified = datetime.fromisoformat(f"{time}Z").timestamp()
    assert listed_entry(line, datetime(2025, 1, 1, 23, tzinfo=UTC)) == (name, kind, size, modified, False)


def test_a_listing_of_unknown_form_is_not_an_empty_one():
    assert listed_entry("total 12", datetime.now(UTC)) is None
    with pytest.raises(ServiceError, match="MLSD"):
        listed_entry("ORDERS.CSV;1  2/4  15-MAR-2024 10:00:00 [GROUP,OWNER]", datetime.now(UTC))


def test_machine_lines():
    assert machine_entry("Type=File;Size=3;Modify=19700101000102.345; a; b") == ("a; b", "file", 3, 62, True)
    assert machine_entry("type=cdir;modify=19700101000102; /out").kind == "other"
