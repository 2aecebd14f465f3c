"""Every rule works with every kind, model and retriever. A kind that is registered is tested here."""

import math
from collections import Counter
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dht4rec.model import Event, Item, Query, Recommender
from dht4rec.model.counts.replayed import ReplayedCounts
from dht4rec.model.events.roles import DEFAULT_ROLES
from dht4rec.model.query import as_history
from dht4rec.model.ranking.kinds.registry import KINDS
from dht4rec.model.retrieval.index import IndexRetriever, build_index
from dht4rec.model.trained.neighbours import BasketTable
from tests.support.models import (
    link_table,
    random_model,
    random_network,
    random_repeats,
    random_second_stage,
    sample_items,
)

DAY_MS = 86_400_000
NOW_MS = 1_800_000_000_000
ITEM_COUNT = 400
ITEMS = [
    replace(item, attributes={"price": row % 40, "brand": f"brand {row % 7}"})
    for row, item in enumerate(sample_items(ITEM_COUNT))
]
NEW_ITEMS = [
    Item(f"new {n}", "Red kettle", ("Kitchen",), attributes={"price": 50, "brand": "novel"}) for n in range(3)
]
DISLIKED, SOLD_OUT = "4", "7"
HISTORY = as_history(
    [Event(str(n * 3 + 1), NOW_MS - (200 - n) * DAY_MS, "purchase" if n % 9 else "view") for n in range(130)]
    + [Event(DISLIKED, NOW_MS - DAY_MS, "dislike")]
)
BASKETS = link_table(BasketTable, {49: {row: 1 / row for row in range(100, 130)}})


@cache
def recommender_of(name, seed=0):
    if name == "0.1.0":
        model = random_model(items=ITEMS, seed=seed, repeats=random_repeats(), exclude_seen=False)
    elif name.startswith("blend"):
        parts = [BASKETS, *random_second_stage(ITEMS)]
        model = random_model(
            items=ITEMS, seed=seed, event_roles=DEFAULT_ROLES, parts=parts, exclude_seen=False
        )
    else:
        model = random_model(items=ITEMS, seed=seed, event_roles=DEFAULT_ROLES, parts=[BASKETS])
    recommender = Recommender.in_memory(model, random_network())
    if name == "blend":
        # These tests compare with sorting every item, which a blend does only if all are candidates.
        for ranker in (recommender._ranker, recommender._popular_ranker):
            ranker._sources = dict.fromkeys(ranker._sources, ITEM_COUNT)
    if name == "index":
        recommender._retriever = IndexRetriever(build_index(model.table, 2), model.table, 150)
    recommender.update_items([Item(SOLD_OUT, available=False), *NEW_ITEMS])
    votes = np.arange(300)
    recommender.counts = ReplayedCounts(votes, votes**2 % 97 + 200, NOW_MS - (votes + 1) * 60_000)
    return recommender


CASES = [
    *(
        (model, kind, "user")
        for model in ("0.1.0", "roles")
        for kind in KINDS
        if (model, kind) != ("0.1.0", "together")
    ),
    ("index", "for_you", "user"),
    ("blend", "for_you", "user"),
    ("blend", "interest", "user"),
    ("blend", "discover", "nobody"),
    ("0.1.0", "discover", "nobody"),
    ("roles", "discover", "nobody"),
    ("roles", "similar", "nobody"),
]


class Case:
    def __init__(self, model, kind, subject):
        self.model, self.kind = model, kind
        self.history = HISTORY if subject == "user" else as_history([])
        anchor = "50" if subject == "user" else "unknown"
        self.fields = {"kind": kind, "items": [anchor], "at_ms": NOW_MS, "fields": ["price", "brand"]}
        self.all = self.ask(1000).items

    def ask(self, k=10, *, seed=0, later=(), **fields):
        history = self.history + as_history(later)
        return recommender_of(self.model, seed).recommend(history, k, **self.fields | fields)

    def ids(self, k=10, **fields):
        return ids_of(self.ask(k, **fields).items)


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request):
    return Case(*request.param)


def ids_of(items):
    return [item.item_id for item in items]


def assert_scores(items, expected):
    assert [item.score for item in items] == pytest.approx([item.score for item in expected], abs=1e-4)


