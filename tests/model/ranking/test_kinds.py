import math

import numpy as np
import pytest

from dht4rec.model import Event, InputError, Item, Query, Recommender
from dht4rec.model.counts.replayed import ReplayedCounts
from dht4rec.model.cursor import MAX_PAGED_ITEMS, cursor_after, items_before
from dht4rec.model.query import as_history
from tests.support.models import random_model, random_network

DAY_MS = 86_400_000
NOW_MS = 1_800_000_000_000


@pytest.fixture
def recommender():
    return Recommender.in_memory(random_model(), random_network())


def ids(recommender, history=(), k=10, **fields):
    return [item.item_id for item in recommender.recommend(history, k, **{"at_ms": NOW_MS} | fields).items]


def history_of(*events):
    """Each is an item, the days ago on which it happened, and a type."""
    flat = [Event(item_id, NOW_MS - day * DAY_MS, kind) for item_id, days, kind in events for day in days]
    return sorted(flat, key=lambda event: event.timestamp_ms)


def test_buy_again_puts_the_most_due_first(recommender):
    weekly, monthly, given_up = (
        ("1", range(7, 90, 7), "purchase"),
        ("2", [1, 31, 61], None),
        ("3", [300, 307, 314], "buy"),
    )
    history = history_of(weekly, monthly, given_up, ("4", [9], "view"))
    assert ids(recommender, history, kind="buy_again")[0] == "1"
    history += [Event("1", NOW_MS + 28 * DAY_MS, "purchase")]
    assert ids(recommender, history, kind="buy_again", at_ms=NOW_MS + 29 * DAY_MS)[0] == "2"
    assert sorted(ids(recommender, history, kind="buy_again")) == ["1", "2", "3"]


def test_buy_again_never_rests_on_an_undone_purchase(recommender):
    history = history_of(
        ("1", [9], "purchase"), ("1", [8], "return"), ("1", [7], "view"), ("2", [5], "purchase")
    )
    assert ids(recommender, history, kind="buy_again") == ["2"]
    assert sorted(ids(recommender, [*history, Event("1", NOW_MS, "purchase")], kind="buy_again")) == [
        "1",
        "2",
    ]
    assert ids(recommender, [], kind="buy_again") == []


def test_recent_is_the_newest_first_and_each_item_once(recommender):
    history = ["5", "6", "unknown", "7", "5", Event("8", type="impression")]
    assert ids(recommender, history, kind="recent") == ["5", "7", "6"]


def test_discover_holds_nothing_of_the_history(recommender):
    assert len(ids(recommender, ["1", "2"], 100, kind="discover", exclude_seen=False)) == 98


def test_trending_follows_live_counts_and_then_popularity(recommender):
    assert ids(recommender, k=2, kind="trending") == ["1", "2"]
    rows, days_ago = np.array([49, 49, 49, 59, 59]), np.array([102, 102, 102, 100, 100])
    recommender.counts = ReplayedCounts(np.arange(5), rows, NOW_MS - days_ago * DAY_MS)
    assert ids(recommender, k=3, kind="trending") == ["60", "50", "1"]
    assert ids(recommender, k=2, kind="trending", at_ms=NOW_MS - 101 * DAY_MS) == ["50", "1"]


def test_similar_draws_on_all_of_its_items_and_names_unknown_ones(recommender):
    assert ids(recommender, kind="similar", items=["5"]) == [
        item.item_id for item in recommender.similar("5")
    ]
    both = recommender.recommend(k=98, kind="similar", items=["5", "6", "unknown"])
    alone = [
        {item.item_id: item.score for item in recommender.recommend(k=99, kind="similar", items=[id]).items}
        for id in "56"
    ]
    means = [(alone[0][item.item_id] + alone[1][item.item_id]) / 2 for item in both.items]
    assert [item.score for item in both.items] == pytest.approx(means, abs=1e-5)
    assert both.ignored_items == ["unknown"]
    assert recommender.recommend(kind="similar", items=["unknown"]).source == "popular"


def test_boosts_and_pins_hold_only_in_their_period(recommender):
    week = {"from": "2027-01-04", "until": "2027-01-11"}
    rules = {
        "boosts": [{"where": "item_id = '90'", "by": 100, **week}],
        "pins": [{"item_id": 80, "position": 1, **week}],
    }
    assert ids(recommender, k=2, at="2027-01-04", **rules) == ["80", "90"]
    for outside in ("2027-01-03T23:59:59Z", "2027-01-11"):
        assert ids(recommender, k=2, at=outside, **rules) == ["1", "2"]


def test_a_filter_follows_its_params_its_item_and_the_catalogue(recommender):
    recommender.update_items(Item(str(n), attributes={"size": n}) for n in (1, 2, 3))

    def matching(anchor, least):
        return ids(recommender, items=[anchor], filter="size > item.size and size >= $n", params={"n": least})

    assert [matching("1", 1), matching("1", 3), matching("2", 1)] == [["2", "3"], ["3"], ["3"]]
    with pytest.raises(InputError, match="a boolean"):
        matching("1", True)
    recommender.update_items([Item("1", attributes={"size": 2})])
    assert matching("1", 1) == ["3"]


