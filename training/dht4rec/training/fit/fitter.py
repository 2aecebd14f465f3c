"""Fitting a model to a split, and refitting it on everything. Nothing here writes a model folder."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from dht4rec.model.catalogue.item import Item, items_of
from dht4rec.training.config.recipe import Recipe
from dht4rec.training.dataset.sequences import Sequences
from dht4rec.training.dataset.splits import Split
from dht4rec.training.fit.devices import Workers
from dht4rec.training.fit.learner import Learner
from dht4rec.training.fit.loop import Trainer, TrainingState
from dht4rec.training.fit.snapshots import Snapshots
from dht4rec.training.fit.validation import Validation
from dht4rec.training.progress import Reporter

REFIT_SHARE = 0.2
"""The refit's epochs as a share of those that gave the best model."""
_VALIDATION_CASES = (1000, 20_000)


class Fitter:
    def __init__(self, recipe: Recipe, workers: Workers, seed: int, reporter: Reporter) -> None:
        self.recipe, self.workers, self.seed, self.reporter = recipe, workers, seed, reporter

    def fit(
        self,
        split: Split,
        described: Sequence[Item] = (),
        deadline: float = math.inf,
        snapshots_in: Path | None = None,
        resume: bool = False,
        start_by: float = math.inf,
    ) -> tuple[Learner, Validation, TrainingState]:
        """Train on the split's training events until validation stops improving.

        The starting vectors are counted until `start_by`. It and the deadline are on the monotonic clock.
        """
        training = split.training_alone
        torch.manual_seed(self.seed)
        learner = Learner(training, _items(training, described), self.recipe, self.workers.device)
        learner.start_from_counts(np.random.default_rng(self.seed), start_by)
        validation = Validation(
            split.sequences, split.validation.sample(self._validation_cases(training)), training
        )
        trainer = Trainer(learner, self.workers, self.seed, validation)
        if not validation:
            self.reporter.say("Warning: no event can validate, so training runs all its epochs.")

        snapshots = Snapshots(snapshots_in, trainer) if snapshots_in else None
        if snapshots and resume:
            resumed = snapshots.restore()
            done = len(trainer.state.curve)
            self.reporter.say(
                f"Resuming after epoch {done}." if resumed else "Nothing to resume: starting afresh."
            )

        def after_epoch() -> None:
            if snapshots and self.workers.leads:
                snapshots.save()
            self.reporter.epoch(trainer.state.curve[-1])

        with self.reporter.bar("Training", self.recipe.epochs) as advance:
            trainer.run(self.recipe.epochs, deadline, advance, after_epoch)
        return learner, validation, trainer.state

    def refit(
        self,
        trained: Learner,
        sequences: Sequences,
        described: Sequence[Item],
        best_epoch: int,
        deadline: float = math.inf,
    ) -> Learner:
        """Go on briefly on all events, so that the model knows the newest items and tastes."""
        epochs = math.ceil(REFIT_SHARE * best_epoch)
        self.reporter.say(
            f"Refitting a copy to serve on all {len(sequences):,} events for {epochs} epoch(s)."
        )
        torch.manual_seed(self.seed)
        learner = Learner(
            sequences, _items(sequences, described), self.recipe, self.workers.device, trained.table.tokens
        )
        learner.start_from(trained)
        with self.reporter.bar("Refitting", epochs) as advance:
            trainer = Trainer(learner, self.workers, self.seed + 1)
            trainer.run(epochs, deadline, advance)
        return learner

    def _validation_cases(self, training: Sequences) -> int:
        """Enough to choose by, and few enough that validating costs a fraction of an epoch."""
        window = min(self.recipe.model.window, np.quantile(training.lengths, 0.75))
        return int(np.clip(len(training) / (2 * window + len(training.item_ids) / 4000), *_VALIDATION_CASES))


def _items(sequences: Sequences, described: Sequence[Item]) -> list[Item]:
    by_id = {item.item_id: item for item in described}
    bare = iter(items_of([item_id for item_id in sequences.item_ids if item_id not in by_id]))
    return [by_id.get(item_id) or next(bare) for item_id in sequences.item_ids]
