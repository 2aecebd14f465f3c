"""Choose a scorer's signals and size on cases that it was not fitted to, or a baseline where that does better."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dht4rec.model.ranking.signals.registry import SIGNAL_GROUPS
from dht4rec.model.ranking.signals.request import REQUEST
from dht4rec.model.trained.blend import Floats, Scorer
from dht4rec.training.blend.examples import Examples
from dht4rec.training.blend.fitting import fit_hidden_layer, fit_linear
from dht4rec.training.schedule import part_way_to

PRIOR = {
    "network": 1.0,
    "had_before": 0.5,
    "count_8_visits": 1.0,
    "live_hours": 0.1,
    "live_days": 0.1,
}
"""The weights of a blend that had no case to learn from. Any other signal's is 0."""

BASELINES = {
    "popular": {"recent_popularity": 1.0, "popularity": 0.0, "latest_popularity": 0.0},
    "trending": {"live_hours": 0.3, "live_days": 0.3, "live_steady": 0.4},
    "buy_again": {
        "count": 0.5,
        "count_2_visits": 0.5,
        "count_8_visits": 1.0,
        "had_before": 1.0,
        "popularity": 0.1,
    },
    "item_knn": {"shares_user_recent": 1.0, "shares_user_last_few": 0.0, "popularity": 0.1},
    "markov": {"follows_last": 1.0, "popularity": 0.1},
    "co_occurrence": {
        "follows_last_few": 1.0,
        "precedes_last_few": 0.5,
        "follows_recent": 0.0,
        "popularity": 0.1,
    },
}
"""A baseline is a blend of its own count and little else. These are the weights that its fit starts from."""

_AGEING = ("recent_popularity", "latest_popularity", "live_steady")
"""These are fresher at validation than they will ever be in service. Live counts, where there are any, replace them."""
_OPTIONAL_GROUPS = ("closeness", "content", "roles", "neighbours")
"""Every request pays for a group, so these must earn their place. The others also cover what validation may lack."""
_LEAST_GAIN = 0.003
"""In the log of a target's chance."""
_MEMBERS = 3
"""Hidden layers that are fitted apart and averaged. One alone varies much with its seed."""
_STIFFNESSES = (3.0, 30.0, 300.0)
_FOLDS = 3
_FEWEST_TO_CHOOSE = 30
_FEWEST_FOR_A_LAYER = 250
_ENOUGH_HELD_OUT = 800


class Choice(NamedTuple):
    scorer: Scorer
    baseline: str | None = None
    """The one that the scorer is, if validation preferred it to the blend."""


def needless_signals(examples: Examples) -> set[str]:
    """Those of the optional groups without which a linear blend does as well."""
    needless: set[str] = set()
    if not _can_choose(examples):
        return needless
    folds = list(_folds(examples))
    least_gain = _LEAST_GAIN * sum(float(held_out.wanted().sum()) for _, held_out in folds)

    def loss_without(left_out: set[str]) -> float:
        signals = _blended_signals(examples, left_out)
        return sum(held_out.loss(_fit_sum(fitted, signals, _STIFFNESSES[0])) for fitted, held_out in folds)

    loss = loss_without(needless)
    for group in _OPTIONAL_GROUPS:
        names = set(SIGNAL_GROUPS[group].names).intersection(examples.signals)
        if names and (found := loss_without(needless | names)) < loss + least_gain:
            needless, loss = needless | names, found
    return needless


def choose_scorer(examples: Examples, needless: Collection[str] = (), deadline: float = math.inf) -> Choice:
    """A baseline may read needless signals too."""
    signals = _blended_signals(examples, needless)
    if not _can_choose(examples):
        return Choice(_fit_sum(examples, signals, _STIFFNESSES[1]))
    baselines = [name for name, prior in BASELINES.items() if set(prior) <= set(examples.signals)]
    losses, blend_ndcg, baseline_ndcg = _try_all(examples, signals, baselines, part_way_to(deadline, 1 / 2))
    size = int(losses.argmin())
    best = int(baseline_ndcg.sum(axis=1).argmax())
    # Among so many, one baseline may well lead by luck, so the lead must exceed its standard error.
    leads = baseline_ndcg[best] - blend_ndcg[size]
    if leads.mean() > leads.std() / np.sqrt(len(leads)):
        return Choice(fit_baseline(examples, baselines[best]), baselines[best])
    if size < len(_STIFFNESSES):
        return Choice(_fit_sum(examples, signals, _STIFFNESSES[size]))
    linear = _fit_sum(examples, signals, _STIFFNESSES[0])
    return Choice(fit_hidden_layer(examples.reading(signals), linear, _MEMBERS, deadline))


def fit_baseline(examples: Examples, name: str) -> Scorer:
    return fit_linear(examples.reading(list(BASELINES[name])), BASELINES[name], _STIFFNESSES[1])


def _can_choose(examples: Examples) -> bool:
    return len(examples) >= _FEWEST_TO_CHOOSE and len(np.unique(examples.users_C)) >= _FOLDS


def _blended_signals(examples: Examples, needless: Collection[str]) -> list[str]:
    ageing = _AGEING if "live_days" in examples.signals else ()
    return [name for name in examples.signals if name not in needless and name not in ageing]


def _fit_sum(examples: Examples, signals: Sequence[str], stiffness: float) -> Scorer:
    """The request's signals would only add the same to every score, so no request need pay for them."""
    return fit_linear(
        examples.reading([name for name in signals if name not in REQUEST.names]), PRIOR, stiffness
    )


def _folds(examples: Examples) -> Iterator[tuple[Examples, Examples]]:
    """Hold out a share of the users at a time, until enough cases have been."""
    folds = np.unique(examples.users_C, return_inverse=True)[1] % _FOLDS
    for fold in range(_FOLDS):
        yield examples.take(folds != fold), examples.take(folds == fold)
        if np.count_nonzero(folds <= fold) >= _ENOUGH_HELD_OUT:
            return


def _try_all(
    examples: Examples, signals: Sequence[str], baselines: list[str], deadline: float
) -> tuple[Floats, Floats, Floats]:
    """Return each blend's loss on held-out cases, and everyone's NDCG for each of them."""
    losses, blend_ndcg, baseline_ndcg = [], [], []
    for fitted, held_out in _folds(examples):
        blends = [_fit_sum(fitted, signals, stiffness) for stiffness in _STIFFNESSES]
        if len(examples) >= _FEWEST_FOR_A_LAYER:
            blends.append(
                fit_hidden_layer(fitted.reading(signals), blends[0], 1, part_way_to(deadline, 1 / 2))
            )
        losses.append([held_out.loss(blend) for blend in blends])
        blend_ndcg.append([held_out.ndcg(blend) for blend in blends])
        baseline_ndcg.append([held_out.ndcg(fit_baseline(fitted, name)) for name in baselines])
    return np.sum(losses, axis=0), np.concatenate(blend_ndcg, axis=1), np.concatenate(baseline_ndcg, axis=1)
