"""Measure a model on held-out events, beside the baselines."""

import math
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from dht4rec.model.catalogue.string_table import UNKNOWN
from dht4rec.model.errors import InputError
from dht4rec.training.counting.baselines import run_baselines
from dht4rec.training.counting.matrices import CaseHistories
from dht4rec.training.dataset.sequences import Indices
from dht4rec.training.dataset.splits import Cases, Split
from dht4rec.training.evaluation.bulk import checked_answers
from dht4rec.training.evaluation.result import MODEL, NETWORK, OURS, Evaluation
from dht4rec.training.evaluation.slices import by_history_length, by_item_popularity, by_novelty
from dht4rec.training.metrics import METRICS, NO_ITEM, Targets, coverage, intervals
from dht4rec.training.progress import Reporter
from dht4rec.training.replay import replay
from dht4rec.training.schedule import part_way_to

if TYPE_CHECKING:
    from dht4rec.model import Recommender

_MIN_CASES, _MAX_CASES = 5_000, 50_000
_MAX_SCORES = 10**10


def evaluate(
    recommender: "Recommender",
    split: Split,
    *,
    k: int = 10,
    model_version: str | None = None,
    deadline: float = math.inf,
    reporter: Reporter | None = None,
) -> Evaluation:
    """Score the lists of the model and of each baseline for the test cases, or for as many as the deadline allows.

    The recommender is left with the log's live counts.
    """
    if k < 1:
        raise InputError(f"k must be at least 1, not {k}.")
    reporter = reporter or Reporter(quiet=True)
    # The baselines get the other half of the time.
    halfway = part_way_to(deadline, 1 / 2)
    cases, lists = _our_lists(recommender, split, affordable_cases(split), k, halfway, reporter)
    reporter.say("Tuning the baselines on validation, and measuring them.")
    catalogue = recommender.catalogue
    rows = catalogue.rows_of_many(split.sequences.item_ids)
    available = catalogue.available[rows] | (rows == UNKNOWN)
    exclude_seen = recommender.exclude_seen
    baselines = run_baselines(
        split, cases, k=k, exclude_seen=exclude_seen, available=available, deadline=deadline
    )
    evaluation = compare(
        lists | {name: baseline.lists for name, baseline in baselines.items()},
        split,
        cases,
        exclude_seen=exclude_seen,
        model_version=model_version,
        baseline_settings={name: baseline.settings for name, baseline in baselines.items()},
    )
    return replace(evaluation, tuning_cut_short=time.monotonic() >= deadline)


def affordable_cases(split: Split) -> Cases:
    """The test cases, or a sample of them where ranking all items for each would take too long."""
    limit = _MAX_SCORES // len(split.sequences.item_ids)
    return split.test.sample(min(max(limit, _MIN_CASES), _MAX_CASES))


def model_lists(recommender: "Recommender", split: Split, cases: Cases, k: int) -> Indices:
    """Ask for each case's list as the service would."""
    return _our_lists(recommender, split, cases, k, math.inf, Reporter(quiet=True))[1][MODEL]


def _our_lists(
    recommender: "Recommender", split: Split, cases: Cases, k: int, deadline: float, reporter: Reporter
) -> tuple[Cases, dict[str, Indices]]:
    """Return the cases that were reached, and their lists. An id that the log lacks keeps its place, as a miss."""
    batches = replay(recommender, split, cases, k, deadline=deadline)
    asked = {MODEL: recommender}
    if alone := recommender.network_alone():
        asked[NETWORK] = alone
    indices = {item_id: index for index, item_id in enumerate(split.sequences.item_ids)}
    lists = {name: np.full((len(cases), k), NO_ITEM) for name in asked}
    reached = np.zeros(len(cases), dtype=np.bool_)
    with reporter.count("Measuring", len(cases), "test cases") as advance:
        for batch, queries in batches:
            for name, each in asked.items():
                for case, answer in zip(batch, checked_answers(each, queries), strict=True):
                    lists[name][case, : len(answer.items)] = [
                        indices.get(item.item_id, NO_ITEM) for item in answer.items
                    ]
            reached[batch] = True
            advance(len(batch))
    return cases.take(reached), {name: listed[reached] for name, listed in lists.items()}


def compare(
    lists: Mapping[str, Indices],
    split: Split,
    cases: Cases,
    *,
    exclude_seen: bool,
    model_version: str | None = None,
    baseline_settings: Mapping[str, Mapping[str, float | None]] | None = None,
) -> Evaluation:
    """Score any models' lists for the same cases. The one named "dht4rec" is held against the best baseline."""
    targets = Targets.of(split.sequences, cases)
    scores = {name: targets.score(listed) for name, listed in lists.items()}
    best = max((name for name in lists if name not in OURS), key=lambda name: scores[name]["ndcg"].mean())
    columns = [scores[MODEL]["ndcg"] - scores[best]["ndcg"]]
    columns += [scores[name][metric] for name in lists for metric in METRICS]
    ranges = iter(intervals(np.stack(columns, axis=1), cases.users))
    histories = CaseHistories(split.sequences, cases)
    lengths, is_repeat = histories.lengths, histories.have(targets.cases, targets.items)
    counts = split.training.item_counts
    return Evaluation(
        model_version=model_version,
        split=split.name,
        k=lists[MODEL].shape[1],
        cases=len(cases),
        held_out_cases=len(split.test),
        users=len(np.unique(cases.users)),
        targets=len(targets.items),
        cold_targets=int((counts[targets.items] == 0).sum()),
        cold_cases=int((lengths == 0).sum()),
        tied_share=split.tied_share,
        exclude_seen=exclude_seen,
        results={
            name: {metric: float(values.mean()) for metric, values in scores[name].items()}
            | {"coverage": coverage(listed, len(counts))}
            for name, listed in lists.items()
        },
        lead_interval=next(ranges),
        intervals={name: {metric: next(ranges) for metric in METRICS} for name in lists},
        best_baseline=best,
        by_history_length=by_history_length(lengths, {name: scores[name]["ndcg"] for name in lists}),
        by_item_popularity=by_item_popularity(
            counts, targets.items, {name: targets.ranks(listed) > 0 for name, listed in lists.items()}
        ),
        baseline_settings=baseline_settings or {},
        by_novelty=by_novelty(targets, is_repeat, lists),
        repeated_targets=int(is_repeat.sum()),
        had_before={name: _share_had_before(histories, listed) for name, listed in lists.items()},
        bounded_users=len(split.outliers),
        optimised_for=split.sequences.goal,
    )


def _share_had_before(histories: CaseHistories, lists_CK: Indices) -> float:
    cases, places = np.nonzero(lists_CK != NO_ITEM)
    return float(histories.have(cases, lists_CK[cases, places]).sum() / max(len(cases), 1))
