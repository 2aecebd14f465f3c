import numpy as np
import pytest

from dht4rec.model import Event, Item, ModelError, Query, Recommender
from dht4rec.model.counts.replayed import ReplayedCounts
from dht4rec.model.events.roles import DEFAULT_ROLES, Role
from dht4rec.model.ranking.blending import SignalReader
from dht4rec.model.ranking.signals.neighbours import strongest_link
from dht4rec.model.trained.blend import Blend, Scorer
from dht4rec.model.trained.neighbours import NeighbourTable
from dht4rec.model.trained.usual_role import UsualRole
from tests.support.models import link_table, random_model, random_network, random_second_stage

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
NOW_MS = 1_800_000_000_000
HISTORY = [Event(str(n), NOW_MS - (9 - n) * DAY_MS) for n in range(1, 9)]
# An item's id is its row plus one.
LINKS = link_table(NeighbourTable, {7: {89: [1, 0, 0, 0]}, 6: {90: [1, 0, 0, 0], 89: [0.1, 0, 0, 0]}})


def recommender_with(weights=None, more_parts=()):
    _, statistics, terms, blend = random_second_stage()
    if weights:
        blend = Blend(blend.scorers | dict.fromkeys(("live", "quiet"), Scorer.linear(weights)))
    model = random_model(
        parts=[LINKS, statistics, terms, blend, *more_parts], exclude_seen=False, event_roles=DEFAULT_ROLES
    )
    return Recommender.in_memory(model, random_network())


def fed(recommender, votes):
    """`votes` maps an item to the number of users who turned to it an hour ago."""
    recommender.note_items(votes)
    rows = recommender.catalogue.rows_of(list(votes)).repeat(list(votes.values()))
    recommender.counts = ReplayedCounts(np.arange(len(rows)), rows, np.full(len(rows), NOW_MS - HOUR_MS))
    return recommender


def listed(recommender, history=HISTORY, k=10, at_ms=NOW_MS, **fields):
    return recommender.recommend_batch([Query(history, k=k, at_ms=at_ms, **fields)])[0].items


def ids(items):
    return [item.item_id for item in items]


def signal(recommender, name, item_ids, history=HISTORY, at_ms=NOW_MS):
    context = recommender._context(Query(history, at_ms=at_ms), recommender.catalogue)
    context.interest_W = np.ones(recommender.config.width, np.float32)
    reader = SignalReader([name])
    return reader(context, recommender.catalogue.rows_of(item_ids))[reader.signals.index(name)].tolist()


def test_an_item_with_only_an_id_and_live_events_is_recommended():
    recommender = fed(recommender_with({"network": 0.1, "live_hours": 1}), {"breaking": 50, "60": 5})
    assert ids(listed(recommender, k=2)) == ids(listed(recommender, [], k=2)) == ["breaking", "60"]


def test_a_history_of_such_items_alone_is_still_a_history():
    recommender = fed(recommender_with({"count": 1}), {"breaking": 50, "older": 30})
    answer = recommender.recommend([Event("older", NOW_MS - 1)], 1, at=NOW_MS)
    assert (answer.source, ids(answer.items), answer.ran_network) == ("model", ["older"], False)


def test_without_live_traffic_neither_the_clock_nor_stale_counts_change_a_list():
    never_fed = listed(recommender_with())
    assert listed(recommender_with(), at_ms=NOW_MS + 2000 * DAY_MS) == never_fed
    assert listed(fed(recommender_with(), {"60": 1})) == never_fed
    busy = fed(recommender_with(), {"60": 500})
    assert listed(busy, at_ms=NOW_MS + 2000 * DAY_MS) == never_fed != listed(busy)
    assert ids(listed(busy, [], k=3, at_ms=NOW_MS + 2000 * DAY_MS)) == ["1", "2", "3"]


def test_live_signals_hold_for_a_site_that_has_grown():
    large, larger = (
        signal(fed(recommender_with(), {"60": size, "61": 9 * size}), "live_days", ["60", "61", "1"])
        for size in (1_000, 10_000)
    )
    assert larger == pytest.approx(large, abs=0.02)


def test_a_trained_item_is_not_new_because_the_counts_only_just_met_it():
    old, new = signal(fed(recommender_with(), {"60": 50, "breaking": 50}), "new_today", ["60", "breaking"])
    assert (old, new) == pytest.approx((0, 0.5 ** (1 / 24)))


def test_past_counts_fade_with_visits_and_with_time():
    history = [Event("1", NOW_MS - 14 * DAY_MS), Event("2", NOW_MS - 1000), Event("3", NOW_MS)]
    recommender, once, half = recommender_with(), np.log1p(8) / 2, np.log1p(4) / 2
    assert signal(recommender, "count_14_days", ["1", "3", "4"], history) == pytest.approx([half, once, 0])
    assert signal(recommender, "visits_since", ["1", "2", "4"], history) == pytest.approx([np.log(2), 0, 0])


