"""The example shop and dht4rec.js in a real Chromium, on another origin than the service's."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from playwright.sync_api import expect

from dht4rec.client import Client
from tests.support.callers import KEYS
from tests.support.redis import wait_for
from tests.support.server import PATIENCE_SECONDS, ThreadServer
from tests.support.web import serving

SHOP = Path(__file__).parents[3] / "examples/shop"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with serving(partial(SimpleHTTPRequestHandler, directory=folder)) as origin:
        yield origin, folder


@pytest.fixture(scope="module")
def server(tmp_path_factory, models_folder, site):
    origin, folder = site
    running = ThreadServer(
        tmp_path_factory.mktemp("shop"), model=models_folder, allowed_origins=origin, **KEYS
    )
    shutil.copytree(SHOP, folder, dirs_exist_ok=True)
    (folder / "index.html").write_text(
        (SHOP / "index.html").read_text().replace("http://127.0.0.1:8000", running.url)
    )
    (folder / "blank.html").write_text(f'<script src="{running.url}/dht4rec.js"></script>')
    scenarios = {"home": {"k": 8}, "product": {"kind": "similar"}, "cart": {"kind": "similar"}, "plain": {}}
    with running:
        for name, fields in scenarios.items():
            running.http.put(f"/scenarios/{name}", json={**fields, "public": True}).raise_for_status()
        yield running


@pytest.fixture
def page(browser, server, site):
    page, faults = browser.new_page(base_url=site[0]), []
    page.set_default_timeout(1000 * PATIENCE_SECONDS)
    page.on("pageerror", lambda error: faults.append(str(error)))
    yield page
    page.close()
    assert faults == []


def row(page, name):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    return page.locator(f"#{name} .card").evaluate_all("cards => cards.map(card => card.dataset.item)")


def user_of(page):
    return page.evaluate("dht4rec.recommend('plain')")["user_id"]


def history(server, user_id):
    return [
        event["item_id"] for event in server.http.get(f"/users/{user_id}/history").json().get("events", [])
    ]


def test_a_click_in_the_shop_changes_the_next_row_and_reaches_the_results(page, server):
    def clicks():
        return {
            each["name"]: each["clicks"] for each in server.http.get("/reports/scenarios").json()["scenarios"]
        }

    page.goto("/")
    before = row(page, "home")
    assert len(before) == 8
    server.put_items({"item_id": before[2], "title": "<i>Teapot</i>"})
    page.reload()
    page.get_by_role("button", name="<i>Teapot</i>").click()
    expect(page.locator("#product .card")).to_have_count(10)
    after, visitor = row(page, "home"), user_of(page)
    assert after != before and before[2] not in after
    rows = [{"scenario": "product", "items": [before[2]]}, {"scenario": "home", "items": [before[2]]}]
    asked = {"user_id": visitor, "rows": rows, "preview": True}
    ours = server.http.post("/page", json=asked).json()["rows"][1]
    assert (ours["source"], [item["item_id"] for item in ours["items"]]) == ("model", after)
    wait_for(lambda: clicks().get("home") == 1, "the click to be credited")
    with page.context.browser.new_page() as console:
        console.goto(f"{server.url}/#view=results")
        console.locator("#key").fill(server.settings["api_key"])
        console.get_by_role("button", name="Unlock").click()
        home = console.locator(".report").filter(has_text="home")
        expect(home.locator("[data-figure=clicks] b")).to_have_text("1")

    page.get_by_role("button", name="Add to cart").click()
    expect(page.locator("#cart .card")).to_have_count(10)
    page.reload()
    assert (user_of(page), history(server, visitor)) == (visitor, [before[2]] * 2)
    with page.expect_navigation():
        page.get_by_role("button", name="Start as a new visitor").click()
    assert row(page, "home") == before and user_of(page) != visitor


def test_a_page_from_an_origin_that_is_not_listed_says_so(page, site):
    with serving(partial(SimpleHTTPRequestHandler, directory=site[1])) as elsewhere:
        page.goto(elsewhere)
        expect(page.get_by_role("alert")).to_contain_text(f"DHT4REC_ALLOWED_ORIGINS has {elsewhere}")


def test_an_event_arrives_although_the_page_is_left(page, server):
    page.goto("/blank.html")
    visitor = user_of(page)
    page.evaluate("() => { dht4rec.track({item_id: '5'}); location.href = '/shop.css'; }")
    wait_for(lambda: history(server, visitor) == ["5"], "the event to arrive")


def test_a_login_merges_the_visitor_and_an_ended_token_is_replaced(page, server):
    page.goto("/blank.html")
    offered = []
    with Client(server.url, KEYS["serving_key"], timeout_seconds=PATIENCE_SECONDS) as client:

        def sites_server(visitor_token):
            offered.append(visitor_token)
            token = client.create_token("ann", visitor_token=visitor_token)["token"]
            return "ended" if len(offered) == 1 else token

        page.expose_function("sitesServer", sites_server)
        users = page.evaluate("""async () => {
            dht4rec.track([{item_id: '1'}, {item_id: '2'}]);
            dht4rec.login(sitesServer);
            dht4rec.track({item_id: '3'});
            const lists = await Promise.all([dht4rec.recommend('plain'), dht4rec.recommend('plain')]);
            return [...lists.map(list => list.user_id), dht4rec.visitorToken()];
        }""")
    assert (users, history(server, "ann")) == (["ann", "ann", None], ["1", "2", "3"])
    assert [token is None for token in offered] == [False, True]
    page.evaluate("dht4rec.logout()")
    assert user_of(page).startswith("visitor-")


def test_a_visitors_token_is_renewed_in_time_and_replaced_once_it_has_ended(page):
    def reload_with(change):
        page.evaluate(
            """change => { const key = localStorage.key(0);
            localStorage[key] = JSON.stringify({...JSON.parse(localStorage[key]), ...change}); }""",
            change,
        )
        page.reload()

    page.goto("/blank.html")
    visitor = user_of(page)
    reload_with({"renewAt": 0})
    assert user_of(page) == visitor
    page.wait_for_function("JSON.parse(localStorage[localStorage.key(0)]).renewAt > Date.now()")
    page.reload()
    assert user_of(page) == visitor
    reload_with({"token": "ended"})
    assert user_of(page) != visitor


def test_it_works_where_storage_is_refused_and_reports_what_is_refused(page, server):
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw new Error('No'); }})")
    page.goto("/blank.html")
    stored = page.evaluate(
        "Promise.all([dht4rec.track({item_id: '1'}), dht4rec.track({item_id: '2', value: 9})])"
    )
    assert (stored, history(server, user_of(page))) == ([True, False], ["1"])
    assert page.evaluate("dht4rec.page(['private']).catch(error => error.status)") == 403