def test_a_pins_position_counts_through_the_pages(recommender):
    pins = [
        {"item_id": "1", "position": 4},
        {"item_id": "50", "position": 4},
        {"item_id": "1", "position": 9},
    ]
    first = recommender.recommend([], 3, pins=pins)
    assert [item.item_id for item in first.items] == ["2", "3", "4"]
    assert ids(recommender, k=3, pins=pins, cursor=first.next_cursor) == ["1", "50", "5"]
    assert ids(recommender, k=3, pins=pins, candidates=["1", "7"]) == ["7", "1"]


def test_an_item_that_the_user_touched_does_not_sink_and_others_recover(recommender):
    def score(events, served_days_ago):
        fields = {"candidates": ["9"], "exclude_seen": False, "at_ms": NOW_MS}
        served = [(NOW_MS - served_days_ago * DAY_MS, ["9"])]
        plain, rotated = (
            recommender.recommend(events, rotate=r, lately_served=served, **fields) for r in (0, 0.5)
        )
        return rotated.items[0].score - plain.items[0].score

    assert score(history_of(("9", [1], None)), 2) == 0
    assert score(history_of(("9", [1], None)), 0) == pytest.approx(math.log(0.5), abs=1e-5)
    assert score(history_of(("9", [3], None)), 2) == pytest.approx(math.log(0.5) / 4, abs=1e-5)


def test_a_new_item_reaches_the_users_that_it_fits(recommender):
    recommender.update_items([Item("new", "Red kettle", ("Kitchen",))])
    by_likeness = [item.item_id for item in recommender.similar("new", 100)]

    def reached(item_ids, explore):
        return sum("new" in ids(recommender, [item_id], 1, explore=explore) for item_id in item_ids)

    assert reached(by_likeness[:10], 1) >= 8 > reached(by_likeness[:10], 0)
    assert reached(by_likeness[-10:], 1) == 0


def test_a_share_of_less_than_one_place_is_met_on_average(recommender):
    lists = [ids(recommender, k=5, explore=0.1, at_ms=NOW_MS + day * DAY_MS) for day in range(200)]
    assert 80 < sum(listed[-1] != "5" for listed in lists) < 120


def test_a_page_runs_the_network_once(recommender):
    history = as_history(["1", "2"])
    (page,) = recommender.recommend_pages(
        [[Query(history, kind=kind) for kind in ("recent", "for_you", "discover")]]
    )
    assert [row.ran_network for row in page] == [False, True, False]


def test_a_cursor_of_any_length_reads_back():
    for length in range(1, 600):
        assert items_before(cursor_after(["x" * length])) == ["x" * length]


def test_a_cursor_is_bounded_and_any_damage_is_noticed():
    item_ids = ["007", "商品 é", *map(str, range(300))]
    for listed in (item_ids[:2], item_ids):
        cursor = cursor_after(listed)
        assert items_before(cursor) == listed
        for damaged in (
            cursor[:-4],
            cursor[:12] + "AAAA" + cursor[16:],
            cursor + "AAAA",
            cursor[2:],
            "1.é",
            "",
        ):
            with pytest.raises(InputError, match="not a cursor"):
                items_before(damaged)
    assert cursor_after(["1"] * MAX_PAGED_ITEMS) is None
    assert cursor_after(["x" * 256] * 1100) is None


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "for-you"}, "The kinds are for_you"),
        ({"kind": "similar"}, "needs 'items'"),
        ({"kind": "together", "items": ["1"]}, "Train a new version"),
        ({"items": "12"}, "square brackets"),
        ({"filter": "'Toys' in category"}, "nearest name is 'categories'"),
        ({"max_per": {"category": 2}}, "nearest name is 'categories'"),
        ({"max_per": {"item_id": 1}}, "a field of the item itself"),
        ({"max_per": {"categories": 0}}, "from 1 up"),
        ({"fields": ["price"]}, "No item has"),
        ({"boosts": [{"where": "true", "by": 0}]}, "use a filter"),
        ({"boosts": [{"when": "true", "by": 2}]}, "A boost has"),
        ({"boosts": [{"where": "prise > 1", "by": 2, "from": "2999-01-01"}]}, "No item has"),
        ({"pins": [{"item_id": "1", "position": 0}]}, "position"),
        ({"pins": [{"item_id": "1", "position": 1, "from": "2027-01-02", "until": "2027-01-01"}]}, "before"),
        ({"filter": {"price": 5}}, "is text"),
        ({"explore": 1.5}, "from 0 to 1"),
        ({"at": "soon"}, "not a timestamp"),
    ],
)
def test_a_bad_field_names_its_cause(recommender, fields, message):
    with pytest.raises(InputError, match=message):
        recommender.recommend(["1"], **fields)
