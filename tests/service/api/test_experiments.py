import time
from itertools import count

import pytest

from dht4rec.model.artifacts import versions
from dht4rec.service.stores.documents import MAX_DOCUMENT_BYTES
from tests.support.models import write_model
from tests.support.redis import wait_for

HALVES = [{"name": "old", "share": 0.5, "request": {"k": 3}}, {"name": "new", "share": 0.5}]
FIGURES = ("lists", "clicks", "conversions", "revenue")
_numbers = count()


@pytest.fixture
def name(server):
    """That of a scenario which no other test uses."""
    name = f"row:{next(_numbers)}"
    server.http.put(f"/scenarios/{name}", json={"k": 5}).raise_for_status()
    return name


def start(server, name, arms=HALVES, **fields):
    return server.http.put(f"/experiments/{name}", json={"scenario": name, "arms": arms, **fields})


def post(server, user_id, item_id, event_type=None, **fields):
    event = {"user_id": user_id, "item_id": item_id, "type": event_type, **fields}
    server.http.post("/events", json={"events": [event]}).raise_for_status()


def report(server, name):
    scenarios = server.http.get("/reports/scenarios?days=2").json()["scenarios"]
    (found,) = (scenario for scenario in scenarios if scenario["name"] == name)
    assert [sum(day[figure] for day in found["days"]) for figure in FIGURES] == [
        found[figure] for figure in FIGURES
    ]
    return [found[figure] for figure in FIGURES]


def totals(server, name):
    arms = server.http.get(f"/experiments/{name}").json()["arms"]
    return [sum(arm[figure] for arm in arms) for figure in ("users", *FIGURES)]


def first_item(reply):
    return reply["items"][0]["item_id"]


def test_a_running_experiment_goes_on_in_a_store_restored_from_a_dump(start_in_thread, dht4rec, tmp_path):
    first, dump, restored = (
        start_in_thread(),
        tmp_path / "events.csv",
        f"sqlite:///{tmp_path / 'restored.db'}",
    )
    first.http.put("/scenarios/home", json={"k": 5}).raise_for_status()
    start(first, "home").raise_for_status()
    bought = first_item(first.recommend(user_id="ann", scenario="home"))
    post(first, "ann", bought, "purchase", value=30)
    assert totals(first, "home") == [1, 1, 0, 1, 30]
    assert dht4rec("dump", "--out", dump, "--store", first.settings["store"])[0] == 0
    for _ in range(2):
        assert dht4rec("import", dump, "--store", restored)[0] == 0

    second = start_in_thread(store=restored)
    assert (totals(second, "home"), report(second, "home")) == (totals(first, "home"), report(first, "home"))
    post(second, "ann", bought, "return")
    assert totals(second, "home") == [1, 1, 0, 0, 0]


def test_a_second_experiment_that_an_import_brings_says_why_it_has_no_users(
    start_in_thread, dht4rec, tmp_path
):
    servers = {name: start_in_thread(store=f"sqlite:///{tmp_path / name}.db") for name in ("ours", "theirs")}
    for name, server in servers.items():
        server.http.put("/scenarios/home", json={}).raise_for_status()
        start(server, name, scenario="home").raise_for_status()
        post(server, "ann", "1")
    ours, dump = servers["ours"], tmp_path / "events.csv"
    assert dht4rec("dump", "--out", dump, "--store", servers["theirs"].settings["store"])[0] == 0
    assert dht4rec("import", dump, "--store", ours.settings["store"])[0] == 0
    warnings = {one["name"]: one["warnings"] for one in ours.http.get("/experiments").json()["experiments"]}
    assert warnings["ours"] == [] and "'ours' runs on the same scenario" in warnings["theirs"][0]
    assert ours.recommend(user_id="ann", scenario="home")["experiment"]["name"] == "ours"


def test_a_scenario_gets_the_events_on_its_items_in_the_report_and_the_metrics(server, name):
    one, two, *_ = server.recommended_ids(user_id=name, scenario=name)
    for event in [(one, "impression"), (one, "click"), ("not shown", "click")]:
        post(server, name, *event)
    for item_id, value in [(one, 30), (two, 12.5), ("not shown", 100)]:
        post(server, name, item_id, "purchase", value=value)
    post(server, name, one, "return")
    assert report(server, name) == [1, 1, 1, 12.5]
    counters = (*FIGURES, "undone_conversions", "undone_revenue")
    assert [server.metric(f"scenario_{one}_total", scenario=name) for one in counters] == [
        1,
        1,
        2,
        42.5,
        1,
        30,
    ]


