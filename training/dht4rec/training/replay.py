"""Put held-out cases to a Recommender as the service would have met them: each at its own moment."""

import math
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from dht4rec.model.catalogue.string_table import UNKNOWN
from dht4rec.model.counts.replayed import ReplayedCounts
from dht4rec.model.query import Query
from dht4rec.training.dataset.sequences import MAX_HISTORY, Indices, Mask, Sequences
from dht4rec.training.dataset.splits import Cases, Split

if TYPE_CHECKING:
    from dht4rec.model import Recommender

_BATCH = 32
_ROUND = 4 * _BATCH


def replay(
    recommender: "Recommender",
    split: Split,
    cases: Cases,
    k: int,
    *,
    live: bool = True,
    deadline: float = math.inf,
) -> Iterator[tuple[Indices, list[Query]]]:
    """Give the recommender the log's live counts, and return batches of cases' indices with their queries.

    A query sees only the events strictly before it, and a validation case sees no test event. The cases come
    in a fixed random order and stop at the deadline, on the monotonic clock, so any that come are a fair sample.
    """
    live = live and split.sequences.has_times
    if live:
        _give_counts(recommender, split, split.precedes_test(cases))
    return _batches(split.sequences, cases, k, live, deadline)


def query_of(sequences: Sequences, user: int, start: int, k: int, live: bool) -> Query:
    at_ms = int(sequences.timestamps_ms[start]) if live else None
    return Query(sequences.history(user, start, MAX_HISTORY), sequences.user_ids[user], k, at_ms=at_ms)


def replayed_counts(split: Split, before_test: bool, rows: Indices | None = None) -> ReplayedCounts:
    """The log's live counts at any moment, by the log's own item indices or by each one's entry in `rows`."""
    logged = split.sequences.logged
    items = logged.items if rows is None else rows[logged.items]
    kept = _known(split, before_test) & (items != UNKNOWN)
    return ReplayedCounts(logged.users[kept], items[kept], logged.timestamps_ms[kept], logged.roles[kept])


def _known(split: Split, before_test: bool) -> Mask:
    return split.logged_before_test | (not before_test)


def _give_counts(recommender: "Recommender", split: Split, before_test: bool) -> None:
    item_ids, items = split.sequences.item_ids, split.sequences.logged.items[_known(split, before_test)]
    rows = recommender.catalogue.rows_of_many(item_ids)
    new = np.unique(items[rows[items] == UNKNOWN])
    new_ids = [item_ids[item] for item in new.tolist()]
    recommender.note_items(new_ids, keep=set(item_ids))
    rows[new] = recommender.catalogue.rows_of(new_ids)
    recommender.counts = replayed_counts(split, before_test, rows)


def _batches(
    sequences: Sequences, cases: Cases, k: int, live: bool, deadline: float
) -> Iterator[tuple[Indices, list[Query]]]:
    order = np.random.default_rng(0).permutation(len(cases))
    lengths = cases.starts - sequences.offsets[cases.users]
    for first in range(0, len(order), _ROUND):
        chosen = order[first : first + _ROUND]
        # Histories of like length waste less of the network's work on padding.
        chosen = chosen[np.argsort(lengths[chosen], kind="stable")]
        for batch in np.split(chosen, range(_BATCH, len(chosen), _BATCH)):
            asked = zip(cases.users[batch].tolist(), cases.starts[batch].tolist(), strict=True)
            yield batch, [query_of(sequences, user, start, k, live) for user, start in asked]
        if time.monotonic() >= deadline:
            return
