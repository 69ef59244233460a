"""The whole task through real Airflow: SFTP, trigger, checksum, PGP, zip, PostgreSQL, rejects and archive."""

import csv
import hashlib
import json
from datetime import date
from decimal import Decimal

import pytest

from tests.files.wrapping import zipped
from tests.support.airflow import EXAMPLES
from tests.support.folders import open_to_all

HEAD = "Kundenliste vom 05.01.2026\r\nCustomer_ID;Name;PLZ;Country;Credit;Since\r\n"
GOOD = ["1;Bäckerei Süß;01067;DE;4.210,75;08.02.1961\r\n", '2;"Wein; Öl & €";1010;AT;0,10;31.12.2025\r\n']
BAD = {
    "3;Kurz\r\n": "too_few_fields",
    "4;Lang;1;DE;1,00;01.01.2020;zu viel\r\n": "too_many_fields",
    "5;Datum;1;DE;1,00;30.02.2020\r\n": "conversion",
    "6;Erster;1;DE;1,00;01.01.2020\r\n": "duplicate_key",
    "6;Zweiter;1;DE;1,00;01.01.2020\r\n": "duplicate_key",
    "7;Minus;1;DE;-1,00;01.01.2020\r\n": "check",
    "8;Fremd;1;XX;1,00;01.01.2020\r\n": "foreign_key",
}


@pytest.mark.parametrize("dag_id", ["partner_feed", "partner_feed_procedure"])
def test_a_partner_feed(dag_id, airflow, sftp_server, gpg, postgres_bay):
    db, home = postgres_bay.db, sftp_server.root
    db.sql((EXAMPLES / "partner_feed.sql").read_text())
    db.sql(
        "INSERT INTO crm.customers (customer_id, name, account_manager) VALUES (1, 'old', 'ours'), (3, 'kept', NULL)"
    )
    message = gpg.encrypt(zipped({"customers.csv": (HEAD + GOOD[0] + "".join(BAD) + GOOD[1]).encode("cp1252")}))
    stem = f"customers_20260105_{hashlib.md5(message).hexdigest()}"
    (home / "out").mkdir()
    (open_to_all(home / "out") / f"{stem}.csv.zip.pgp").write_bytes(message)
    (home / "out" / f"{stem}.ok").touch()
    for conn_id, value in {"acme_sftp": sftp_server.connection, "our_key": gpg.connection}.items():
        airflow.connect(conn_id, value)
    airflow.connect("dwh", db.url.replace("postgresql", "postgres", 1))
    airflow.add(f"{dag_id}.py")

    run = airflow.test(dag_id, "--conf", json.dumps({"home": str(home)}))

    assert run.succeeded, run.log
    assert [run.xcom["load"][count] for count in ("read", "loaded", "rejected")] == [9, 2, 7]
    assert postgres_bay.rows(table="crm.customers") == [
        (1, "Bäckerei Süß", "01067", "DE", Decimal("4210.75"), date(1961, 2, 8), "ours"),
        (2, "Wein; Öl & €", "1010", "AT", Decimal("0.10"), date(2025, 12, 31), None),
        (3, "kept", None, None, None, None, None),
    ]
    reasons, rejected = (gpg.decrypt(path.read_bytes()) for path in sorted((home / "rejects").iterdir()))
    codes = list(BAD.values()) if dag_id == "partner_feed" else [*list(BAD.values())[:3], *["procedure"] * 4]
    assert [
        (int(row["line"]), row["code"]) for row in csv.DictReader(reasons.decode("utf-8-sig").splitlines())
    ] == list(enumerate(codes, 4))
    assert rejected == (HEAD + "".join(BAD)).encode("cp1252")
    assert sorted(path.name for path in (home / "done").iterdir()) == [f"{stem}.csv.zip.pgp", f"{stem}.ok"]
    assert not list((home / "out").iterdir())
    assert not any(word in run.log + json.dumps(run.xcom) for word in ("Zweiter", "Fremd", "Bäckerei", gpg.PASSPHRASE))
