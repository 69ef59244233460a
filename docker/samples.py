"""Puts what the example DAGs read into a folder and onto the playground's servers, once: `samples.py FOLDER`."""

import hashlib
import io
import subprocess
import sys
import zipfile
from datetime import UTC, date, datetime
from pathlib import Path

from airflow.providers.mongo.hooks.mongo import MongoHook
from airflow.providers.postgres.hooks.postgres import PostgresHook
from airflow.providers.sftp.hooks.sftp import SFTPHook
from bson import Decimal128
from openpyxl import Workbook

EXAMPLES = Path(__file__).parents[1] / "example_dags"
CUSTOMERS = """\
Customer_ID;Name;PLZ;Country;Credit;Since
1;Bücher & Co;01067;DE;4.210,75;08.02.1961
2;Example Tools;1010;XX;0,10;31.12.2025
"""
XML_ORDERS = """\
<orders shop="Web"><order id="21"><customer><name>Example Books</name></customer><placed>2026-01-05</placed>
<lines><line sku="0071"><quantity>2</quantity><price currency="EUR">10.50</price></line></lines></order></orders>
"""
ORDERS = """\
order_id,customer_id,country,zip,quantity,amount,order_date,note
1,1,DE,01067,2,19.90,2026-01-05,
2,2,NA,10005,1,250.00,2026-01-05,"gift, wrap it"
3,1,FR,75001,0,7.35,2026-01-06,none ordered
"""
SHOP = """
DROP TABLE IF EXISTS customers, orders;
CREATE TABLE customers (id bigint PRIMARY KEY, name text, country text);
INSERT INTO customers VALUES (1, 'Example Books', 'DE'), (2, 'Example Tools', 'NA');
CREATE TABLE orders (order_id bigint PRIMARY KEY, country text, zip text, quantity bigint, amount numeric(12,2),
                     order_date date, note text, placed_at timestamptz);
INSERT INTO orders VALUES (11, 'NO', '0150', 1, 88.80, '2026-01-07', NULL, '2026-01-07 09:30Z');
"""
NACHA = [
    f"101 000000019 0000000272601050900A094101{'Example Bank':<23}Example Shop",
    f"5200{'Example Shop':<83}0000001",
    f"627000000019{'0012':<17}{125050:010}{'':15}{'Example Books':<22}  1{1:015}",
    f"705{'Invoice 88':<80}00010000001",
    "8200",
    f"9{1:06}{1:06}{2:08}{1:010}{125050:012}{0:012}",
]
REPORT = [
    ["Sales report", date(2026, 1, 5)],
    [],
    ["Store", "Revenue"],
    ["00420", 1250.5],
    ["Total", 1250.5],
    [],
    ["Store", "Day", "Reason"],
    ["00420", date(2026, 1, 3), "Too small"],
]


def write_files(folder: Path) -> None:
    texts = {"orders/inbox/orders_1.csv": ORDERS, "bank/payments.ach": "".join(f"{line:<94}\n" for line in NACHA)}
    for name, text in (texts | {"orders/orders_1.xml": XML_ORDERS, "bank/payments.ok": ""}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("Report")
    for row in REPORT:
        sheet.append(row)
    (folder / "reports").mkdir(exist_ok=True)
    workbook.save(folder / "reports/sales_january.xlsx")


def fill_servers() -> None:
    PostgresHook("shop").run(SHOP)
    order = {"status": "paid", "total": Decimal128("19.90"), "placed_at": datetime(2026, 1, 5, tzinfo=UTC)}
    MongoHook("mongo").replace_one(
        "orders", order | {"address": {"city": "Oslo"}, "tags": ["gift"]}, order, upsert=True
    )
    SFTPHook("acme_sftp").store_file("out/orders.csv", str(EXAMPLES / "demo/orders.csv"))


def deliver_partner_feed(key_ring: Path) -> None:
    """Make a key, and send a zipped file that is encrypted to it."""
    PostgresHook("dwh").run("DROP SCHEMA IF EXISTS crm CASCADE;" + (EXAMPLES / "partner_feed.sql").read_text())
    key_ring.mkdir(mode=0o700, exist_ok=True)
    gpg, address = ["gpg", "--homedir", str(key_ring), "--batch", "--quiet"], "loads@example.org"
    subprocess.run(
        [*gpg, "--yes", "--passphrase=", "--quick-generate-key", address, "default", "default", "never"], check=True
    )
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("customers.csv", CUSTOMERS.encode("cp1252"))
    message = subprocess.check_output([*gpg, "--encrypt", "--recipient", address], input=zipped.getvalue())
    stem, sftp = f"upload/out/customers_20260105_{hashlib.md5(message).hexdigest()}", SFTPHook("acme_sftp")
    sftp.create_directory("upload/out")
    sftp.store_file(f"{stem}.csv.zip.pgp", io.BytesIO(message))
    sftp.store_file(f"{stem}.ok", io.BytesIO())


if __name__ == "__main__":
    done = Path(sys.argv[1]) / ".samples"
    if not done.exists():
        write_files(done.parent)
        fill_servers()
        deliver_partner_feed(done.parent / "keys")
        done.touch()
