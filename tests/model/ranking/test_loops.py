"""The compiled loops give what NumPy's do."""

from dataclasses import replace

import numpy as np
import pytest

from dht4rec.model import Item, Query, Recommender
from dht4rec.model.inputs.gaps import GAP_BUCKETS
from dht4rec.model.ranking.loops.compiled import CompiledLoops
from dht4rec.model.ranking.loops.plain import Loops
from dht4rec.model.ranking.positions import scratch_by_row
from dht4rec.model.retrieval.selection import Filter, Selection
from dht4rec.model.trained.neighbours import RELATIONS, NeighbourTable
from tests.support.models import SMALL_CONFIG, link_table, random_model, random_network

ROW_COUNT = 102
"""The last two came after training, one with a vector and one without."""


@pytest.fixture(params=range(0, 40, 3))
def size(request):
    return request.param


@pytest.fixture
def random(size):
    return np.random.default_rng(size)


@pytest.fixture
def context(random):
    links = {
        row: {other: random.random(len(RELATIONS)) for other in random.permutation(100)[: row % 40]}
        for row in range(80)
    }
    model = random_model(parts=[link_table(NeighbourTable, links)])
    recommender = Recommender.in_memory(model, random_network())
    recommender.update_items([Item("new", "Red kettle")])
    recommender.note_items(["newer"])
    context = recommender._context(Query(["1"]), recommender.catalogue)
    context.interest_W = random.normal(0, 30, model.config.width).astype(np.float32)
    scratch_by_row(context)[:] = 2**60
    return context


def both(step, *arguments):
    return [getattr(loops, step)(*arguments) for loops in (CompiledLoops(), Loops())]


@pytest.mark.parametrize("k", [1, 10, 500])
def test_they_sort_alike_even_among_ties(random, size, k):
    rows, scores = random.permutation(1000)[: 6 * size], random.integers(-3, 3, 6 * size).astype(np.float32)
    assert np.array_equal(*both("best_first", rows, scores, k))


def test_they_level_the_networks_scores_alike(context, random, size):
    found, expected = both("levelled_scores", context, random.permutation(ROW_COUNT)[: 3 * size])
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("k", [1, 10, 500])
def test_they_find_the_same_neighbours(context, random, size, k):
    allowed = Filter(context.catalogue, random.random(ROW_COUNT) < 0.8)
    selection = Selection(k, allowed, random.integers(ROW_COUNT, size=size))
    owners = random.integers(ROW_COUNT, size=1 + size)[::-1]
    found, expected = both("best_neighbours", context, owners, selection)
    assert sorted(found) == sorted(expected)


def test_they_sum_the_links_alike(context, random, size):
    owners = random.integers(ROW_COUNT, size=1 + size)[::-1]
    weights = random.integers(3, size=(3, 50)).astype(float)[:, : len(owners)]
    found, expected = both("link_sums", context, owners, weights, random.permutation(ROW_COUNT)[: 3 * size])
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("split_at_pauses", [False, True])
def test_they_merge_alike_even_where_an_item_repeats(random, size, split_at_pauses):
    vectors = random.normal(size=(5, 16)).astype(np.float32)[random.integers(5, size=size)]
    rule = replace(SMALL_CONFIG, split_at_pauses=split_at_pauses)
    assert np.array_equal(*both("block_starts", vectors, random.integers(1, GAP_BUCKETS, size), rule))


@pytest.mark.parametrize(("backend", "loops"), [("compiled", CompiledLoops), ("onnx", Loops)])
def test_they_are_compiled_beside_the_compiled_network_alone(models_folder, backend, loops):
    assert type(Recommender.load(models_folder, backend=backend)._loops) is loops
