"""The second stage over a network that has learned nothing, so that all that works is the blend's doing."""

import itertools

import numpy as np
import torch

from dht4rec.model import Event, Item, Recommender
from dht4rec.model.network.config import ModelConfig
from dht4rec.training.blend.stage import fit_second_stage
from dht4rec.training.config.recipe import Recipe
from dht4rec.training.counting.popularity import recent_popularity
from dht4rec.training.evaluation.evaluate import model_lists
from dht4rec.training.fit.learner import Learner
from dht4rec.training.fit.servable import servable_model
from dht4rec.training.metrics import Targets
from dht4rec.training.progress import Reporter
from tests.support.toy_logs import START, TINY, frame_of
from tests.support.toy_splits import DAY, split_of


def blended(split, exclude_seen):
    torch.manual_seed(0)
    training, recipe = split.training_alone, Recipe(ModelConfig(**TINY["model"]), exclude_seen)
    learner = Learner(training, list(map(Item, training.item_ids)), recipe, torch.device("cpu"))
    learner.start_from_counts(np.random.default_rng(0))
    model, network = servable_model(learner, recent_popularity(training, None), None)
    stage = fit_second_stage(model, network, split, Reporter(quiet=True))
    return stage, Recommender.in_memory(stage.added_to(model), network)


def test_a_staple_is_remembered_from_far_outside_the_window_with_or_without_times():
    random, rows = np.random.default_rng(0), []
    for user, day in itertools.product(range(40), range(20)):
        basket = [f"i{user}"] * (random.random() < 0.8) + [
            f"i{item}" for item in random.integers(300, size=3)
        ]
        rows += [(f"u{user}", item, START + DAY * day) for item in basket]
    stage, recommender = blended(split_of(frame_of(rows), "time"), exclude_seen=False)

    others = (f"i{item}" for item in range(200, 300))
    baskets = [[*["i123"] * (day < 8), *itertools.islice(others, 4)] for day in range(10)]
    history = [
        Event(item, 1000 * (START + DAY * day)) for day, basket in enumerate(baskets) for item in basket
    ]
    for asked in (history, [event.item_id for event in history]):
        assert recommender.recommend(asked, 1).items[0].item_id == "i123"
    assert recommender.network_alone().recommend(history, 1).items[0].item_id != "i123"
    assert next(iter(stage.shares)) == "past"


def test_on_a_news_feed_it_names_articles_that_are_newer_than_the_model():
    random = np.random.default_rng(0)
    rows = [
        (
            f"u{random.integers(400)}",
            f"day {hour // 24} story {random.integers(3)}",
            START + 1800 * hour * 2 + read,
        )
        for hour, read in itertools.product(range(24 * 40), range(2))
    ]
    split = split_of(frame_of(rows), "time")
    _, recommender = blended(split, exclude_seen=True)

    def hit_rate(asked):
        lists = model_lists(asked, split, split.test, 3)
        return Targets.of(split.sequences, split.test).score(lists)["hit_rate"].mean()

    assert hit_rate(recommender) > 0.6
    assert hit_rate(recommender.network_alone()) == 0
