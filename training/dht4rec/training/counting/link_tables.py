"""Count the neighbour and basket tables that a model is saved with.

Work and memory grow in step with the log: items are only paired within short groups of events, a few items'
rows are counted at a time, and each row is cut to its strongest cells at once.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dht4rec.model.arrays import stable_order
from dht4rec.model.trained.neighbours import BasketTable, LinkTable, NeighbourTable
from dht4rec.training.counting.matrices import blocks, sparse_matrix
from dht4rec.training.counting.neighbours import damping
from dht4rec.training.counting.popularity import PopularOrder
from dht4rec.training.dataset.sequences import Indices, Sequences, offsets_of, ranges

MAX_REPEATS = 8
"""Only a user's newest so many events on an item count, so no user decides what goes with it."""
_MAX_GROUP = 100
_STEPS = np.arange(1, 11)
_MOST_KEPT = 300
_FEWEST_KEPT = 10
_MAX_ENTRIES = 8_000_000
_SAMPLED_ITEMS = 200

_Table = TypeVar("_Table", bound=LinkTable)
_Warn = Callable[[str], None]
_Count = Callable[[Indices], csr_array]
"""Gives some items' rows of a table of items by items."""


def count_neighbours(sequences: Sequences, deadline: float = math.inf, warn: _Warn = print) -> NeighbourTable:
    bounded, distinct = sequences.newest_repeats(MAX_REPEATS), sequences.newest_repeats(1)
    by_item = stable_order(bounded.items)
    counts = [
        _within_steps(bounded, by_item, _STEPS),
        _within_steps(bounded, by_item, -_STEPS),
        _Groups(bounded, bounded.after_pause).shared,
        _Groups(distinct, np.diff(distinct.users, prepend=-1) != 0).shared,
    ]
    counts = [_levelled(_damped(count, bounded, own=0.5, other=0.3), bounded) for count in counts]
    return _strongest(NeighbourTable, counts, bounded, deadline, warn)


def count_baskets(sequences: Sequences, deadline: float = math.inf, warn: _Warn = print) -> BasketTable:
    """Only what two items share beyond chance counts, so a bag that is in every basket goes with nothing."""
    bounded = sequences.newest_repeats(MAX_REPEATS)
    count = _damped(_Groups(bounded, bounded.after_pause).shared_beyond_chance, bounded, own=0.75, other=0)
    return _strongest(BasketTable, [count], bounded, deadline, warn)


def _within_steps(sequences: Sequences, by_item: Indices, steps: Indices) -> _Count:
    """Cell (i, j) adds 1 / |step| each time that a user has j so many steps after i."""
    offsets = offsets_of(sequences.item_counts)

    def count(items: Indices) -> csr_array:
        positions = by_item[ranges(offsets[items], offsets[items + 1])]
        users, others = sequences.users[positions], positions[:, None] + steps
        inside = (others >= sequences.offsets[users, None]) & (others < sequences.offsets[users + 1, None])
        events, columns = inside.nonzero()
        rows = np.repeat(np.arange(len(items)), sequences.item_counts[items])[events]
        shape = (len(items), len(sequences.item_ids))
        return sparse_matrix(rows, sequences.items[others[inside]], 1 / np.abs(steps)[columns], shape)

    return count


class _Groups:
    """Runs of events, such as visits. A long one is cut up."""

    def __init__(self, sequences: Sequences, starts: NDArray[np.bool_]) -> None:
        places = np.arange(len(sequences)) - np.flatnonzero(starts)[np.cumsum(starts) - 1]
        groups = np.cumsum(places % _MAX_GROUP == 0) - 1
        shape = (int(groups[-1]) + 1, len(sequences.item_ids))
        self._by_group = sparse_matrix(groups, sequences.items, np.ones(len(groups)), shape)
        self._by_group.data[:] = 1
        self._by_item = self._by_group.T.tocsr()
        sizes = np.diff(self._by_group.indptr)
        self._by_group.data /= np.sqrt(np.repeat(sizes, sizes), dtype=np.float32)
        self._weights = self._by_group.sum(axis=0, dtype=np.float64)
        self._chances = np.diff(self._by_item.indptr) / len(sizes)

    def shared(self, items: Indices) -> csr_array:
        """Cell (i, j) adds 1 over the root of its size for each group with both items."""
        return self._by_item[items] @ self._by_group

    def shared_beyond_chance(self, items: Indices) -> csr_array:
        cells = self.shared(items)
        by_chance = np.repeat(self._weights[items], np.diff(cells.indptr)) * self._chances[cells.indices]
        # The margin keeps rounding from passing for a link.
        cells.data = np.maximum(cells.data - 1.001 * by_chance, 0).astype(np.float32)
        return cells


