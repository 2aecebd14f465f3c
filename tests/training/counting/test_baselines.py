"""The baselines, and the sparse popular_order that they share."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array

from dht4rec.training.counting import baselines, matrices, neighbours
from dht4rec.training.counting.baselines import run_baselines
from dht4rec.training.counting.popularity import PopularOrder
from dht4rec.training.metrics import Targets
from tests.support.toy_logs import START, frame_of, walks
from tests.support.toy_splits import DAY, baskets, ids_of, spelled, split_of


def run(split, exclude_seen=True, k=10, **options):
    return run_baselines(split, split.test, k=k, exclude_seen=exclude_seen, **options)


def ndcg(split, exclude_seen):
    targets = Targets.of(split.sequences, split.test)
    return {name: targets.mean_ndcg(each.lists) for name, each in run(split, exclude_seen).items()}


@pytest.fixture(scope="module")
def shop():
    return split_of(baskets())


def test_ranking_equals_a_plain_sort_by_score_then_popularity():
    random = np.random.default_rng(0)
    scores = (random.integers(3, size=(40, 200)) * (random.random((40, 200)) < 0.03)).astype(np.float32)
    # Bans run from none to nearly all, so that some lists reach deep and some stay short.
    banned = random.random((40, 200)) < np.linspace(0, 0.99, 40)[:, None]
    popularity = random.integers(5, size=200).astype(np.float32)
    popular_order = PopularOrder(popularity)
    found = popular_order.fill(popular_order.best(csr_array(scores * ~banned), 5)[0], csr_array(banned))
    for row, listed in enumerate(found.tolist()):
        allowed = [
            item for item in range(200) if not banned[row, item] and scores[row, item] + popularity[item]
        ]
        allowed.sort(key=lambda item: (-scores[row, item], -popularity[item]))
        assert listed == (allowed + [-1] * 5)[:5]


def test_counts_stay_inside_one_users_history():
    sequences = split_of(spelled("abca", "cb"), "last").sequences
    every, popular_order = np.arange(3), PopularOrder(np.ones(3, dtype=np.float32))
    nearby = neighbours.nearby_neighbours(sequences, every, {1: 1, -2: 0.25}, popular_order)
    assert nearby.toarray() == pytest.approx(np.array([[0, 1.25, 0], [0, 0, 1], [1.25, 1, 0]]))
    shared = neighbours.shared_users(sequences, every, popular_order)
    assert shared.toarray() == pytest.approx(np.array([[1, 1, 1], [1, 2, 2], [1, 2, 2]]))


def test_a_log_too_large_to_pair_up_is_counted_on_its_newest_steps(monkeypatch):
    monkeypatch.setattr(neighbours, "_MAX_PAIRS", 100)
    sequences = split_of(spelled("abcdefghijklmnopqrst"), "last").sequences
    shared = neighbours.shared_users(sequences, np.arange(20), PopularOrder(np.ones(20, dtype=np.float32)))
    assert shared.nnz <= 100
    assert shared[19, 18] == pytest.approx(1)


def test_tuning_gets_only_the_time_that_counting_leaves(shop, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)

    def slow_count(*arguments):
        clock.monotonic = lambda: 10
        return neighbours.nearby_neighbours(*arguments)

    monkeypatch.setattr(baselines, "time", clock)
    monkeypatch.setattr(baselines, "nearby_neighbours", slow_count)
    assert not any(each.validation_ndcg for each in run(shop, False, deadline=5).values())
    assert all(each.validation_ndcg for each in run(shop, False, deadline=20).values())


def test_the_sequential_baselines_find_a_ring_that_popularity_cannot():
    scores = ndcg(split_of(walks(), "last"), True)
    assert scores["markov"] == 1
    assert min(scores["co_occurrence"], scores["item_knn"]) > 0.8
    assert scores["buy_again"] == scores["popular"] < 0.4


def test_buy_again_lists_the_users_own_items_and_then_popular_ones():
    split = split_of(spelled("abbbaczq", "ppppq", "ppppq"), "last")
    assert ids_of(split, run(split, False, k=5)["buy_again"].lists)[0] == list("bazcp")


def test_buy_again_is_strong_where_users_repeat_themselves(shop):
    scores = ndcg(shop, False)
    assert scores["buy_again"] > 0.6 > 4 * scores["popular"]


def test_frequency_recency_tells_yesterday_from_last_year_where_buy_again_sees_only_visits():
    # Half of the users return to the item of a minute ago, and half to the one that they had most often.
    plans = [("aaaabbb", [0, 1, 2, 3, 300, 300.001, 300.002]), ("aaaabba", [0, 1, 2, 3, 4, 5, 30])]
    rows = [
        (f"u{user}-{plan}", f"{item}{user}", int(START + day * DAY))
        for user in range(20)
        for plan, days in plans
        for item, day in zip(plan, days, strict=True)
    ]
    split = split_of(frame_of(rows), "last")
    found = run_baselines(replace(split, validation=split.test), split.test, k=1, exclude_seen=False)
    assert found["frequency_recency"].validation_ndcg == 1 > found["buy_again"].validation_ndcg


def test_no_baseline_lists_a_seen_or_unavailable_item_and_the_lists_stay_full(shop):
    available = np.arange(len(shop.sequences.item_ids)) % 3 > 0
    for baseline in run(shop, available=available).values():
        for listed, user, start in zip(baseline.lists, shop.test.users, shop.test.starts, strict=True):
            seen = shop.sequences.items[shop.sequences.offsets[user] : start]
            assert len(set(listed) - set(seen) - {-1}) == 10
            assert available[listed].all()


def test_the_order_inside_test_baskets_does_not_change_popular_or_buy_again(shop):
    sequences = shop.sequences
    is_test = sequences.timestamps_ms >= sequences.timestamps_ms[shop.test.starts].min()
    shuffle = np.random.default_rng(1).random(len(sequences)) * is_test
    items = sequences.items[np.lexsort((shuffle, sequences.visit_starts.cumsum()))]
    before, after = ndcg(shop, False), ndcg(replace(shop, sequences=replace(sequences, items=items)), False)
    assert (after["popular"], after["buy_again"]) == (before["popular"], before["buy_again"])
    assert after["markov"] != before["markov"]


def test_test_targets_change_no_setting_and_no_list():
    split = split_of(walks(), "last")
    items = split.sequences.items.copy()
    items[split.test.starts] = 0
    before, after = run(split), run(replace(split, sequences=replace(split.sequences, items=items)))
    for name, baseline in before.items():
        assert baseline.settings == after[name].settings
        assert (baseline.lists == after[name].lists).all() or name == "trending", (
            "only it counts earlier tests"
        )


def test_working_in_small_blocks_changes_nothing(shop, monkeypatch):
    whole = run(shop, False)
    monkeypatch.setattr(matrices, "_BLOCK_CELLS", 700)
    monkeypatch.setattr(matrices, "_CASES_AT_ONCE", 7)
    for name, baseline in run(shop, False).items():
        assert (baseline.lists == whole[name].lists).all()


def test_a_log_with_no_validation_case_gets_the_default_settings():
    split = split_of(spelled("ab", "ba", "cd"), "last")
    assert not len(split.validation)
    assert ids_of(split, run(split)["co_occurrence"].lists) == [["b", "c"], ["a", "c"], ["a", "b"]]
