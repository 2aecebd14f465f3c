"""One suite that every retriever passes, and how an index comes to be in a version."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from dht4rec.model import Item, Recommender
from dht4rec.model.artifacts.manifest import INDEX, read_manifest
from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import NO_ROWS
from dht4rec.model.ranking.blending import PERSONAL_SOURCES
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.retrieval.gpu import _REPLAYED_K, GpuRetriever
from dht4rec.model.retrieval.index import IndexRetriever, build_index
from dht4rec.model.retrieval.selection import Filter, Selection
from dht4rec.model.runtimes.compiled.retriever import CompiledRetriever
from dht4rec.training.export import index as export_index
from tests.support.models import SMALL_CONFIG, random_model, write_model

COUNT = 6400
ITEMS = [Item(str(row)) for row in range(COUNT)]
ODD_WIDTH = replace(SMALL_CONFIG, width=15, heads=1)


@pytest.fixture(scope="module")
def table():
    return random_model(items=ITEMS, config=ODD_WIDTH).table


@pytest.fixture(scope="module", params=["exact", "compiled", "index of 2", "index of 4", "torch"])
def retriever(request, table):
    if request.param.startswith("index"):
        # Random vectors vary in all directions, which suits the smaller index least.
        numbers_per_code, rescored = {"index of 2": (2, 1024), "index of 4": (4, 3000)}[request.param]
        return IndexRetriever(build_index(table, numbers_per_code), table, rescored)
    if request.param == "torch":
        return GpuRetriever(table, torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    return {"exact": ExactRetriever, "compiled": CompiledRetriever}[request.param](table)


def interests(count):
    return np.random.default_rng(count).normal(size=(count, ODD_WIDTH.width)).astype(np.float32)


def allowing(table, share):
    return Filter(Catalogue(table, None), np.random.default_rng(1).random(COUNT) < share)


def assert_finds_the_best(retriever, table, interests_BW, selections, may_miss=0):
    shortlists = retriever.shortlist(interests_BW, selections)
    for interest, selection, rows in zip(interests_BW, selections, shortlists, strict=True):
        allowed = np.setdiff1d(np.flatnonzero(selection.filter.mask), selection.excluded)
        best = allowed[np.argsort(-(table.vectors @ interest + table.biases)[allowed])[: selection.k]]
        assert len(set(rows)) == len(rows)
        assert len(rows) == len(best)
        assert set(rows) <= set(allowed)
        assert len(set(best) - set(rows)) <= may_miss


@pytest.mark.parametrize("share", [1, 0.9, 0.3, 0.02, 0.001, 0])
@pytest.mark.parametrize("k", [1, 10, 100, COUNT + 1])
def test_it_finds_the_best_k_that_a_filter_allows(retriever, table, share, k):
    assert_finds_the_best(retriever, table, interests(3), [Selection(k, allowing(table, share), NO_ROWS)] * 3)


@pytest.mark.parametrize("excluded_count", [5, 700, COUNT - 4, COUNT])
def test_excluding_the_best_items_still_fills_the_list(retriever, table, excluded_count):
    best_first = np.argsort(-(table.vectors @ interests(1)[0] + table.biases))
    excluded = np.tile(best_first[:excluded_count], 2)
    assert_finds_the_best(retriever, table, interests(1), [Selection(10, allowing(table, 1), excluded)])


def test_a_filter_that_removes_what_the_user_likes_best_still_fills_the_list(retriever, table):
    scores = table.vectors @ interests(1)[0] + table.biases
    disliked = Filter(Catalogue(table, None), scores < np.quantile(scores, 0.8))
    # The best that remain have nearly one score, which is as hard as it gets for an approximate search.
    may_miss = 2 if isinstance(retriever, IndexRetriever) else 0
    assert_finds_the_best(retriever, table, interests(1), [Selection(10, disliked, NO_ROWS)], may_miss)


@pytest.mark.parametrize("count", [2, 7, 40])
def test_queries_in_a_batch_keep_their_own_rules(retriever, table, count):
    filters = [allowing(table, share) for share in (1, 0.5, 0.01)]
    best_first = np.argsort(-(interests(count) @ table.vectors.T + table.biases))
    selections = [
        Selection(1 + query % 12, filters[query % 3], best_first[query, : query % 5])
        for query in range(count)
    ]
    assert_finds_the_best(retriever, table, interests(count), selections)


@pytest.mark.parametrize("finite", [0, 4, 5000])
@pytest.mark.parametrize("distinct", [1, 30, 10**6])
@pytest.mark.parametrize("kind", [ExactRetriever, CompiledRetriever])
def test_the_highest_of_many_scores_are_found_among_ties_and_in_the_last_places(kind, finite, distinct):
    scores = np.full(5000, -np.inf, np.float32)
    scores[len(scores) - finite :] = np.sort(np.random.default_rng(0).integers(distinct, size=finite)) - 29
    for each in (scores, np.random.default_rng(0).permutation(scores)):
        allowed = SimpleNamespace(trained_count=len(each), biases=each)
        retriever = kind(SimpleNamespace(vectors=np.zeros((len(each), 1), np.float32)))
        (positions,) = retriever.shortlist(np.ones((1, 1), np.float32), [Selection(10, allowed, NO_ROWS)])
        assert len(set(positions)) == min(finite, 10)
        assert sorted(each[positions]) == scores[len(scores) - len(positions) :].tolist()


def test_a_blend_asks_a_gpu_for_no_more_than_its_graphs_give():
    assert PERSONAL_SOURCES["network"] <= _REPLAYED_K


@pytest.fixture
def index_from_small_sizes(monkeypatch):
    monkeypatch.setattr(export_index, "INDEX_FROM_ITEMS", COUNT)


def hide_faiss(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    monkeypatch.delitem(sys.modules, "dht4rec.model.retrieval.index")


def test_a_small_catalogue_gets_no_index(models_folder):
    assert isinstance(Recommender.load(models_folder)._retriever, ExactRetriever)


@pytest.mark.usefixtures("index_from_small_sizes")
def test_a_large_catalogue_gets_an_index_and_can_do_without_it(tmp_path, monkeypatch, caplog):
    version = write_model(tmp_path, items=[replace(item, title="Kettle") for item in ITEMS])
    assert read_manifest(version).index.recall >= 0.99
    indexed = Recommender.load(version)
    hide_faiss(monkeypatch)
    scanning = Recommender.load(version)
    assert (type(indexed._retriever), type(scanning._retriever)) == (IndexRetriever, CompiledRetriever)
    assert "[ann]" in caplog.text
    for recommender in (indexed, scanning):
        recommender.update_items([Item("new", "Kettle", ("New",))])
    for history, rules in [(["1", "new"], {}), (["2"], {"k": 50}), (["3"], {"categories": ["New"]})]:
        assert indexed.recommend(history, **rules).items == scanning.recommend(history, **rules).items != []


@pytest.mark.usefixtures("index_from_small_sizes")
def test_the_larger_index_is_built_only_where_the_smaller_loses_too_much(tmp_path, monkeypatch):
    def exported(name, choices):
        monkeypatch.setattr(export_index, "_RESCORED_CHOICES", choices)
        version = write_model(tmp_path / name, items=ITEMS)
        return read_manifest(version).index.rescored, (version / INDEX).stat().st_size

    small, large = exported("small", {4: (1, 3000), 2: (500,)}), exported("large", {4: (1,), 2: (500,)})
    assert (small[0], large[0]) == (3000, 500)
    assert small[1] < 0.6 * large[1]


@pytest.mark.usefixtures("index_from_small_sizes")
def test_an_index_that_loses_too_much_is_left_out(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(export_index, "_RESCORED_CHOICES", {4: (1,), 2: (1,)})
    version = write_model(tmp_path, items=ITEMS)
    assert read_manifest(version).index is None
    assert not (version / INDEX).exists()
    assert "kept only" in caplog.text


@pytest.mark.usefixtures("index_from_small_sizes")
def test_exporting_without_faiss_names_the_extra(tmp_path, monkeypatch, caplog):
    hide_faiss(monkeypatch)
    assert read_manifest(write_model(tmp_path, items=ITEMS)).index is None
    assert "[ann]" in caplog.text
