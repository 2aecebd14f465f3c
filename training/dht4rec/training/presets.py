"""Recipes that follow from a log's statistics, so that a user has nothing to tune."""

import numpy as np

from dht4rec.model.config import ModelConfig
from dht4rec.training.options import Preset
from dht4rec.training.recipe import Recipe
from dht4rec.training.sequences import Sequences
from dht4rec.training.splits import Split

REPEATING_FROM = 0.05


def users_repeat(sequences: Sequences) -> bool:
    return sequences.repeat_share >= REPEATING_FROM


def choose_recipe(preset: Preset, split: Split, exclude_seen: bool) -> Recipe:
    training = split.training_alone
    if preset == "paper":
        model = ModelConfig(
            width=16,
            heads=4,
            base_layers=0,
            feed_forward_ratio=4,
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
            shuffle_ties=False,
            mask_seen=False,
            item_content=False,
            gap_dropout=0,
        )
    timed = training.has_times
    return Recipe(
        ModelConfig(time_gaps=timed, split_at_pauses=timed),
        exclude_seen,
        epochs=int(np.clip(1_500_000 // len(training), 2, 10)),
        batch_events=int(np.clip(len(training) // 40, 64, 2048)),
        by_visit=split.name == "time",
        targets=4,
        count_smoothing=3,
        negatives=1024 if len(training.item_ids) > 6000 else 0,
        follow_trend=split.name == "time",
        repeat_term=not exclude_seen,
    )
