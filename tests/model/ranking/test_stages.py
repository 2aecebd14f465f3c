"""What every rule, source, signal and ranker must do. One that is registered is tested here."""

import numpy as np
import pytest

from dht4rec.model import Event, Item, Query, Recommender
from dht4rec.model.counts.replayed import ReplayedCounts
from dht4rec.model.cursor import cursor_after
from dht4rec.model.events.roles import DEFAULT_ROLES
from dht4rec.model.ranking.rankers import POPULAR_RANKER, popular_ranker_for, ranker_for
from dht4rec.model.ranking.rules.registry import EXCLUSION_RULES, MASK_RULES
from dht4rec.model.ranking.signals.registry import SIGNAL_GROUPS, SIGNALS
from dht4rec.model.ranking.sources.registry import SOURCES
from tests.support.models import random_model, random_network, random_repeats, random_second_stage

HISTORY = ["3", "7", "new 1", "3", "10", Event("15", type="purchase"), "42", Event("20", type="dislike")]
RULE_EXAMPLES = {
    # A query that uses the rule, and items that it must leave out.
    "availability": ({}, {"7", "new 2"}),
    "categories": ({"categories": ["Toys"], "exclude_categories": ["Sale"]}, {"3", "10", "new 0"}),
    "seen": ({"exclude_seen": True}, {"3", "7", "new 1", "10", "15", "42"}),
    "disliked": ({}, {"20"}),
    "filter": ({"filter": "item_id not in $ids", "params": {"ids": ["1", "new 0"]}}, {"1", "new 0"}),
    "items": ({"items": ["1", "new 0", "unknown"]}, {"1", "new 0"}),
    "cursor": ({"cursor": cursor_after(["1", "new 0", "unknown"])}, {"1", "new 0"}),
    "exclude_types": ({"exclude_types": ["purchase"]}, {"15"}),
    "exclude_items": ({"exclude_items": ["1", "42", "new 0", "unknown"]}, {"1", "42", "new 0"}),
}
NOW_MS = 1_800_000_000_000
*TABLES, BLEND = random_second_stage()
MODEL = random_model(repeats=random_repeats(), parts=TABLES, exclude_seen=False, event_roles=DEFAULT_ROLES)
RANKERS = {
    "popular": POPULAR_RANKER,
    "repeats": ranker_for(MODEL),
    "plain": ranker_for(random_model()),
    "blend": ranker_for(random_model(parts=[BLEND])),
    "first visit": popular_ranker_for(random_model(parts=[BLEND])),
}


@pytest.fixture(scope="module")
def recommender():
    recommender = Recommender.in_memory(MODEL, random_network())
    added = [Item(f"new {n}", "Red kettle", ("Toys" if n else "Music",), n != 2) for n in range(4)]
    recommender.update_items([Item("7", available=False), *added])
    recommender.note_items(["only an id"])
    votes = np.arange(200)
    recommender.counts = ReplayedCounts(votes, votes % 45 + 60, NOW_MS - (votes + 1) * 60_000)
    return recommender


@pytest.fixture(scope="module")
def batch(recommender):
    """The contexts and selections of one request for each rule, as a ranker gets them."""
    queries = [
        Query(HISTORY[n % 2 :], k=5, at_ms=NOW_MS, **fields)
        for n, (fields, _) in enumerate(RULE_EXAMPLES.values())
    ]
    selector = recommender._selector
    contexts = [recommender._context(query, selector.catalogue) for query in queries]
    for context, vector in zip(contexts, MODEL.table.vectors, strict=False):
        context.interest_W = vector
    return contexts, list(map(selector.select, contexts))


def assert_distinct_and_allowed(rows, selection):
    assert len(set(rows.tolist())) == len(rows)
    assert selection.allowed(rows).tolist() == rows.tolist()


@pytest.mark.parametrize("name", [*MASK_RULES, *EXCLUSION_RULES])
def test_a_rule_leaves_items_out_before_the_cut_and_changes_no_score(recommender, name):
    fields, left_out = RULE_EXAMPLES[name]
    plain = recommender.recommend(HISTORY, 200).items
    ruled = recommender.recommend(HISTORY, 200, **fields).items
    assert not left_out & {item.item_id for item in ruled}
    assert set(ruled) <= set(plain)
    assert recommender.recommend(HISTORY, 5, **fields).items == ruled[:5]
    assert recommender.recommend(HISTORY, 200, candidates=left_out, **fields).items == []


@pytest.mark.parametrize("name", SOURCES)
def test_a_source_proposes_allowed_rows_and_the_same_alone_as_in_a_batch(batch, name):
    proposed = SOURCES[name].propose(*batch)
    assert any(map(len, proposed))
    for context, selection, rows in zip(*batch, proposed, strict=True):
        assert_distinct_and_allowed(rows, selection)
        assert set(SOURCES[name].propose([context], [selection])[0]) == set(rows)


@pytest.mark.parametrize("name", SIGNALS)
def test_a_signal_gives_each_row_a_number_that_does_not_depend_on_the_others(recommender, batch, name):
    rows = np.arange(recommender.item_count)
    for context in batch[0]:
        numbers = SIGNALS[name](context, rows)
        assert (numbers.shape, numbers.dtype, np.isfinite(numbers).all()) == (rows.shape, np.float32, True)
        for some in (rows[:0], rows[2:3], rows[::-3]):
            assert SIGNALS[name](context, some) == pytest.approx(numbers[some], abs=1e-6)


@pytest.mark.parametrize("name", SIGNAL_GROUPS)
def test_a_group_gives_each_row_numbers_that_do_not_depend_on_the_others(recommender, batch, name):
    group, rows = SIGNAL_GROUPS[name], np.arange(len(recommender.catalogue.available))
    for context in (*batch[0], batch[0][0].without_counts()):
        numbers = group.read(context, rows)
        assert (numbers.shape, np.isfinite(numbers).all()) == ((len(group.names), len(rows)), True)
        for some in (rows[:0], rows[2:3], rows[::-3]):
            np.testing.assert_allclose(group.read(context, some), numbers[:, some], atol=1e-6)


@pytest.mark.parametrize("name", RANKERS)
def test_a_ranker_scores_enough_allowed_rows(batch, name):
    for selection, scored in zip(batch[1], RANKERS[name].score(*batch), strict=True):
        assert_distinct_and_allowed(scored.rows, selection)
        assert len(scored.scores) == len(scored.rows) >= selection.k


@pytest.mark.parametrize("name", RANKERS)
def test_a_ranker_scores_given_rows_alike_and_says_what_each_group_added(batch, name):
    ranker = RANKERS[name]
    for context, scored in zip(batch[0], ranker.score(*batch), strict=True):
        assert ranker.score_rows(context, scored.rows[:3]).tolist() == scored.scores[:3].tolist()
        added = ranker.contributions(context, scored.rows)
        assert {amounts.shape for amounts in added.values()} == {scored.rows.shape}
