import json
import os
from pathlib import Path

import psycopg
import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from tests.servers.postgres import running_postgres
from tests.servers.s3 import S3Server, running_s3
from tests.support.live_airflow import PASSWORD, running_airflow
from tests.support.loading import write
from tests.support.processes import program, server_folder

FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]


@pytest.fixture(scope="package")
def data():
    with server_folder() as folder:
        orders = {
            "feed": "acme.orders",
            "path": f"{folder}/acme",
            "file_pattern": "orders_{date:%Y%m%d}.csv",
            "trigger_file": "{stem}.ok",
            "checksum_file": "{name}.md5",
            "destination_table": "sales.orders",
            "mode": "upsert",
            "rejects": {"path": f"{folder}/rejects"},
        }
        feeds = {
            "acme/orders": orders,
            "acme/stock": {"path": f"{folder}/stock", "destination_table": "stock"},
            "globex/prices": {"path": f"{folder}/globex", "destination_table": "prices"},
            "globex/typo": {"path": f"{folder}/globex", "destination_tabel": "x", "dag": {"schedule": None}},
        }
        for name, options in feeds.items():
            write(folder / f"feeds/{name}.yaml", yaml.safe_dump(options))
        yield folder


@pytest.fixture(scope="package")
def server():
    with running_postgres("fsync=off") as url:
        with psycopg.connect(f"{url}/postgres", autocommit=True) as connection:
            connection.execute("CREATE DATABASE airflow")
        yield url


@pytest.fixture(scope="package")
def dwh(server):
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="package")
def bucket():
    with running_s3() as endpoint:
        bucket = S3Server(endpoint, "live")
        bucket.client.create_bucket(Bucket=bucket.bucket)
        yield bucket


@pytest.fixture(scope="package")
def live(server, data, bucket):
    environment = {
        "LIVE_DATA": str(data),
        "LIVE_BUCKET": bucket.url(),
        "AIRFLOW__LOADBAY__WORK_DIR": f"{bucket.url()}/work",
        "AIRFLOW_CONN_S3": json.dumps(bucket.connection),
        "AIRFLOW_CONN_DWH": f"{server}/postgres".replace("postgresql:", "postgres:"),
    }
    with running_airflow(f"{server}/airflow", Path(__file__).with_name("dags.py").read_text(), environment) as live:
        yield live


@pytest.fixture(scope="package")
def browser_page(live):
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=FLAGS)
        page = browser.new_page(base_url=live.url, viewport={"width": 1600, "height": 1000})
        page.set_default_timeout(120_000)
        page.goto("/")
        page.fill("input[name=username]", "admin")
        page.fill("input[name=password]", PASSWORD)
        page.click("button[type=submit]")
        expect(page.get_by_role("link", name="Feeds")).to_be_visible()
        yield page
        browser.close()


@pytest.fixture
def page(browser_page, live):
    """Logged in. Nothing may run a script of the data's, or reach outside."""
    faults = []
    listeners = {
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "request": lambda request: request.url.startswith((live.url, "data:", "blob:")) or faults.append(request.url),
        "console": lambda message: "Content Security Policy" in message.text and faults.append(message.text),
    }
    for event, listener in listeners.items():
        browser_page.on(event, listener)
    yield browser_page
    for event, listener in listeners.items():
        browser_page.remove_listener(event, listener)
    assert not faults


@pytest.fixture
def check_themes(page):
    """The frame follows Airflow's theme. With LOADBAY_SCREENSHOTS set to a folder, pictures of both are kept."""

    def check(name):
        for theme, text in (("dark", "rgb(241, 243, 247)"), ("light", "rgb(24, 24, 27)")):
            page.emulate_media(color_scheme=theme)
            expect(page.frame_locator("iframe").locator("h1").first).to_have_css("color", text)
            if folder := os.environ.get("LOADBAY_SCREENSHOTS"):
                page.screenshot(path=Path(folder) / f"{name}-{theme}.png", animations="disabled")

    return check
