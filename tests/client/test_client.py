import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest

from dht4rec.client import Client, Refused, Unreachable, shapes
from tests.support.callers import KEYS
from tests.support.server import PATIENCE_SECONDS, ThreadServer
from tests.support.web import serving


@pytest.fixture(scope="module")
def server(tmp_path_factory, models_folder):
    with ThreadServer(tmp_path_factory.mktemp("client"), model=models_folder, **KEYS) as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, KEYS["api_key"], timeout_seconds=PATIENCE_SECONDS) as connected:
        yield connected


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr("dht4rec.client.client.sleep", taken.append)
    return taken


@contextmanager
def through_proxy(server, *faults, **options):
    """A client whose calls reach the server, but whose first replies are lost, or replaced by (status, headers)."""
    faults, released = list(faults), threading.Event()

    class Proxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            fault = faults.pop(0) if faults else (200, {})
            if fault == "silent":
                released.wait(PATIENCE_SECONDS)
                return
            reply = server.http.post(self.path, content=body, headers={"Content-Type": "application/json"})
            if fault != "lost":
                self.send_response(fault[0])
                for header in fault[1].items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(reply.content if fault[0] == 200 else b"<h1>Sorry</h1>")

    with serving(Proxy) as url, Client(url, **{"timeout_seconds": PATIENCE_SECONDS, **options}) as client:
        try:
            yield client
        finally:
            released.set()


def test_a_shops_calls(server, client):
    client.put_items({"item_id": n, "attributes": {"price": n}} for n in range(1, 11))
    client.put_scenario("cheap", filter="price < $most", fields=["price"], public=True)
    client.delete_item(3)
    moment = datetime(2026, 1, 5, 10, tzinfo=UTC)
    sale = {"user_id": "visitor", "item_id": 20, "type": "purchase", "value": 2.5, "timestamp": moment}
    assert client.add_events([sale, sale]) == {"accepted": 1, "duplicates": 1}
    assert client.merge("ann", from_user_id="visitor") == 1
    assert client.get("users", "ann", "history")["events"][0]["timestamp"].startswith("2026-01-05T10:00:00")
    listed = client.recommend("ann", scenario="cheap", params={"most": 5})
    assert {item["attributes"]["price"] for item in listed["items"]} == {1, 2, 4}
    rows = client.page("ann", rows=[{"k": 2}, {"kind": "similar", "k": 3}], items=[5])
    assert [len(row["items"]) for row in rows] == [2, 3]
    assert client.interests("ann") == server.http.get("/users/ann/interests").json()["interests"]
    assert client.create_token("ann").keys() == {"token", "expires_at"}
    assert len(client.get("reports", "scenarios", days=2)["scenarios"][0]["days"]) <= 2
    assert client.forget("ann", [20]) == 1


@pytest.mark.parametrize("user_id", ["shop/4?a#b %", "..", "é"])
def test_any_id_fits_in_a_path(client, user_id):
    client.add_events([{"user_id": user_id, "item_id": 1}])
    assert client.get("users", user_id, "history")["user_id"] == user_id
    client.delete_user(user_id)
    with pytest.raises(Refused, match=r"404: This user has no history"):
        client.get("users", user_id, "history")


def test_a_refusal_is_raised_at_once_with_its_cause(server, pauses):
    with Client(server.url, KEYS["serving_key"], timeout_seconds=PATIENCE_SECONDS) as client:
        with pytest.raises(Refused, match="403: The serving key"):
            client.delete_user("ann")
        with pytest.raises(Refused) as refused:
            client.recommend("ann", k=0)
    assert (refused.value.status, refused.value.detail[0]["loc"], pauses) == (422, ["body", "k"], [])
    assert refused.value.request_id


def test_a_retry_stores_each_event_once_and_in_order(server, client, pauses):
    events = [{"user_id": "bo", "item_id": item_id} for item_id in "9913"]
    with through_proxy(server, "lost", (503, {"Retry-After": "2"})) as unlucky:
        assert unlucky.add_events(events) == {"accepted": 0, "duplicates": 4}
    assert [event["item_id"] for event in client.get("users", "bo", "history")["events"]] == list("9913")
    assert (len(pauses), pauses[1], events[0]) == (2, 2, {"user_id": "bo", "item_id": "9"})


def test_like_events_in_one_millisecond_are_all_kept_across_calls(client, monkeypatch):
    monkeypatch.setattr("dht4rec.client.client.BATCH_SIZE", 2)
    monkeypatch.setattr("dht4rec.client.stamps.time_ns", lambda: 1_767_607_200 * 10**9)
    for _ in range(2):
        assert client.add_events([{"user_id": "cy", "item_id": 1}] * 5) == {"accepted": 5, "duplicates": 0}


def test_retries_and_waits_end(server, pauses):
    with through_proxy(server, *[(502, {})] * 3, (429, {"Retry-After": "60"})) as client:
        with pytest.raises(Refused, match="502: This is not a reply of the service"):
            client.recommend("ann")
        with pytest.raises(Refused, match="429"):
            client.recommend("ann")
    assert len(pauses) == 2
    silent = through_proxy(server, "silent", timeout_seconds=0.1, retries=0)
    with silent as client, pytest.raises(Unreachable, match="Timeout"):
        client.recommend("ann")


def test_the_types_name_the_services_fields(server):
    schemas = server.http.get("/openapi.json").json()["components"]["schemas"]
    for ours, theirs, others in [
        (shapes.RecommendFields, "RecommendRequest", {"user_id"}),
        (shapes.PageFields, "PageRequest", {"user_id", "rows"}),
        (shapes.ListFields, "ScenarioRequest", {"public"}),
        (shapes.Event, "PostedEvent", set()),
        (shapes.Item, "PostedItem", set()),
        (shapes.Recommendation, "RecommendReply", set()),
        (shapes.RankedItem, "RankedItem", set()),
        (shapes.Interest, "UserInterest", set()),
        (shapes.Token, "TokenReply", set()),
    ]:
        assert ours.__annotations__.keys() | others == schemas[theirs]["properties"].keys()


def test_the_manuals_example_runs(start_in_thread):
    server = start_in_thread()
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
    example = page.rpartition("```python")[2].partition("```")[0]
    exec(example.replace("http://127.0.0.1:8000", server.url), {})
    assert server.http.get("/users/ann/history").json()["events"][0]["value"] == 24.5