def lifted(items, lift):
    return sorted(
        (item._replace(score=item.score + lift(item)) for item in items), key=lambda item: -item.score
    )


def capped(items, k, limit):
    counts = Counter()
    return [
        item
        for item in items
        if counts.update(brand := [item.attributes["brand"]]) or counts[brand[0]] <= limit
    ][:k]


def test_a_list_is_the_start_of_the_whole_order(case):
    assert len(case.all) > 100
    assert SOLD_OUT not in ids_of(case.all)
    assert case.fields["items"][0] not in ids_of(case.all)
    assert_scores(case.ask().items, case.all[:10])
    assert all(math.isfinite(item.score) for item in case.all)


def test_a_narrow_filter_still_fills_the_list(case):
    expected = [item for item in case.all if item.attributes["price"] < 3][:6]
    assert len(expected) == 6
    assert_scores(case.ask(6, filter="price < $most", params={"most": 3}).items, expected)


def test_a_boost_lifts_the_very_last_item(case):
    last = case.all[-1]
    (first,) = case.ask(1, boosts=[{"where": f"item_id = '{last.item_id}'", "by": 1e30}], explain=True).items
    assert first.item_id == last.item_id
    assert first.score == pytest.approx(last.score + math.log(1e30), abs=1e-3)


@pytest.mark.parametrize(("brand", "cheap"), [(2, 1), (1e-6, 3), (40, 40), (1, 1e-9)])
def test_boosts_and_a_cap_give_what_sorting_every_item_gives(case, brand, cheap):
    boosts = [{"where": "brand = 'brand 2'", "by": brand}, {"where": "price < 36", "by": cheap}]
    expected = lifted(
        case.all,
        lambda item: (
            math.log(brand) * (item.attributes["brand"] == "brand 2")
            + math.log(cheap) * (item.attributes["price"] < 36)
        ),
    )
    assert_scores(case.ask(boosts=boosts).items, expected[:10])
    assert_scores(case.ask(boosts=boosts, max_per={"brand": 2}).items, capped(expected, 10, 2))


def test_a_cap_is_short_only_when_nothing_more_fits(case):
    answer = case.ask(max_per={"brand": 1}, boosts=[{"where": "brand = 'brand 1'", "by": 1e9}])
    assert sorted(item.attributes["brand"] for item in answer.items) == sorted(
        {item.attributes["brand"] for item in case.all}
    )
    assert answer.next_cursor
    counts = Counter(
        name for item in case.ask(8, max_per={"categories": 2}).items for name in item.categories
    )
    assert (max(counts.values()), counts.total() >= 8) == (2, True)


def test_pins_take_their_places_and_yield_to_stock_and_filters(case):
    low, dear = (
        next(item.item_id for item in case.all[::-1] if test(item.attributes["price"]))
        for test in ((30).__gt__, (30).__lt__)
    )
    pins = [
        {"item_id": item_id, "position": n} for n, item_id in enumerate([SOLD_OUT, dear, low, "unknown"], 1)
    ]
    plain = case.ask(9, filter="price < 30").items
    pinned = case.ask(filter="price < 30", pins=pins, explain=True).items
    assert (pinned[2].item_id, pinned[2].reason.kind) == (low, "rule")
    assert_scores(pinned[:2] + pinned[3:], plain)


def test_a_disliked_item_does_not_return_even_when_pinned(case):
    if case.model != "0.1.0" and case.history:
        assert DISLIKED not in case.ids(1000, pins=[{"item_id": DISLIKED, "position": 1}], exclude_seen=False)
    else:
        assert DISLIKED in case.ids(
            pins=[{"item_id": DISLIKED, "position": 1}], exclude_seen=False, kind="for_you"
        )


def test_items_that_were_passed_over_sink(case):
    first = case.ask().items
    served = [(NOW_MS, ids_of(first))]
    assert not set(case.ids(rotate=1, lately_served=served)) & set(ids_of(first))
    expected = lifted(case.all, lambda item: math.log(0.5) * (item.item_id in ids_of(first)))
    assert_scores(case.ask(rotate=0.5, lately_served=served).items, expected[:10])


