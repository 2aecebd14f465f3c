import pickle

import numpy as np
import pytest

from dht4rec.model import Event, Item, Recommender
from dht4rec.model.counts.replayed import ReplayedCounts
from dht4rec.model.events.roles import DEFAULT_ROLES, Role
from dht4rec.model.ranking.kinds.registry import KINDS
from dht4rec.model.trained.blend import Blend, Scorer
from dht4rec.model.trained.neighbours import BasketTable, NeighbourTable
from dht4rec.model.trained.usual_role import UsualRole
from tests.support.models import link_table, random_model, random_network, random_repeats, random_second_stage

NOW_MS, HOUR_MS = 1_767_225_600_000, 3_600_000
BASKETS = link_table(BasketTable, {0: {10: 0.5, 11: 0.1}, 1: {10: 0.2, 11: 0.4}})


def recommender_of(*parts, **settings):
    model = random_model(parts=parts, **{"event_roles": DEFAULT_ROLES} | settings)
    return Recommender.in_memory(model, random_network(model.config))


def hourly(*events):
    return [Event(item_id, NOW_MS + hour * HOUR_MS, *rest) for hour, (item_id, *rest) in enumerate(events)]


def reasons(recommender, history=(), k=10, **fields):
    answer = recommender.recommend(history, k, explain=True, **{"at": NOW_MS} | fields)
    return {item.item_id: tuple(item.reason) for item in answer.items}


def with_votes(recommender, item_id, users=30):
    row = recommender.catalogue.row_of(item_id)
    recommender.counts = ReplayedCounts(
        np.arange(users), np.full(users, row), np.full(users, NOW_MS - HOUR_MS)
    )
    return recommender


def blended(weights):
    """Item 21 follows item 1, and 22 follows 2."""
    links = link_table(NeighbourTable, {0: {20: np.ones(4)}, 1: {21: np.ones(4)}})
    _, statistics, terms, _ = random_second_stage()
    blend = Blend({"quiet": Scorer.linear({"popularity": 1}), "live": Scorer.linear(weights)})
    return with_votes(recommender_of(links, statistics, terms, blend, exclude_seen=False), "50")


@pytest.fixture(scope="module", params=["repeats", "blend"])
def recommender(request):
    if request.param == "repeats":
        return recommender_of(BASKETS, repeats=random_repeats(), exclude_seen=False)
    return with_votes(recommender_of(BASKETS, *random_second_stage(), exclude_seen=False), "50")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("history", [[], ["unknown"], ["5"], ["5", "6", "7", "5"]])
def test_every_item_of_every_kind_has_a_reason_and_keeps_its_place(recommender, kind, history):
    fields = {"kind": kind, "items": ["1", "2"], "at": NOW_MS}
    explained = recommender.recommend(history, explain=True, **fields).items
    assert all(item.reason.text and {*item.reason.item_ids} <= {*history, "1", "2"} for item in explained)
    plain = recommender.recommend(history, **fields).items
    assert [item.item_id for item in explained] == [item.item_id for item in plain]
    assert all(item.reason is None for item in plain)


@pytest.mark.parametrize(
    ("events", "text"),
    [
        ([("purchase",)] * 4 + [("view",)], "You bought this 4 times"),
        ([("view",), ("view",), ("purchase",)], "You bought this before"),
        ([("view",), ("click",)], "You viewed this 2 times"),
        ([("view",), ("cart",)], "You showed interest in this before"),
        ([("purchase",), ("return",), ("view",)], "You viewed this before"),
        ([(), ()], "You chose this 2 times"),
        ([(None, 4.5), (None, 4.5), ()], "You bought this 2 times"),
        ([("view", 4.5)], "You viewed this before"),
        ([(None, 4.5), (None, -4.5)], "From your history"),
        ([("purchase", 4.5), ("purchase", -4.5), ("purchase", 4.5)], "You bought this before"),
    ],
)
def test_a_purchase_is_claimed_only_where_there_was_one(events, text):
    history = hourly(*[("7", *event) for event in events])
    assert reasons(recommender_of(), history, kind="recent") == {"7": ("again", ("7",), text)}


