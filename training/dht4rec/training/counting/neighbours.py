"""Count which items go together, and keep each item's strongest neighbours.

Only the rows of the `sources`, the items that a history will ask about, are counted. With a bound on the
neighbours kept, that holds memory level however large the catalogue is.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from dht4rec.model.arrays import stable_order
from dht4rec.training.counting.matrices import blocks, product_widths, sparse_matrix
from dht4rec.training.counting.popularity import PopularOrder
from dht4rec.training.dataset.sequences import Indices, Sequences, offsets_of, ranges

_MAX_NEIGHBOURS = 300
_MIN_NEIGHBOURS = 20
_MAX_CELLS = 20_000_000
_MAX_PAIRS = 500_000_000
_PRUNING_EXPONENT = 0.25
"""Neighbours are kept by count / popularity ** this, which suits every exponent that a baseline may choose."""


def count_nearby(
    training: Sequences, item_groups: Iterable[Indices], weights: Mapping[int, float]
) -> Iterator[tuple[Indices, csr_array]]:
    """Yield each group with its items' rows.

    Cell (i, j) adds `weights[d]` each time that a user has item j, d events after item i.
    """
    by_item = stable_order(training.items)
    offsets = offsets_of(training.item_counts)
    for items in item_groups:
        positions = by_item[ranges(offsets[items], offsets[items + 1])]
        rows = np.repeat(np.arange(len(items)), training.item_counts[items])
        users = training.users[positions]
        firsts, ends = training.offsets[users], training.offsets[users + 1]
        counts = csr_array((len(items), len(training.item_ids)), dtype=np.float32)
        for distance, weight in weights.items():
            others = positions + distance
            inside = (others >= firsts) & (others < ends)
            counts += sparse_matrix(
                rows[inside], training.items[others[inside]], np.full(inside.sum(), weight), counts.shape
            )
        yield items, counts


def nearby_neighbours(
    training: Sequences, sources: Indices, weights: Mapping[int, float], popular_order: PopularOrder
) -> csr_array:
    """The strongest cells of `count_nearby` in each source's row."""
    groups = (sources[block] for block in blocks(training.item_counts[sources] * len(weights)))
    return _strongest(count_nearby(training, groups, weights), training, len(sources), popular_order)


def shared_users(training: Sequences, sources: Indices, popular_order: PopularOrder) -> csr_array:
    """Cell (i, j) counts the users who had both items. A very large log gives only its users' newest events."""
    ends = training.offsets[1:]
    limit = int(training.lengths.max())
    while limit > 8 and np.square(np.minimum(training.lengths, limit)).sum() > _MAX_PAIRS:
        limit = limit * 3 // 4
    positions = ranges(ends - np.minimum(training.lengths, limit), ends)
    shape = (len(training.user_ids), len(training.item_ids))
    by_user = sparse_matrix(
        training.users[positions], training.items[positions], np.ones(len(positions)), shape
    )
    by_user.data[:] = 1
    by_item = by_user.T.tocsr()[sources]
    counts = (
        (sources[block], by_item[block] @ by_user) for block in blocks(product_widths(by_item, by_user))
    )
    return _strongest(counts, training, len(sources), popular_order)


def most_pairs(training: Sequences) -> int:
    """How many pairs of events `shared_users` may have to count."""
    return min(int(np.square(training.lengths, dtype=np.int64).sum()), _MAX_PAIRS)


def damping(training: Sequences, exponent: float) -> NDArray[np.float32]:
    """Return 1 / count ** exponent for each item."""
    counts: NDArray[np.float32] = np.maximum(training.item_counts, 1).astype(np.float32)
    return counts ** np.float32(-exponent)


def _strongest(
    counts: Iterable[tuple[Indices, csr_array]],
    training: Sequences,
    source_count: int,
    popular_order: PopularOrder,
) -> csr_array:
    keep = int(np.clip(_MAX_CELLS // max(source_count, 1), _MIN_NEIGHBOURS, _MAX_NEIGHBOURS))
    scale = damping(training, _PRUNING_EXPONENT)
    rows, columns, values = [np.empty(0, np.int32)], [np.empty(0, np.int32)], [np.empty(0, np.float32)]
    for items, block in counts:
        block.data *= scale[block.indices]
        neighbours, strengths = popular_order.best(block, max(min(keep, np.diff(block.indptr).max()), 1))
        found = strengths > 0
        rows.append(np.repeat(items.astype(np.int32), found.sum(axis=1)))
        columns.append(neighbours[found].astype(np.int32))
        values.append(strengths[found] / scale[columns[-1]])
    return csr_array(
        (np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))), (len(scale),) * 2
    )
