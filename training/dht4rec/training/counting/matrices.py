"""The cases' histories as sparse matrices, and blocks of rows that keep the work on them in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from dht4rec.model.events.roles import Role, Roles
from dht4rec.training.dataset.sequences import MAX_HISTORY, Indices, Mask, Sequences, offsets_of, ranges
from dht4rec.training.dataset.splits import Cases, Split

_TUNING_CASES = 5_000
_TUNING_EVENTS = 300_000
_BLOCK_CELLS = 2_000_000
_CASES_AT_ONCE = 2_000


@dataclass(frozen=True, eq=False)
class CaseHistories:
    """What each case may know: its user's events before it. A matrix has a row for each case."""

    sequences: Sequences
    cases: Cases

    @classmethod
    def for_tuning(cls, split: Split, limit: int = _TUNING_CASES) -> "CaseHistories":
        """A sample of the validation cases. Long histories cost more, so there are fewer of them."""
        events = cls(split.sequences, split.validation).lengths.sum()
        affordable = int(_TUNING_EVENTS * len(split.validation) // max(events, 1))
        return cls(
            split.sequences, split.validation.sample(min(max(affordable, 1_000), _TUNING_CASES, limit))
        )

    @cached_property
    def lengths(self) -> Indices:
        lengths: Indices = self.cases.starts - self.sequences.offsets[self.cases.users]
        return lengths.clip(max=MAX_HISTORY)

    def newest(self, limit: int = MAX_HISTORY) -> tuple[Indices, Indices]:
        """Return the case and the position of each history's newest `limit` events, less those undone by then."""
        lengths = np.minimum(self.lengths, limit)
        rows = np.repeat(np.arange(len(self.cases)), lengths)
        positions = ranges(self.cases.starts - lengths, self.cases.starts)
        if self.sequences.typed is None:
            return rows, positions
        logged = self.sequences.logged
        stands = logged.counts_until[positions] >= logged.rows_before[self.cases.starts][rows]
        return rows[stands], positions[stands]

    def matrix(self, rows: Indices, positions: Indices, weights: NDArray[Any]) -> csr_array:
        """Add up the weights of the events by case and item."""
        shape = (len(self.cases), len(self.sequences.item_ids))
        return sparse_matrix(rows, self.sequences.items[positions], weights, shape)

    def banned(self, exclude_seen: bool) -> csr_array | None:
        """The items that no list may hold."""
        return self._seen if exclude_seen else self._disliked

    @cached_property
    def _seen(self) -> csr_array:
        return self._logged_items(lambda roles: roles != Role.IGNORE)

    @cached_property
    def _disliked(self) -> csr_array | None:
        if Role.DISLIKE not in self.sequences.logged.roles:
            return None
        return self._logged_items(lambda roles: roles == Role.DISLIKE)

    def _logged_items(self, wanted: Callable[[Roles], Mask]) -> csr_array:
        logged = self.sequences.logged
        ends = logged.rows_before[self.cases.starts]
        starts = np.maximum(logged.offsets[self.cases.users], ends - MAX_HISTORY)
        cases, rows = np.repeat(np.arange(len(ends)), ends - starts), ranges(starts, ends)
        kept = wanted(logged.roles[rows])
        shape = (len(self.cases), len(self.sequences.item_ids))
        return sparse_matrix(cases[kept], logged.items[rows[kept]], np.ones(kept.sum()), shape)

    def chunks(self) -> Iterator["CaseHistories"]:
        """The cases in order, few enough at a time that their histories fit in memory."""
        for chunk in np.array_split(np.arange(len(self.cases)), len(self.cases) // _CASES_AT_ONCE + 1):
            yield CaseHistories(self.sequences, self.cases.take(chunk))

    def have(self, cases: Indices, items: Indices) -> Mask:
        """Say for each pair of a case and an item whether the history has the item, and has not undone it."""
        return np.asarray(self._counts[cases, items] > 0) if len(cases) else np.zeros(0, np.bool_)

    @cached_property
    def _counts(self) -> csr_array:
        events = ((chunk, *chunk.newest()) for chunk in self.chunks())
        return csr_array(vstack([chunk.matrix(rows, at, np.ones(len(at))) for chunk, rows, at in events]))


def sparse_matrix(rows: Indices, columns: Indices, values: NDArray[Any], shape: tuple[int, int]) -> csr_array:
    """Make a matrix, summing repeated cells. It is narrow throughout: mixed types cost a copy per product."""
    return csr_array((values.astype(np.float32), (rows.astype(np.int32), columns.astype(np.int32))), shape)


def blocks(widths: Indices) -> Iterator[Indices]:
    """Group rows of like width, so that each group fits a rectangle of bounded size."""
    order = np.argsort(-widths, kind="stable")
    start = 0
    while start < len(order):
        end = start + max(_BLOCK_CELLS // max(int(widths[order[start]]), 64), 1)
        yield order[start:end]
        start = end


def product_widths(left: csr_array, right: csr_array) -> Indices:
    """Return an upper bound on the cells in each row of `left @ right`."""
    work = offsets_of(np.diff(right.indptr)[left.indices])
    widths: Indices = np.minimum(np.diff(work[left.indptr]), right.shape[1])
    return widths