def test_events_of_one_moment_are_one_purchase():
    history = [Event("7", NOW_MS + ms, name) for ms in (0, 1) for name in ("order", "purchase", "purchase")]
    assert reasons(recommender_of(), history, kind="recent")["7"][2] == "You bought this 2 times"


@pytest.mark.parametrize("kind", ["for_you", "similar", "together"])
def test_a_long_title_is_cut(kind):
    recommender = recommender_of(BASKETS)
    recommender.update_items([Item("1", "x" * 2000)])
    found = reasons(recommender, ["1"], kind=kind, items=["1"]).values()
    assert {text.split()[-1] for _, named, text in found if named} == {"x" * 79 + "\N{HORIZONTAL ELLIPSIS}"}


def test_an_event_that_is_older_than_those_before_it_leaves_scores_that_are_numbers():
    recommender = recommender_of(*random_second_stage(), exclude_seen=False)
    days_ago = [("7", 1), ("7", 4), ("8", 0)]
    history = [Event(item_id, NOW_MS - days * 24 * HOUR_MS) for item_id, days in days_ago]
    (item,) = recommender.recommend(history, candidates=["7"], at=NOW_MS).items
    assert np.isfinite(item.score)


def test_events_without_a_type_are_purchases_if_those_of_the_log_were():
    found = reasons(recommender_of(UsualRole(Role.CONVERSION)), ["7", "7"], kind="buy_again")
    assert found["7"][2] == "You bought this 2 times"


def test_a_model_without_roles_does_not_say_bought_of_what_was_returned():
    model = random_model()
    recommender = Recommender.in_memory(model, random_network(model.config))
    found = reasons(recommender, hourly(("7", "purchase"), ("7", "return")), k=100)
    assert {text for _, named, text in found.values() if named} == {"Related to Silver kettle 7"}


@pytest.mark.parametrize(
    ("types", "has_values", "role"),
    [
        (["purchase"] * 19 + ["view", "impression"], False, Role.CONVERSION),
        (["purchase", "view", "view"], True, Role.VIEW),
        (["purchase", "purchase", "view"], True, Role.OTHER),
        ([None], False, Role.OTHER),
        ([None], True, Role.CONVERSION),
        ([None, "return"], False, Role.CONVERSION),
    ],
)
def test_a_log_is_one_of_purchases_only_if_nearly_all_of_it_is(types, has_values, role):
    assert UsualRole.of(DEFAULT_ROLES.of(types), has_values=has_values).role == role


@pytest.mark.parametrize(
    ("role", "verb"), [(Role.CONVERSION, "bought"), (Role.VIEW, "viewed"), (Role.OTHER, "chosen")]
)
def test_together_names_the_carts_item_with_the_strongest_link_and_none_for_a_filler(role, verb):
    assert reasons(recommender_of(BASKETS, UsualRole(role)), k=3, kind="together", items=["1", "2"]) == {
        "11": ("together", ("1",), f"Often {verb} with Red spade 1"),
        "12": ("together", ("2",), f"Often {verb} with Green kettle 2"),
        "3": ("trending", (), "Popular"),
    }


def test_similar_names_the_closest_of_the_items():
    recommender = recommender_of()
    closest = recommender.similar("2", 1)[0].item_id
    found = reasons(recommender, kind="similar", items=["1", "unknown", "2"], candidates=[closest])
    assert found == {closest: ("similar", ("2",), "Similar to Green kettle 2")}


def test_only_an_item_with_live_votes_is_trending():
    recommender = with_votes(recommender_of(), "50")
    assert reasons(recommender, k=2, kind="trending") == {
        "50": ("trending", (), "Trending"),
        "1": ("trending", (), "Popular"),
    }


def test_an_item_that_never_had_an_event_is_not_called_popular():
    recommender = recommender_of()
    recommender.update_items([Item("fresh", "Red spade")])
    assert reasons(recommender, candidates=["fresh"]) == {"fresh": ("new", (), "New")}


