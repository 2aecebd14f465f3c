"""Small exported models with random weights, for tests that need a model folder but no accuracy."""

from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pytest

from dht4rec.model.artifacts import versions
from dht4rec.model.catalogue.attributes import AttributeTable
from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.content import ContentTables, content_tokens
from dht4rec.model.catalogue.item import Item
from dht4rec.model.catalogue.item_table import build_item_table
from dht4rec.model.network.config import ModelConfig
from dht4rec.model.ranking.signals.registry import SIGNAL_GROUPS
from dht4rec.model.trained.blend import Blend, Scorer
from dht4rec.model.trained.item_statistics import STATISTICS, ItemStatistics
from dht4rec.model.trained.model import TrainedModel
from dht4rec.model.trained.neighbours import RELATIONS, NeighbourTable
from dht4rec.model.trained.repeat_term import FEATURES, RepeatTerm
from dht4rec.model.trained.user_vectors import UserVectors

SMALL_CONFIG = ModelConfig(window=12, width=16, heads=2, scales=3)
CATEGORIES = ("Garden", "Kitchen", "Music", "Sport", "Toys")
_COLOURS = ("Red", "Green", "Blue", "Yellow", "Black", "White", "Silver")
_THINGS = ("spade", "kettle", "guitar", "racket", "puzzle")


def sample_items(n=100):
    """Ids "1" to n: "Red spade 1" in Garden, "Green kettle 2" in Kitchen, and so on. Each tenth is on Sale."""
    return [
        Item(
            str(row + 1),
            f"{_COLOURS[row % 7]} {_THINGS[row % 5]} {row + 1}",
            (CATEGORIES[row % 5], "Sale") if row % 10 == 9 else (CATEGORIES[row % 5],),
        )
        for row in range(n)
    ]


def random_model(
    *, parts=(), seed=0, items=None, config=SMALL_CONFIG, repeats=None, user_vectors=None, **overrides
):
    """The first item is the most popular, and so on down. The content tables know the items' words."""
    items = sample_items() if items is None else items
    random = np.random.default_rng(seed)
    tokens = sorted({token for item in items for token in content_tokens(item.title, item.categories)})

    def vectors(count):
        return random.normal(0, config.width**-0.5, (count, config.width)).astype(np.float32)

    drawn = {
        "vectors": vectors(len(items)),
        "biases": random.normal(0, 0.1, len(items)).astype(np.float32),
        "popularity": np.arange(len(items), 0, -1, dtype=np.float32),
    }
    table = build_item_table(items, **{name: overrides.pop(name, array) for name, array in drawn.items()})
    content = overrides.pop("content", ContentTables(tokens, vectors(len(tokens)), -0.1) if tokens else None)
    users = user_vectors and UserVectors.of(user_vectors)
    attributes = AttributeTable.of(items) if any(item.attributes for item in items) else None
    return TrainedModel(
        config, table, list(filter(None, (attributes, content, repeats, users, *parts))), **overrides
    )


def random_repeats():
    random = np.random.default_rng(1)
    shapes = {"hidden": (FEATURES, 4), "hidden_bias": (4,), "output": (4,), "output_bias": ()}
    return RepeatTerm({name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()})


def link_table(table_type, links, item_count=100):
    """`links` maps a row to its neighbours' rows, and those to their strengths."""
    entries = [entry for row in sorted(links) for entry in links[row].items()]
    strengths = np.array([np.atleast_1d(strengths) for _, strengths in entries], np.float32)
    return table_type(
        np.cumsum([1, *(len(links.get(row, ())) for row in range(item_count))]),
        np.array([0, *(row for row, _ in entries)], np.int32),
        np.concatenate([0 * strengths[:1], strengths]),
    )


def random_second_stage(items=None, seed=0):
    """The parts of a blended model, for `random_model(parts=...)`. The blend reads every signal."""
    from dht4rec.training.counting.item_terms import count_terms
    from dht4rec.training.counting.item_tokens import ItemTokens

    items = sample_items() if items is None else items
    random, count = np.random.default_rng(seed), len(items)
    links = {
        row: {other: random.random(len(RELATIONS)) for other in random.choice(count, 8, replace=False)}
        for row in range(count)
    }
    table_NS = np.zeros((count + 1, len(STATISTICS)), np.float32)
    table_NS[:-1, :-1], table_NS[-1, -1] = np.linspace(2, 0.1, count)[:, None], 1
    shares, first_ms = table_NS[:, 0] / table_NS[:, 0].sum(), np.append(np.full(count, 1e12), np.inf)

    def scorer(*left_out):
        names = tuple(chain(*(group.names for name, group in SIGNAL_GROUPS.items() if name not in left_out)))
        shapes = (len(names), (3, len(names)), 3, 3)
        linear, *layer = (random.normal(0, 0.1, shape) for shape in shapes)
        return Scorer(names, np.where(np.array(names) == "network", 1, np.abs(linear)), *layer)

    first_visit = Scorer.linear({"live_hours": 0.5, "live_days": 0.5})
    return [
        link_table(NeighbourTable, links, count),
        ItemStatistics(table_NS, shares, first_ms, traffic=200.0, visit_events=3, visit_gap_ms=86_400_000),
        count_terms(ItemTokens(items)),
        Blend({"live": scorer(), "quiet": scorer("live"), "first_visit": first_visit}),
    ]


def random_network(config=SMALL_CONFIG):
    """The same network for the same config. No weight keeps a start value, like zero, that hides faults."""
    import torch

    from dht4rec.model.network.dht4rec import Network

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        network = Network(config).eval()
        for weight in network.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return network


@cache
def _network_files(config):
    """Tracing takes a second, so each config's network is exported and checked once, apart from any test's model."""
    from dht4rec.training.export.version import write_checked_network

    network = random_network(config).requires_grad_(False)
    with TemporaryDirectory() as folder:
        write_checked_network(Path(folder), network, Catalogue(random_model(config=config).table, None))
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def write_model(models, *, promote=True, record=None, **settings):
    """Write a version of `random_model(**settings)` and return its folder. The seed sets the item vectors."""
    from dht4rec.training.export import version as export

    model = random_model(**settings)
    files = _network_files(model.config)

    def copy_checked_network(folder, network, catalogue):
        for name, content in files.items():
            (folder / name).write_bytes(content)

    with mock.patch.object(export, "write_checked_network", copy_checked_network):
        folder = export.write_version(models, model, random_network(model.config), record=record or {})
    if promote:
        versions.promote(models, folder.name)
    return folder


@pytest.fixture(scope="session")
def models_folder(tmp_path_factory):
    """A MODELS folder with one current version of `random_model()`. Tests share it, so leave it as it is."""
    models = tmp_path_factory.mktemp("models")
    write_model(models)
    return models