def test_each_row_of_a_page_and_a_list_without_a_user_can_be_named_by_an_event(server, name):
    page = server.http.post("/page", json={"user_id": name, "rows": [{"scenario": name}, {}]}).json()["rows"]
    anonymous = server.recommend(
        scenario=name, kind="similar", items=["7"], exclude_items=[first_item(page[0])]
    )
    assert len({reply["recommendation_id"] for reply in (*page, anonymous)}) == 3
    server.recommend(user_id=name)
    for user_id, reply in [(name, page[0]), (name, page[1]), (f"{name} other", anonymous)]:
        post(server, user_id, first_item(reply), "click", recommendation_id=reply["recommendation_id"])
    assert report(server, name) == [2, 2, 0, 0]


def test_a_preview_shows_the_users_arm_and_counts_nowhere(server, name):
    start(server, name).raise_for_status()
    preview = server.recommend(user_id=name, scenario=name, preview=True)
    page = {"user_id": name, "rows": [{"scenario": name}], "preview": True}
    assert server.http.post("/page", json=page).json()["rows"][0]["experiment"] == preview["experiment"]
    post(server, name, first_item(preview), "purchase", recommendation_id=preview["recommendation_id"])
    assert totals(server, name) == [0, 0, 0, 0, 0]
    assert report(server, name) == [0, 0, 0, 0]
    assert server.recommend(user_id=name, scenario=name)["experiment"] == preview["experiment"]


def test_an_arm_changes_the_list_and_an_external_one_leaves_it_to_the_caller(server, name):
    server.http.put(f"/scenarios/{name}", json={"k": 5, "pins": [{"item_id": "1", "position": 1}]})
    arms = [{"name": "theirs", "share": 0.33, "external": True}, *({**arm, "share": 0.33} for arm in HALVES)]
    start(server, name, arms).raise_for_status()
    replies = {
        f"{name} {user}": server.recommend(user_id=f"{name} {user}", scenario=name) for user in range(30)
    }
    sizes = {(reply["experiment"]["arm"], len(reply["items"])) for reply in replies.values()}
    assert sizes == {("theirs", 0), ("old", 3), ("new", 5)}
    assert server.recommend(history=[], scenario=name)["experiment"] is None

    user_id, reply = next(pair for pair in replies.items() if not pair[1]["items"])
    post(server, user_id, "their item", "click", recommendation_id=reply["recommendation_id"])
    post(server, user_id, "another", "purchase", value=9)
    theirs = server.http.get(f"/experiments/{name}").json()["arms"][0]
    assert (theirs["clicks"], theirs["conversions"], theirs["revenue"]) == (1, 1, 9)


def test_an_arm_changes_a_field_that_the_caller_sends_and_every_filter_applies(server, name):
    saved = {"filter": "item_id in $ids", "params": {"ids": ["1", "2"]}}
    server.http.put(f"/scenarios/{name}", json=saved).raise_for_status()
    wider = {"k": 9, "filter": "item_id != '3'", "params": {"ids": ["1", "2", "3", "4", "5"]}}
    start(server, name, [HALVES[1], {**HALVES[0], "request": wider}]).raise_for_status()
    asked = {"scenario": name, "k": 1, "filter": "item_id != '1'", "params": saved["params"]}
    replies = [server.recommend(user_id=f"{name} {user}", **asked) for user in range(20)]
    lists = {(one["experiment"]["arm"], *sorted(item["item_id"] for item in one["items"])) for one in replies}
    assert lists == {("new", "2"), ("old", "2", "4", "5")}


def test_an_experiment_cannot_change_and_stopping_freezes_it(server, name):
    started = start(server, name, simulated=True).json()
    assert (started["state"], started["simulated"], started["winner"]) == ("running", True, None)
    assert start(server, name, simulated=True).json() == started
    assert start(server, name, [{**HALVES[0], "share": 0.1}, {**HALVES[1], "share": 0.9}]).status_code == 409
    assert server.http.put("/experiments/rival", json={"scenario": name, "arms": HALVES}).status_code == 409

    item_id = first_item(server.recommend(user_id=name, scenario=name))
    post(server, name, item_id, "purchase", value=5)
    stopped = server.http.post(f"/experiments/{name}/stop").json()
    post(server, name, item_id, "return")
    assert server.recommend(user_id=name, scenario=name)["experiment"] is None
    assert stopped["state"] == "stopped"
    assert stopped in server.http.get("/experiments").json()["experiments"]
    assert totals(server, name) == [1, 1, 0, 1, 5]

    assert server.http.delete(f"/experiments/{name}").status_code == 204
    assert server.http.get(f"/experiments/{name}").status_code == 404
    start(server, name).raise_for_status()
    assert totals(server, name) == [0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"share": 0.6}, "add up to 1.1"),
        ({"name": "old"}, "same name"),
        ({"model": "../models"}, "has no version"),
        ({"request": {"filter": "nonsense >"}}, "request"),
        ({"request": {"user_id": "ann"}}, "user_id"),
        ({"external": True, "request": {"k": 1}}, "external"),
    ],
)
def test_a_wrong_arm_is_refused_with_its_cause(server, name, change, words):
    reply = start(server, name, [HALVES[0], {**HALVES[1], **change}])
    assert (reply.status_code, words in reply.text) == (422, True), reply.text
    assert start(server, "no such scenario").status_code == 422


