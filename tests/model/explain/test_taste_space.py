import numpy as np
import pytest

from dht4rec.model import Item
from dht4rec.model.catalogue.item_table import build_item_table
from dht4rec.model.explain.taste_space import TasteSpace

ITEMS, WIDTH = 600, 32


def directions_of(vectors, category_of=None):
    """The first row is the most popular item."""
    items = [Item(str(row), categories=category_of and (category_of(row),)) for row in range(len(vectors))]
    table = build_item_table(items, vectors, np.zeros(len(items)), -np.arange(len(items)))
    return TasteSpace.of(table).directions(table.vectors)


def mean_likeness(directions):
    return np.linalg.norm(directions.mean(axis=0)) ** 2


def test_hits_are_not_alike_for_being_hits():
    vectors = np.random.default_rng(0).normal(size=(ITEMS, WIDTH))
    vectors[:, 0] = -6 * np.log((np.arange(ITEMS) + 60) / 230)
    assert mean_likeness(directions_of(vectors)[:60]) < 0.03


def test_two_departments_stay_far_apart_though_one_direction_is_all_that_parts_them():
    vectors = np.random.default_rng(0).normal(size=(ITEMS, WIDTH))
    vectors[:, 0] = np.resize([4, -4], ITEMS)
    assert mean_likeness(directions_of(vectors)[::2]) > 0.15


def test_a_category_makes_items_more_alike_than_a_brand_does():
    random, rows = np.random.default_rng(0), np.arange(ITEMS)
    departments, brands = random.normal(size=(2, 12, WIDTH))
    vectors = departments[rows % 12] + brands[rows // 12 % 5] + random.normal(size=(ITEMS, WIDTH))
    directions = directions_of(vectors, lambda row: str(row % 12))
    assert mean_likeness(directions[rows % 12 == 0]) > 0.35
    assert mean_likeness(directions[rows // 12 % 5 == 0]) < 0.1


def test_two_broad_categories_leave_room_for_interests_inside_them():
    vectors = np.random.default_rng(0).normal(size=(ITEMS, WIDTH))
    vectors[:, 0] = np.resize([1, -1], ITEMS)
    assert mean_likeness(directions_of(vectors, lambda row: str(row % 2))[::2]) < 0.1


@pytest.mark.parametrize("vectors", [np.ones((1, 8)), np.ones((5, 8)), np.zeros((3, 8)), np.eye(2, 8)])
def test_a_catalogue_with_next_to_no_variety_has_a_space(vectors):
    assert np.isfinite(directions_of(vectors)).all()
