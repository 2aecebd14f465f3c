import pytest

from tests.support.redis import RedisServer
from tests.support.server import wait_for

CHEAP = {"filter": "price < $most", "params": {"most": 5}, "fields": ["price"], "k": 3, "public": True}


@pytest.fixture(scope="module", autouse=True)
def prices(server):
    server.put_items(*({"item_id": n, "attributes": {"price": n % 10}} for n in range(1, 101)))
    server.add_events("ann", ["1", "2", "3"])
    server.http.put("/scenarios/cheap", json=CHEAP).raise_for_status()


def prices_of(reply):
    return {item["attributes"]["price"] for item in reply["items"]}


def test_a_scenario_reads_back_as_saved_until_deleted(server):
    saved = {"pins": [{"item_id": "5", "position": 1, "from": "2020-01-01"}], "public": False}
    assert server.http.put("/scenarios/a%2Fb", json=saved).json() == saved
    assert server.http.get("/scenarios/a%2Fb").json() == saved
    assert server.http.get("/scenarios").json() == {
        "scenarios": [{"name": "a/b", **saved}, {"name": "cheap", **CHEAP}]
    }
    assert server.recommended_ids(user_id="ann", scenario="a/b")[0] == "5"
    assert server.http.delete("/scenarios/a%2Fb").status_code == 204
    assert server.http.get("/scenarios/a%2Fb").status_code == 404
    assert server.http.post("/recommend", json={"user_id": "ann", "scenario": "a/b"}).status_code == 404


def test_a_requests_fields_replace_the_scenarios_but_both_filters_apply(server):
    ask = {"user_id": "ann", "scenario": "cheap"}
    assert len(server.recommended_ids(**ask)) == 3
    assert prices_of(server.recommend(**ask, k=100, filter="price > $least", params={"least": 2})) == {3, 4}
    assert prices_of(server.recommend(**ask, k=100, params={"most": 2})) == {0, 1}
    assert (
        server.http.post("/recommend", json={**ask, "filter": "price > 0) or (price > 0"}).status_code == 422
    )


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"filter": "prize < 5"}, "'price'"),
        ({"filter": "price < $most", "params": {"most": "five"}}, "types differ"),
        ({"boosts": [{"where": "price <", "by": 2, "from": "2099-01-01"}]}, "its end"),
        ({"boosts": [{"where": "price < 2", "by": 2, "form": "2099-01-01"}]}, "form"),
        ({"max_per": {"prize": 2}}, "'price'"),
        ({"fields": ["prize"]}, "'price'"),
        ({"kind": "best"}, "for_you"),
        ({"user_id": "ann"}, "user_id"),
        ({"scenario": "cheap"}, "scenario"),
    ],
)
def test_a_scenario_is_checked_when_it_is_saved(server, fields, message):
    reply = server.http.put("/scenarios/bad", json=fields)
    assert (reply.status_code, message in reply.text) == (422, True)
    assert server.http.get("/scenarios/bad").status_code == 404


def test_a_param_that_cannot_be_saved_is_refused(server):
    body, headers = '{"params": {"unused": [1e999]}}', {"Content-Type": "application/json"}
    assert server.http.put("/scenarios/huge", content=body, headers=headers).status_code == 422


@pytest.mark.parametrize(
    "row",
    [
        {"filter": "prize < 3"},
        {"filter": "price < $unsent"},
        {"fields": ["prize"]},
        {"max_per": {"prize": 1}},
        {"boosts": [{"where": "price <", "by": 2}]},
        {"kind": "together", "items": [1]},
        {"cursor": "nonsense"},
    ],
)
def test_a_refusal_of_a_page_names_the_row(server, row):
    reply = server.http.post("/page", json={"user_id": "ann", "rows": [{}, row, {}]})
    assert (reply.status_code, reply.json()["detail"][0]["loc"][:3]) == (422, ["body", "rows", 1])


def test_a_blank_filter_is_none_and_leaves_that_of_the_scenario(server):
    def items(**fields):
        return server.http.post("/recommend", json={"user_id": "ann", **fields}).json()["items"]

    assert items(filter="") == items(filter=" ") == items() != items(scenario="cheap")
    assert items(scenario="cheap", filter="") == items(scenario="cheap")


def test_a_page_shares_its_items_and_params_and_repeats_no_item(server):
    rows = [
        {"scenario": "cheap"},
        {"kind": "similar", "filter": "price = item.price", "fields": ["price"]},
        {"k": 100},
    ]
    before = server.metric("stage_duration_seconds_count", stage="store")
    page = server.http.post(
        "/page", json={"user_id": "ann", "items": [17], "params": {"most": 1}, "rows": rows}
    )
    assert server.metric("stage_duration_seconds_count", stage="store") == before + 1
    first, second, _ = replies = page.json()["rows"]
    assert (prices_of(first), prices_of(second)) == ({0}, {7})
    listed = [int(item["item_id"]) for reply in replies for item in reply["items"]]
    assert sorted(listed) == [n for n in range(4, 101) if n != 17]


def test_only_some_kinds_need_a_user(server):
    assert server.recommend(kind="trending")["items"]
    assert server.recommend(kind="similar", items=["1"])["items"]
    for body in ({"kind": "recent"}, {"scenario": "cheap"}, {"kind": "similar"}):
        assert server.http.post("/recommend", json=body).status_code == 422


def test_rotation_moves_on_from_a_list_that_was_served(server):
    server.add_events("bob", ["1"])
    first = server.recommended_ids(user_id="bob", rotate=1)
    assert not set(first) & set(server.recommended_ids(user_id="bob", rotate=1))


def test_another_replica_takes_over_scenario_and_cursor_even_when_degraded(start_in_thread, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        one, other = start_in_thread(store=redis.url), start_in_thread(store=redis.url)
        one.add_events("ann", ["1", "2"])
        fields = {"categories": ["Toys"], "k": 12, "pins": [{"item_id": "100", "position": 13}]}
        one.http.put("/scenarios/toys", json=fields).raise_for_status()
        ask = {"user_id": "ann", "scenario": "toys"}
        first = one.recommend(**ask)
        wait_for(lambda: other.http.post("/recommend", json=ask).is_success, "the scenario to arrive")
    second = other.recommend(**ask, cursor=first["next_cursor"])
    assert (second["degraded"], second["next_cursor"], second["items"][0]["item_id"]) == (True, None, "100")
    assert sorted(int(item["item_id"]) for item in first["items"] + second["items"]) == list(range(5, 101, 5))
