"""The service and the commands on a Redis as the clouds offer it."""

from itertools import takewhile
from pathlib import Path

from tests.support.redis import wait_for

EXPORTS = Path(__file__).parents[2] / "data/exports"
USERS = [f"user-{number}" for number in range(30)]


def test_many_users_are_imported_and_posted_where_scripts_may_not_cross_slots(
    start_in_thread, dht4rec, save, hosted_url
):
    log = save(["user,item,time", *(f"{user},1,1700000000" for user in USERS)])
    assert dht4rec("import", log, "--store", hosted_url)[0] == 0
    server = start_in_thread(store=hosted_url, store_timeout_seconds=20)
    events = [{"user_id": user, "item_id": "2"} for user in USERS]
    server.http.post("/events", json={"events": events}).raise_for_status()
    for user in USERS:
        history = server.http.get(f"/users/{user}/history").json()["events"]
        assert sorted(event["item_id"] for event in history) == ["1", "2"]


def test_imported_exports_leave_the_live_catalogue_right(start_in_thread, dht4rec, hosted_url):
    feed, orders = EXPORTS / "merchant-feed/feed.tsv", EXPORTS / "shopify-orders-web"
    assert dht4rec("import", "--items", feed, "--store", hosted_url)[0] == 0
    assert dht4rec("import", orders, "--store", hosted_url)[0] == 0
    server = start_in_thread(store=hosted_url, store_timeout_seconds=20)
    assert server.http.get("/items/0400000000001").status_code == 404
    item = server.http.get("/items/TEE-M").json()
    assert (item["categories"], item["available"]) == (["Home > Apparel > Tops"], False)


def test_a_poll_asks_for_all_shared_state_in_one_command(start_in_thread, redis_server):
    polls = {"catalogue_poll_seconds": 0.02, "idle_poll_seconds": 0.02}
    server = start_in_thread(store=redis_server.url, store_timeout_seconds=20, **polls)
    server.put_items({"item_id": "1", "title": "Mug"})
    server.http.put("/scenarios/home", json={"k": 1}).raise_for_status()
    with redis_server.client() as client, client.monitor() as monitor:
        sent = (seen["command"].split()[0] for seen in monitor.listen() if seen["client_type"] != "lua")
        # Evictions are asked for with INFO, after every sixth poll.
        wait_for(lambda: list(takewhile("INFO".__ne__, sent)) == ["EVAL"] * 6, "six polls of one command")
