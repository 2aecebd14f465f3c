"""What training optimises is what every backend serves."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from dht4rec.data import read_events
from dht4rec.model import Event, Recommender
from dht4rec.training.config.recipe import Recipe
from dht4rec.training.dataset.sequences import prepare_sequences
from dht4rec.training.export.version import write_version
from dht4rec.training.fit.examples import Examples
from dht4rec.training.fit.learner import Learner
from dht4rec.training.fit.servable import servable_model
from tests.support.models import SMALL_CONFIG, sample_items
from tests.support.toy_logs import START, frame_of

ITEMS = {item.item_id: item for item in sample_items(30)}
RECIPE = Recipe(replace(SMALL_CONFIG, user_vectors=True), gap_dropout=0, shuffle_ties=False, blend=False)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Each history fits one window, and has visits of several events."""
    random, rows = np.random.default_rng(0), []
    for user, length in enumerate([2, 5, SMALL_CONFIG.window, SMALL_CONFIG.window]):
        times = START + random.choice([0, 60, 90_000], length).cumsum() + np.arange(length) // (length - 1)
        rows += zip(
            [f"u{user}"] * length, random.permutation([*ITEMS])[:length].tolist(), times.tolist(), strict=True
        )
    sequences = prepare_sequences(read_events(frame_of(rows)))
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(0)
        learner = Learner(
            sequences, [ITEMS[name] for name in sequences.item_ids], RECIPE, torch.device("cpu")
        ).eval()
        for weight in learner.parameters():
            weight += 0.1 * torch.randn_like(weight)
    model, network = servable_model(learner, sequences.item_counts.astype(np.float32), None)
    return learner, write_version(tmp_path_factory.mktemp("models"), model, network, record={})


def served_loss(recommender, sequences, batch, exclude_seen):
    """The mean cross-entropy of the batch's targets, under the scores served after each prefix."""
    losses, names = [], sequences.item_ids
    for row, user in enumerate(batch.users_B.tolist()):
        positions = np.flatnonzero(sequences.users == user)
        events = [Event(names[sequences.items[at]], sequences.timestamps_ms[at]) for at in positions]
        for length, column in enumerate(batch.gaps_BL[row].nonzero()[:, 0].tolist(), start=1):
            answer = recommender.recommend(
                events[:length], len(names), user_id=sequences.user_ids[user], exclude_seen=exclude_seen
            )
            scores = {item.item_id: item.score for item in answer.items}
            targets, weights = (
                batch.targets_BQK[row, column].tolist(),
                batch.weights_BQK[row, column].tolist(),
            )
            total = np.logaddexp.reduce([*scores.values()])
            pairs = zip(targets, weights, strict=True)
            losses.append(sum(weight * (total - scores[names[target]]) for target, weight in pairs if weight))
    return np.mean(losses)


@pytest.mark.parametrize("backend", ["compiled", "onnx", "torchscript"])
def test_the_loss_on_several_targets_is_that_of_the_served_scores(exported, backend):
    learner, folder = exported
    recommender = Recommender.load(folder, backend=backend, device="cpu")
    for settings in ({"targets": 3}, {"targets": 4, "by_visit": True, "exclude_seen": False}):
        recipe = replace(RECIPE, **settings)
        (batch,) = Examples(learner.sequences, recipe).epoch(np.random.default_rng(0))[1]
        assert batch.weights_BQK.count_nonzero(dim=2).max() == recipe.targets
        served = served_loss(recommender, learner.sequences, batch, recipe.exclude_seen)
        assert learner(batch).item() == pytest.approx(served, rel=1e-4)
