"""Recipes that follow from a log's statistics, so that a user has nothing to tune.

The thresholds were chosen on the validation events of the logs in docs/benchmarks/accuracy.md.
"""

import math
from dataclasses import replace

import numpy as np

from dht4rec.model.network.config import ModelConfig
from dht4rec.training.config.options import Preset
from dht4rec.training.config.recipe import SPARSE_FROM_ITEMS, Recipe
from dht4rec.training.dataset.sequences import Sequences
from dht4rec.training.dataset.splits import Split

_REPEATING_FROM_SHARE = 0.05
_THIN_BELOW_EVENTS_PER_ITEM = 30
_LARGE_FROM_EVENTS = 500_000
_BASKETS_FROM_EVENTS_PER_VISIT = 4
_SAMPLED_FROM_ITEMS = 3000

# The events that each preset's epochs may add up to, and the fewest and the most epochs.
_WORK = {"fast": (3_000_000, 1, 12), "accurate": (30_000_000, 3, 40)}
_FEWEST_STEPS = 200


def users_repeat(sequences: Sequences) -> bool:
    return sequences.repeat_share >= _REPEATING_FROM_SHARE


def choose_recipe(preset: Preset, split: Split, exclude_seen: bool) -> Recipe:
    if preset == "paper":
        return _as_in_paper(exclude_seen)
    training = split.training_alone
    events, items = len(training), len(training.item_ids)
    recipe = Recipe(
        ModelConfig(time_gaps=training.has_times, split_at_pauses=training.has_times),
        exclude_seen,
        batch_events=int(np.clip(events // 48, 32, 2048)),
        negatives=512 if items >= _SAMPLED_FROM_ITEMS else 0,
    )
    recipe = _size(recipe, training, accurate=preset == "accurate")
    return _schedule(_aim(recipe, split), events, preset)


def _size(recipe: Recipe, training: Sequences, accurate: bool) -> Recipe:
    events, items, model = len(training), len(training.item_ids), recipe.model
    if events < _THIN_BELOW_EVENTS_PER_ITEM * items:
        # With few events for each item, what there is to learn is which items go together. That takes wide
        # vectors and strong regularisation, and depth only overfits.
        width = 64 if not 1000 <= items < SPARSE_FROM_ITEMS else 256 if accurate else 128
        model = replace(model, width=width, base_layers=0, feed_forward_ratio=1, dropout=0.5)
        scale = math.sqrt(64 / width)
        recipe = replace(recipe, learning_rate=0.004 * scale, init_scale=0.04 * scale, weight_decay=0.5)
        if width == 256:
            recipe = replace(recipe, weight_decay=1.5, negatives=4 * recipe.negatives)
        return replace(recipe, model=model, targets=4, target_decay=0.6)
    if events >= _LARGE_FROM_EVENTS:
        model = replace(model, dropout=0.1)
        if accurate:
            model = replace(model, width=96, base_layers=2, dropout=0.15)
    if accurate and np.median(training.lengths) > model.window:
        model = replace(model, window=80)
    return replace(recipe, model=model)


def _aim(recipe: Recipe, split: Split) -> Recipe:
    """Train for what the split asks for: the next event, the next visit, or a long stretch ahead."""
    if split.name == "paper":
        return replace(recipe, targets=12, target_decay=0.9)
    if split.name == "last":
        return recipe
    if 1 / split.training_alone.visit_starts.mean() >= _BASKETS_FROM_EVENTS_PER_VISIT:
        return replace(recipe, by_visit=True, targets=24, target_decay=0.1, recency=2.0)
    return replace(recipe, by_visit=True, targets=4)


def _schedule(recipe: Recipe, events: int, preset: str) -> Recipe:
    """A small log's epoch is a few steps, so it needs more of them to learn, and to show that it has stopped."""
    work, fewest, most = _WORK[preset]
    epochs_needed = math.ceil(_FEWEST_STEPS * min(recipe.batch_events, events) / events)
    epochs = max(int(np.clip(work // events, fewest, most)), epochs_needed)
    return replace(recipe, epochs=epochs, patience=max(2 if preset == "fast" else 3, epochs_needed // 2))


def _as_in_paper(exclude_seen: bool) -> Recipe:
    model = ModelConfig(
        width=16,
        heads=4,
        base_layers=0,
        feed_forward_ratio=4,
        tree_feed_forward=True,
        dropout=0.1,
        causal=False,
        affinity="learned",
        split_at_pauses=False,
        time_gaps=False,
        forgetting=False,
        user_vectors=True,
    )
    return Recipe(
        model,
        exclude_seen,
        learning_rate=0.001,
        weight_decay=0.001,
        batch_events=256,
        shortest_prefix=8,
        targets=1,
        shuffle_ties=False,
        mask_seen=False,
        item_content=False,
        count_smoothing=0,
        blend=False,
    )
