import pytest

from dht4rec.model import InputError, Query, Recommender
from dht4rec.model.ranking.kinds.together import TOGETHER, check_together
from dht4rec.model.ranking.ordering import best_first
from dht4rec.model.trained.neighbours import BasketTable
from tests.support.models import link_table, random_model, random_network

# An item's id is its row plus one.
BASKETS = link_table(BasketTable, {49: {59: 0.5, 69: 0.4}, 50: {69: 0.4, 79: 0.1}})


def listed(items, k, **fields):
    recommender = Recommender.in_memory(random_model(parts=[BASKETS]), random_network())
    selector = recommender._selector
    context = recommender._context(Query([], k=k, items=items, **fields), selector.catalogue)
    [scored] = TOGETHER.score([context], [selector.select(context)])
    return [str(row + 1) for row in best_first(*scored, k).rows]


def test_one_item_gives_its_links_and_then_popular_items():
    assert listed(["50"], 4) == ["60", "70", "1", "2"]


def test_a_cart_draws_on_all_of_its_items():
    assert listed(["50", "51", "unknown"], 3) == ["70", "60", "80"]


def test_rules_apply_before_the_cut():
    assert listed(["50"], 2, exclude_items=["60", "1"]) == ["70", "2"]


def test_a_model_without_baskets_says_what_to_do():
    with pytest.raises(InputError, match="Train a new version"):
        check_together(random_model())