def _damped(count: _Count, sequences: Sequences, *, own: float, other: float) -> _Count:
    """Divide a cell by powers of its two items' counts, and drop the diagonal."""
    own_scale, other_scale = damping(sequences, own), damping(sequences, other)

    def damped(items: Indices) -> csr_array:
        cells = count(items)
        owners = np.repeat(items, np.diff(cells.indptr))
        cells.data *= own_scale[owners] * other_scale[cells.indices] * (cells.indices != owners)
        return cells

    return damped


def _levelled(count: _Count, sequences: Sequences) -> _Count:
    """Make a usual item's strongest cell 1, so that the blend's weights hold for a table from more events."""
    events = np.linspace(0, len(sequences) - 1, _SAMPLED_ITEMS).astype(np.int64)
    items = np.unique(sequences.items[events])
    strongest = np.concatenate([count(block).max(axis=1).toarray() for block in _blocks(items, sequences)])
    scale = np.float32(1 / np.median(strongest[strongest > 0]) if strongest.any() else 1)
    return lambda items: count(items) * scale


def _blocks(items: Indices, sequences: Sequences) -> Iterator[Indices]:
    counts = sequences.item_counts[items]
    widths = np.maximum(np.minimum(counts * _MAX_GROUP, len(sequences.item_ids)), counts * len(_STEPS))
    return (items[block] for block in blocks(widths))


def _strongest(
    table: type[_Table], counts: Sequence[_Count], sequences: Sequences, deadline: float, warn: _Warn
) -> _Table:
    """Keep the cells of each row whose counts have the highest sum.

    The most popular items come first. Those that the deadline, on the monotonic clock, cuts off have no links.
    """
    item_count = len(sequences.item_ids)
    keep = int(np.clip(_MAX_ENTRIES // item_count, _FEWEST_KEPT, _MOST_KEPT))
    popular_order = PopularOrder(sequences.item_counts.astype(np.float32))
    owners, rows = [np.array([-1], np.int32)], [np.zeros(1, np.int32)]
    strengths = [np.zeros((1, len(counts)), np.float32)]
    for items in _blocks(np.arange(item_count), sequences):
        cells = [count(items) for count in counts]
        neighbours, sums = popular_order.best(sum(cells[1:], cells[0]), keep)
        if (found := sums > 0).any():
            places, columns = found.nonzero()[0], neighbours[found]
            owners.append(items[places].astype(np.int32))
            rows.append(columns.astype(np.int32))
            strengths.append(np.stack([_cells_at(each, places, columns) for each in cells], axis=1))
        if time.monotonic() >= deadline and (done := items[-1] + 1) < item_count:
            warn(
                f"Warning: only the {done:,} most popular of {item_count:,} items got their {table.name} counted. "
                "Raise --time-limit."
            )
            break
    owner = np.concatenate(owners)
    order = np.argsort(owner, kind="stable")
    offsets = np.cumsum(np.bincount(owner + 1, minlength=item_count + 1))
    return table(offsets, np.concatenate(rows)[order], np.concatenate(strengths)[order])


def _cells_at(cells: csr_array, rows: Indices, columns: Indices) -> NDArray[np.float32]:
    # With sorted rows SciPy finds a cell by bisection, and otherwise by reading the whole row.
    cells.sum_duplicates()
    return np.asarray(cells[rows, columns], dtype=np.float32)