def test_explored_places_go_to_new_or_rare_items_under_the_other_rules(case):
    items = case.ask(explore=0.2, explain=True, filter="price > 5", max_per={"brand": 2}).items
    assert len(set(ids_of(items))) == 10
    assert all(item.attributes["price"] > 5 for item in items)
    assert max(Counter(item.attributes["brand"] for item in items).values()) <= 2
    for item in (items[4], items[9]):
        assert item.reason.kind == "new"
        assert item.item_id.startswith("new") or int(item.item_id) > ITEM_COUNT / 2


def test_impressions_change_no_explored_list(case):
    if case.model != "0.1.0":
        shown = case.ids(explore=0.5)
        impressions = [Event(item_id, NOW_MS, "impression") for item_id in shown]
        assert case.ids(explore=0.5, later=impressions, user_id="ann") == shown


@pytest.mark.parametrize(
    ("model", "kind", "is_listed"),
    [
        *(
            ("blend with its own sources", kind, True)
            for kind in ("for_you", "trending", "recent", "buy_again")
        ),
        ("blend with its own sources", "similar", False),
        ("0.1.0", "recent", True),
        ("0.1.0", "for_you", False),
    ],
)
def test_a_candidate_known_by_its_id_alone_is_ranked_if_the_kind_can_score_it(model, kind, is_listed):
    recommender = recommender_of.__wrapped__(model)
    recommender.note_items(["only an id"])
    history = ["1", "only an id"]
    answer = recommender.recommend(
        history, kind=kind, items=["50"], candidates=["1", "only an id", "unknown"]
    )
    assert set(ids_of(answer.items)) == ({"1", "only an id"} if is_listed else {"1"})
    assert "unknown" in answer.ignored_items


RULES = {
    "pins": [
        {"item_id": "10", "position": 2},
        {"item_id": "13", "position": 12},
        {"item_id": "43", "position": 999},
    ],
    "boosts": [{"where": "brand = 'brand 3'", "by": 5}],
    "max_per": {"brand": 2},
    "explore": 0.3,
}


@settings(max_examples=4, deadline=None, derandomize=True)
@given(rules=st.sets(st.sampled_from(sorted(RULES))), random=st.randoms(use_true_random=True))
def test_paging_reaches_every_item_once_whatever_comes_between(case, rules, random):
    fields = {
        "filter": "price in [2, 9, 12, 15, 21, 50]",
        "exclude_seen": False,
        **{name: RULES[name] for name in rules},
    }
    # Events on the item that is in no list change the order, and not what is allowed.
    later = partial(Event, SOLD_OUT, NOW_MS - 1)
    seen, cursor = [], None
    while cursor or not seen:
        events = [later()] * random.randrange(2) if case.history and case.kind != "interest" else ()
        page = case.ask(
            random.randint(1, 25), seed=random.randrange(2), later=events, cursor=cursor, **fields
        )
        assert page.items
        seen, cursor = seen + ids_of(page.items), page.next_cursor
    assert sorted(seen) == sorted(case.ids(1000, **fields | {"max_per": None}))


def test_the_rows_of_a_page_share_no_item(case):
    rows = [Query(case.history, k=5, **case.fields) for _ in range(3)]
    (page,) = recommender_of(case.model).recommend_pages([rows])
    items = [item for row in page for item in row.items]
    assert len(set(ids_of(items))) == 15
    assert_scores(items, case.all[:15])


@pytest.mark.parametrize("subject", ["user", "nobody"])
def test_rules_reach_past_the_candidates_of_a_blend(subject):
    case = Case("blend with its own sources", "for_you", subject)
    plain = case.ask().items
    for item in case.all[:40] + case.all[-1:]:
        by = math.exp(plain[0].score - item.score + 0.01)
        assert case.ids(boosts=[{"where": f"item_id = '{item.item_id}'", "by": by}])[0] == item.item_id
    assert all(
        item.attributes["price"] > 20 for item in case.ask(boosts=[{"where": "price > 20", "by": 1e20}]).items
    )
    assert len(case.ids(filter="price = 39")) == len(case.ids(max_per={"brand": 2})) == 10
    seen, cursor = [], None
    while cursor or not seen:
        page = case.ask(30, cursor=cursor)
        seen, cursor = seen + ids_of(page.items), page.next_cursor
    assert sorted(seen) == sorted(ids_of(case.all))