def test_an_experiment_that_would_have_no_room_for_its_results_does_not_start(server, name):
    def arms(size):
        return [HALVES[0], {**HALVES[1], "request": {"params": {"text": "x" * size}}}]

    assert start(server, name, arms(MAX_DOCUMENT_BYTES - 500)).status_code == 422
    start(server, name, arms(MAX_DOCUMENT_BYTES - 5000)).raise_for_status()
    post(server, name, first_item(server.recommend(user_id=name, scenario=name)), "purchase", value=5)
    assert server.http.post(f"/experiments/{name}/stop").json()["state"] == "stopped"


def test_a_visitor_who_logs_in_counts_once_and_takes_their_lists_along(server, name):
    start(server, name).raise_for_status()
    item_id = first_item(server.recommend(user_id=f"{name} visitor", scenario=name))
    post(server, f"{name} visitor", item_id, "click")
    for _ in range(2):
        server.http.post(f"/users/{name}/merge", json={"from_user_id": f"{name} visitor"}).raise_for_status()
    post(server, name, item_id, "purchase", value=20, timestamp=time.time())
    server.recommend(user_id=name, scenario=name)
    assert totals(server, name) == [1, 2, 1, 1, 20]
    assert report(server, name) == [2, 1, 1, 20]


def test_an_erased_user_leaves_the_sums_and_counts_anew_if_they_come_back(server, name):
    start(server, name).raise_for_status()
    post(server, name, "1", "view")
    post(server, name, first_item(server.recommend(user_id=name, scenario=name)), "purchase", value=5)
    server.recommend(user_id=name, scenario=name)
    assert totals(server, name) == [1, 2, 0, 1, 5]
    server.http.delete(f"/users/{name}").raise_for_status()
    post(server, name, "1", "purchase", value=100)
    server.recommend(user_id=name, scenario=name)
    assert totals(server, name) == [2, 3, 0, 1, 5]


def test_an_arms_model_is_loaded_beside_the_current_one_and_outlives_pruning(
    start_in_thread, tmp_path, dht4rec
):
    models = tmp_path / "models"
    old = write_model(models).name
    current = [write_model(models, seed=seed).name for seed in (1, 2)][-1]
    first = start_in_thread(model=models)
    first.http.put("/scenarios/home", json={})
    start(first, "home", [{"name": "old", "share": 0.5, "model": old}, HALVES[1]]).raise_for_status()
    assert versions.prune(models, keep=1) == []

    second = start_in_thread(model=models, store=first.settings["store"])
    for server in (first, second):
        replies = [server.recommend(user_id=str(user), scenario="home") for user in range(12)]
        used = {(reply["experiment"]["arm"], reply["model_version"]) for reply in replies}
        assert used == {("old", old), ("new", current)}

    (models / versions.HELD).unlink()
    assert dht4rec("hold", models, "--store", first.settings["store"])[:2] == (0, f"Held: {old}.\n")
    assert versions.held_versions(models) == {old}
    first.http.post("/experiments/home/stop").raise_for_status()
    wait_for(
        lambda: first.metric("model_info") == second.metric("model_info") == 1, "the model to be unloaded"
    )
    assert versions.prune(models, keep=1) == [old]


def test_without_attribution_nothing_is_counted_and_rotation_still_works(start_in_thread):
    server = start_in_thread(attribution=False)
    server.http.put("/scenarios/home", json={"rotate": 1})
    assert server.recommended_ids(user_id="ann", scenario="home") != server.recommended_ids(
        user_id="ann", scenario="home"
    )
    assert report(server, "home") == [0, 0, 0, 0]
    assert start(server, "home").status_code == 409
