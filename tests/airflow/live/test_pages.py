"""The pages, in Chromium."""

import hashlib
import re
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.loading import write

pytestmark = [pytest.mark.xdist_group("live"), pytest.mark.usefixtures("night")]
MARKUP = "<img src=x onerror=alert(1)>"
ORDERS = "dags/acme.orders/runs/run"


def deliver(folder, stem, header, rows):
    content = "".join(f"{line}\n" for line in [header, *rows])
    write(folder / f"{stem}.csv", content)
    write(folder / f"{stem}.csv.md5", hashlib.md5(content.encode()).hexdigest())
    write(folder / f"{stem}.ok", "")


def order(n):
    day = "31.02.2026" if n % 100 == 17 else "2026-03-02"
    return f"{n},C{n % 90},{day},{'12.5055' if n % 400 == 3 else '19.90'},{0 if n == 1500 else 2},web"


@pytest.fixture(scope="module")
def night(live, data, dwh):
    """Four feeds have run: one with rejects, one clean, one with a bad file, and one with a broken feed file."""
    dwh.execute("""
        CREATE SCHEMA sales;
        CREATE TABLE sales.orders (order_id int PRIMARY KEY, customer varchar(10), ordered_on date,
                                   amount numeric(10,2), quantity int CONSTRAINT positive CHECK (quantity > 0));
        CREATE TABLE prices (id int, price numeric)""")
    header = "order_id,customer,ordered_on,amount,quantity"
    deliver(data / "acme", "orders_20260301", header, (f"{n},C1,2026-03-01,5.00,1" for n in range(1000)))
    deliver(data / "acme", "orders_20260302", f"{header},channel", map(order, range(800, 3200)))
    write(data / "stock/stock.csv", "id\n1\n2\n")
    write(data / f"globex/{MARKUP}.csv", f"id,price,{MARKUP}\n1,private,x\n")
    dag_ids = ["acme.orders", "acme.stock", "globex.prices", "globex.typo"]
    for dag_id in dag_ids:
        live.trigger(dag_id)
    states = [live.finish(dag_id)[0]["state"] for dag_id in dag_ids]
    assert states == ["success", "success", "failed", "failed"], [live.log(dag_id) for dag_id in dag_ids]


def cells(row):
    return [text.strip() for text in row.locator("td").all_inner_texts()]


def test_the_tab_of_a_run_with_rejects(page, data, check_themes):
    page.goto(ORDERS)
    page.get_by_role("link", name="Loadbay", exact=True).click()
    frame = page.frame_locator("iframe")

    expect(frame.locator("h1")).to_have_text("sales.orders changed")
    expect(frame.locator(".verdict")).to_contain_text("31 records rejected")
    expect(frame.locator(".figures li")).to_contain_text(["3,400 read", "3,369 loaded", "31 rejected", "197 updated"])
    expect(frame.locator(".name")).to_have_text(["orders_20260302.csv", "orders_20260301.csv"])
    file = frame.locator(".file").first
    expect(file.locator(".checks span")).to_have_text(["trigger", "checksum"])
    dates, amounts, quantities = (cells(row) for row in file.locator(".reasons tr").all()[1:])
    assert dates[:3] + dates[4:] == ["24", "conversion", "ordered_on", "19, 119, 219, 319, 419, …", "99.99.9999"]
    assert (amounts[0], amounts[2], quantities[1], quantities[4]) == ("6", "amount", "check", "702")
    (rejected,) = data.glob("rejects/*.rejected")
    expect(file.locator(".path").first).to_have_text(f"file://{rejected}")
    expect(file.locator("dd.flagged")).to_contain_text("channel")
    expect(file.locator(".stages")).to_contain_text("merge")
    expect(frame.locator(".schema")).to_contain_text("amount decimal(10,2)")
    assert "31.02.2026" not in frame.locator("html").inner_html()
    check_themes("run")


def test_the_link_opens_a_failed_tasks_tab_where_names_stay_text(page, live, check_themes):
    links = live.get("dags/globex.prices/dagRuns/run/taskInstances/load/links")["extra_links"]
    page.goto(links["Loadbay"])
    frame = page.frame_locator("iframe")

    expect(frame.locator("h1")).to_have_text("public.prices did not change")
    expect(frame.locator(".verdict")).to_contain_text(f"Bad file. {MARKUP}.csv: It has bad records.")
    expect(frame.locator("img")).to_have_count(0)
    expect(page.get_by_role("link", name="Loadbay", exact=True)).to_be_visible()
    assert "private" not in frame.locator("main").inner_html()
    check_themes("failed")


def test_the_page_of_all_feeds_puts_failures_first(page, check_themes):
    page.get_by_role("link", name="Feeds").click()
    frame = page.frame_locator("iframe")
    rows = frame.locator(".feed:visible").filter(has_text=re.compile("acme|globex"))

    expect(rows.locator("a")).to_have_text(["globex.typo", "prices", "acme.orders", "stock"])
    expect(rows.nth(0)).to_contain_text("Did you mean 'destination_table'?")
    assert cells(rows.nth(2))[4:6] == ["3,369", "31"]
    expect(rows.nth(2).locator(".chart .rejected")).to_have_count(1)
    check_themes("feeds")

    frame.locator("#filter").fill("ORDERS")
    rows.locator("a").click()
    expect(page).to_have_url(re.compile(f"{ORDERS}/tasks/load/plugin/loadbay$"))
    expect(frame.locator("h1")).to_have_text("sales.orders changed")


@pytest.mark.parametrize("path", ["/loadbay/feeds", "/loadbay/dags/acme.orders?run_id=run"])
def test_an_anonymous_request_gets_nothing(live, path):
    assert "sales.orders" in live.admin.get(path).text
    with live.client() as anonymous:
        response = anonymous.get(path)
    assert (response.status_code, response.json()) == (401, {"detail": "Not authenticated"})


def test_a_user_sees_only_their_dags(live):
    with closing(live.client("acme")) as acme:
        feeds = acme.get("/loadbay/feeds").text
        assert "acme.orders" in feeds and "globex" not in feeds
        assert acme.get("/loadbay/dags/acme.orders?run_id=run").status_code == 200
        assert acme.get("/loadbay/dags/globex.prices?run_id=run").status_code == 403
        assert acme.get("/loadbay/dags/globex.prices?run_id=run&dag_id=acme.orders").status_code == 403


def test_notifiers_hear_of_rejects_and_the_log_has_a_group_for_each_stage(live, data):
    assert (data / "notified-acme.orders").read_text() == "31 rejected in run"
    assert not (data / "notified-acme.stock").exists()
    assert all(f"::group::{stage}: orders_20260302.csv" in live.log("acme.orders") for stage in ("download", "merge"))