def test_the_newest_event_is_named_only_if_it_raised_the_item():
    recommender, history = recommender_of(), ["3", "14", "15", "92", "65"]
    before = {item.item_id: item.score for item in recommender.recommend(history[:-1], 100).items}
    items = recommender.recommend(history, 100, explain=True).items
    rises = [item.score - before[item.item_id] for item in items if "65" in item.reason.item_ids]
    assert 10 < len(rises) < 80 and min(rises) > 0


def test_because_is_null_where_no_event_raised_the_item_but_never_on_an_old_model():
    items = recommender_of().recommend(["3", "14"], 100, explain=True).items
    assert {(item.because is None, item.reason.text == "Recommended for you") for item in items} == {
        (True, True),
        (False, False),
    }
    model = random_model()
    old = Recommender.in_memory(model, random_network(model.config))
    assert all(item.because for item in old.recommend(["3", "14"], 100, explain=True).items)


def test_each_item_of_a_blended_list_gets_the_signal_that_raised_it_most():
    weights = {
        "count": 1,
        "follows_recent": 5,
        "like_recent": 1,
        "live_days": 1,
        "popularity": 1,
    }
    recommender, history = blended(weights), hourly(("1", "view"), ("2", "view"), ("3", "purchase"))
    assert reasons(recommender, history, candidates=["3", "21", "38", "50", "4"]) == {
        "3": ("again", ("3",), "You bought this before"),
        "21": ("together", ("1",), "Often chosen with Red spade 1"),
        "38": ("similar", ("3",), "Similar to Blue guitar 3"),
        "50": ("trending", (), "Trending"),
        "4": ("trending", (), "Popular"),
    }


def test_a_signal_that_the_blend_counts_against_an_item_is_not_its_reason():
    recommender = blended({"count": -1, "follows_recent": -1, "like_recent": -1, "popularity": 1})
    items = recommender.recommend(["1", "2", "3"], 100, explain=True, at=NOW_MS).items
    assert {(item.reason.item_ids, item.because) for item in items} == {((), None)}


def test_an_item_known_only_from_its_first_votes_is_new():
    recommender = blended({"network": 0.001, "live_days": 1})
    recommender.note_items(["fresh"])
    assert reasons(with_votes(recommender, "fresh"), ["1"], k=1) == {"fresh": ("new", (), "New")}


def test_a_linked_event_is_not_named_if_the_network_counts_it_against_the_item():
    recommender, named = blended({"network": 1, "follows_last": 0.05, "popularity": 0.01}), set()
    for earlier in map(str, range(30, 50)):
        (item,) = recommender.recommend([earlier, "1"], candidates=["21"], explain=True, at=NOW_MS).items
        (before,) = recommender.recommend([earlier], candidates=["21"], at=NOW_MS).items
        named.add(("1" in item.reason.item_ids, item.score > before.score))
    assert (True, False) not in named and (False, False) in named


def test_reasons_need_no_tree_pass_yet_name_nodes_of_the_tree_that_it_gives(monkeypatch):
    recommender, history = recommender_of(), hourly(*[(str(item),) for item in range(20, 34)])
    with monkeypatch.context() as patched:
        patched.setattr(recommender._network.runtime, "explain", None)
        answer = recommender.recommend(history, 80, explain=True)
    traced = recommender.recommend(history, 80, explain=True, include_tree=True)
    assert [item[::4] for item in answer.items] == [item[::4] for item in traced.items]
    assert pickle.loads(pickle.dumps(answer)).tree.to_json() == answer.tree.to_json() == traced.tree.to_json()
    nodes = {
        node.id: [item.item_id for item in traced.tree.items[node.start : node.end]]
        for node in traced.tree.nodes()
    }
    named = {item.because.node: list(item.because.item_ids) for item in answer.items if item.because}
    assert named.items() <= nodes.items() and not all(node.startswith("0:") for node in named)


def test_an_item_that_was_had_again_gets_the_node_of_its_newest_event():
    history = hourly(("7",), ("30",), ("31",), ("7",), ("32",))
    (item,) = (
        blended({"count": 5, "network": 0.01})
        .recommend(history, candidates=["7"], explain=True, at=NOW_MS)
        .items
    )
    assert (item.because.node, item.because.repeats) == ("0:3", 2)