def test_a_history_without_times_is_read_at_the_logs_usual_pace():
    visits = np.expm1(signal(recommender_with(), "visits_since", ["1", "4", "5", "7"], list("1234567")))
    assert visits == pytest.approx([2, 1, 0, 0])


def test_a_neighbour_is_proposed_scored_and_traced_to_its_event():
    recommender = recommender_with({"follows_last_few": 1})
    assert ids(listed(recommender, k=2)) == ["90", "91"]
    assert signal(recommender, "follows_last", ["90", "91"]) == pytest.approx([np.log(13), 0])
    context = recommender._context(Query(HISTORY), recommender.catalogue)
    assert strongest_link(context, np.array([89, 90, 3])).tolist() == [7, 6, -1]


def test_a_blend_that_reads_no_links_is_proposed_no_neighbours():
    def candidates(weights):
        recommender = recommender_with(weights)
        context = recommender._context(Query(HISTORY), recommender.catalogue)
        context.interest_W = -100 * recommender.catalogue.vectors_at(np.array([89]))[0]
        return recommender._ranker.score([context], [recommender._selector.select(context)])[0].rows

    assert 89 in candidates({"follows_last": 1})
    assert 89 not in candidates({"network": 1})


def test_roles_count_each_thing_that_was_done_once_however_often_it_was_sent():
    then = NOW_MS - 3 * DAY_MS
    history = [
        Event("1", then, "click"),
        Event("1", then, "purchase"),
        Event("1", then, "purchase"),
        Event("2", then, "purchase"),
        Event("2", then + 1, "return"),
        Event("3", NOW_MS, "add_to_cart"),
    ]
    recommender, once, half = recommender_with(), np.log1p(8) / 2, np.log1p(4) / 2
    found = [
        signal(recommender, f"{name}_3_days", ["1", "2", "3"], history)
        for name in ("views", "intents", "conversions")
    ]
    np.testing.assert_allclose(found, [[half, 0, 0], [0, 0, once], [half, 0, 0]])


@pytest.mark.parametrize("other_type", [None, "click"])
def test_an_event_without_a_type_has_the_logs_usual_role(other_type):
    recommender = recommender_with(more_parts=[UsualRole(Role.CONVERSION)])
    history = [Event("2", NOW_MS, other_type), Event("1", NOW_MS)]
    assert signal(recommender, "conversions_60_days", ["1"], history) == pytest.approx([np.log1p(8) / 2])


def test_closeness_is_a_cosine_and_an_item_without_a_vector_has_none():
    recommender = fed(recommender_with(), {"breaking": 50})
    first, second = recommender.catalogue.vectors_at(np.array([0, 1]))
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    found = signal(recommender, "close_to_last", ["1", "2", "breaking"], ["2", "1"])
    assert found == pytest.approx([3, 3 * cosine, 0], abs=1e-5)
    assert signal(recommender, "closest", ["1", "2"], ["2", "1"]) == pytest.approx([3, 3])


def test_likeness_follows_shared_categories_and_words():
    recommender = recommender_with()
    recommender.update_items([Item("new", "Red spade")])
    twin, cousin, stranger, added = signal(recommender, "like_last", ["36", "6", "2", "new"], ["1"])
    assert twin == pytest.approx(1, abs=1e-6)
    assert twin > cousin > stranger == added == 0


def test_a_score_is_the_same_under_any_filter_and_in_any_batch():
    recommender = fed(recommender_with(), {"60": 50})
    scores = {item.item_id: item.score for item in listed(recommender, k=100)}
    queries = [
        Query(HISTORY, at_ms=NOW_MS, **fields)
        for fields in ({"categories": ["Toys"]}, {"exclude_seen": True})
    ]
    for answer in recommender.recommend_batch(queries):
        assert [item.score for item in answer.items] == [scores[item.item_id] for item in answer.items]


def test_a_linear_blends_contributions_add_up_to_its_score():
    recommender = recommender_with({"count": 1, "follows_last": 2, "popularity": 0.5})
    context, rows = recommender._context(Query(HISTORY), recommender.catalogue), np.array([7, 89])
    added = recommender._ranker.contributions(context, rows)
    assert sum(added.values()) == pytest.approx(recommender._ranker.score_rows(context, rows))
    assert (added["past"] > 0).tolist() == (added["neighbours"] == 0).tolist() == [True, False]


def test_the_network_alone_is_the_model_without_its_blend():
    plain = Recommender.in_memory(random_model(exclude_seen=False), random_network())
    assert listed(recommender_with().network_alone()) == listed(plain)
    assert plain.network_alone() is None


def test_a_signal_from_a_later_release_is_named():
    with pytest.raises(ModelError, match=r"does not know: weather\. Upgrade"):
        recommender_with({"network": 1, "weather": 1})
