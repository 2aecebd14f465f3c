"""What each peer may choose from, and which settings it tries next. Only validation scores steer this."""

from typing import Any, NamedTuple

import numpy as np

Settings = dict[str, Any]
PATIENCE = 3
"""SASRec goes on to other settings after this many epochs without a gain."""


class Choice(NamedTuple):
    values: tuple[Any, ...]
    first: Any


class Trial(NamedTuple):
    settings: Settings
    ndcg: float
    cpu_seconds: float


def choices_of(peer: str, *, has_times: bool, repeats: bool, is_sparse: bool) -> dict[str, Choice]:
    """A name that starts with `ask_` changes how a fitted model is asked, and so needs no new fit."""
    if peer == "SASRec":
        # RecTools' defaults (width 256, rate 0.001, 12,800 events a step) get too few updates on a CPU.
        return {
            "width": Choice((32, 64, 128), 64),
            "window": Choice((20, 50, 100, 200), 50),
            "dropout": Choice((0.1, 0.2, 0.35, 0.5), 0.5 if is_sparse else 0.2),
            "learning_rate": Choice((0.001, 0.002, 0.004, 0.008), 0.004),
        }
    own = {
        "EASE": {
            "regularization": Choice((3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000), 300),
            "ask_transposed": Choice((False, True), False),
            "ask_diagonal": Choice((0, 0.01, 0.03, 0.1, 0.3, 1, 3) if repeats else (0,), 0),
        },
        "ALS": {
            "factors": Choice((8, 16, 32, 64, 128, 256, 512), 64),
            "regularization": Choice((0.1, 1, 3, 10, 30, 100, 300), 10),
            "alpha": Choice((0.3, 1, 3, 10, 30, 100), 10),
        },
        "item-kNN": {
            "similarity": Choice(("cosine", "tfidf", "bm25", "bm25_mild", "bm25_full"), "cosine"),
            "neighbours": Choice((1, 2, 5, 10, 20, 50, 100, 200, 500, 1000), 50),
        },
    }[peer]
    counts = ("binary", "log", "count") if repeats else ("binary",)
    days = (None, 180, 60, 20, 7, 2, 0.5) if has_times else (None,)
    return own | {
        "counts": Choice(counts, "binary"),
        "half_life_days": Choice(days, None),
        "ask_counts": Choice(counts, "binary"),
        "ask_half_life_days": Choice(days, None),
        "ask_half_life_events": Choice((None, 300, 100, 30, 10, 5, 2, 1), None if repeats else 10),
    }


def best_of(trials: list[Trial]) -> Trial:
    return max(trials, key=lambda trial: trial.ndcg)


def next_settings(peer: str, choices: dict[str, Choice], trials: list[Trial]) -> Settings | None:
    """Climb from the first choices. Return None when all settings have been tried."""
    if peer != "SASRec":
        return _nearest_untried(choices, trials)
    if trials:
        last = trials[-1].settings
        if last["epoch"] - best_of(trials[-last["epoch"] :]).settings["epoch"] < PATIENCE:
            return last | {"epoch": last["epoch"] + 1}
    settings = _nearest_untried(choices, trials)
    return settings and settings | {"epoch": 1}


def _nearest_untried(choices: dict[str, Choice], trials: list[Trial]) -> Settings | None:
    if not trials:
        return {name: choice.first for name, choice in choices.items()}

    def place(trial: Trial) -> tuple[int, ...]:
        return tuple(choice.values.index(trial.settings[name]) for name, choice in choices.items())

    axes = np.ix_(*(np.arange(len(choice.values)) for choice in choices.values()))
    distances = np.zeros(())
    for name, axis, best in zip(choices, axes, place(best_of(trials)), strict=True):
        # A long step in one setting is nearer than short steps in two, and one that needs a fit is farther.
        first_step = 1 if name.startswith("ask_") else 1.5
        distances = distances + (axis != best) * (first_step + 0.3 * np.abs(axis - best))
    distances += np.random.default_rng(len(trials)).uniform(0, 0.01, distances.shape)
    for trial in trials:
        distances[place(trial)] = np.inf
    nearest = np.unravel_index(distances.argmin(), distances.shape)
    if np.isinf(distances[nearest]):
        return None
    return {name: choice.values[at] for (name, choice), at in zip(choices.items(), nearest, strict=True)}
