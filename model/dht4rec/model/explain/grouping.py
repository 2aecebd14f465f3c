"""Join the nodes of a history's tree into its distinct interests, however long ago each node was.

An interest is taken to be a direction among the item vectors, about which its events scatter. Two groups are
joined when one direction accounts for their events better than two do. That weighs size as well as likeness: a
few odd events are no interest of their own, and two long runs stay apart though they have something in common.

Array names end in their axes: L events, N groups, I interests, W width, F features.
"""

from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.explain.taste_space import TasteSpace, unit
from dht4rec.model.inputs.gaps import FIRST_PAUSE, gap_buckets
from dht4rec.model.inputs.merges import MergeRule, Positions, Vectors, blocks_by_scale
from dht4rec.model.inputs.windows import EventColumns

MAX_INTERESTS = 12
_LEAST_EVENTS = 3
"""A smaller group is an interest only if the history has no larger one."""
_LOWEST_SCALE = 2
_MOST_NODES = 160
"""Joining compares every pair, so a long history starts from a higher scale."""
_COHESION = 0.045
"""What the events of one interest share, as a fraction of the variance by which they differ."""
_NEIGHBOUR_EVIDENCE = 5.0
"""In log odds. People stay with an interest for a while, so groups that meet in time are more likely one."""
_NEIGHBOUR_VOTES = (0.7, 0.5, 0.3)
"""How much the events one, two and three places away count towards an event's interest."""


class Group(NamedTuple):
    """One interest, before it has a name."""

    positions: Positions
    """Of its events, oldest first."""
    rows: Rows
    """Of its distinct items, the most typical first."""
    direction_F: Vectors


def group_events(catalogue: Catalogue, events: EventColumns, rule: MergeRule) -> list[Group]:
    """Return the interests: the one with the most events first, and of equals the latest.

    Every event is in one interest, and all the events on one item are in the same one.
    """
    if not len(events.rows):
        return []
    rows, from_end, item_L, counts = np.unique(
        events.rows[::-1], return_index=True, return_inverse=True, return_counts=True
    )
    item_L = item_L[::-1]
    vectors = catalogue.vectors_at(rows)
    directions = TasteSpace.of(catalogue.table).directions(vectors)
    directions_LF = directions[item_L]
    # The tenth event on an item says less about the user's taste than an event on a tenth item.
    weights = np.sqrt(counts, dtype=np.float32)
    directions *= weights[:, None]

    # With each item only where it came last, a history that repeats itself is joined from finer nodes.
    newest = np.sort(len(item_L) - 1 - from_end)
    items = item_L[newest]
    starts_N = _nodes(vectors[items], gap_buckets(events.timestamps_ms[newest]), rule)
    sums_NF, sizes_N = _join(
        np.add.reduceat(directions[items], starts_N), np.add.reduceat(weights[items], starts_N)
    )
    kept = np.argsort(-sizes_N, kind="stable")[:MAX_INTERESTS]
    kept = kept[sizes_N[kept] >= min(_LEAST_EVENTS, sizes_N.max())]

    # A node may reach past the end of an interest, so the events have the last word.
    votes_LI = _with_neighbours(directions_LF @ unit(sums_NF[kept]).T)
    cells_LI = item_L[:, None] * len(kept) + np.arange(len(kept))
    interest_of_item = np.bincount(cells_LI.ravel(), votes_LI.ravel()).reshape(-1, len(kept)).argmax(axis=1)

    directions_IF = unit(
        np.equal.outer(np.arange(len(kept)), interest_of_item).astype(np.float32) @ directions
    )
    by_typicality = np.vecdot(directions, -directions_IF[interest_of_item]).argsort(kind="stable")
    interest_L = interest_of_item[item_L]
    rows, interest_by_typicality = rows[by_typicality], interest_of_item[by_typicality]
    groups = [
        Group(
            (interest_L == interest).nonzero()[0],
            rows[interest_by_typicality == interest],
            directions_IF[interest],
        )
        for interest in set(interest_of_item.tolist())
    ]
    return sorted(groups, key=lambda group: (len(group.positions), group.positions[-1]), reverse=True)


def _nodes(vectors_LW: Vectors, gaps_L: NDArray[np.int64], rule: MergeRule) -> Positions:
    """Where each starts. A node of two visits can tie two interests, so pauses cut them if that leaves few."""
    scales = islice(blocks_by_scale(vectors_LW, gaps_L, rule), _LOWEST_SCALE, None)
    starts_N = next(starts for starts in scales if len(starts) <= _MOST_NODES)
    cut_N = np.union1d(starts_N, (gaps_L >= FIRST_PAUSE).nonzero()[0])
    return cut_N if len(cut_N) <= _MOST_NODES else starts_N


def _join(sums_NF: Vectors, sizes_N: Vectors) -> tuple[Vectors, Vectors]:
    """Join the groups that each gain most from the other, round by round, while any gain."""
    later = np.arange(1, len(sizes_N))
    neighbours = np.hstack([[later - 1, later], [later, later - 1]])
    neighbour_gain = _NEIGHBOUR_EVIDENCE / (sums_NF.shape[1] / 2)
    while len(sizes_N) > 1:
        products_NN = sums_NF @ sums_NF.T
        squares_N = products_NN.diagonal()
        alone_N = _evidence(squares_N, sizes_N)
        joined_NN = _evidence(2 * products_NN + (squares_N[:, None] + squares_N), sizes_N[:, None] + sizes_N)
        gains_NN = joined_NN - (alone_N[:, None] + alone_N)
        gains_NN[neighbours[0], neighbours[1]] += neighbour_gain
        group_N = np.arange(len(sizes_N))
        gains_NN[group_N, group_N] = -np.inf
        best_N = gains_NN.argmax(axis=1)
        leaves_N = (best_N[best_N] == group_N) & (best_N < group_N) & (gains_NN[group_N, best_N] > 0)
        if not len(hosts := best_N[leaves_N]):
            break
        sums_NF[hosts] += sums_NF[leaves_N]
        sizes_N[hosts] += sizes_N[leaves_N]
        stays_N = ~leaves_N
        neighbours = (stays_N.cumsum() - 1)[np.where(leaves_N, best_N, group_N)][neighbours]
        sums_NF, sizes_N = sums_NF[stays_N], sizes_N[stays_N]
    return sums_NF, sizes_N


def _evidence(squared_lengths: Vectors, sizes: Vectors) -> Vectors:
    """The log odds, for each two features, that Gaussian events with such a sum share a direction."""
    spread = 1 + _COHESION * sizes
    evidence: Vectors = _COHESION * squared_lengths / spread - np.log(spread)
    return evidence


def _with_neighbours(votes_LI: NDArray[np.float32]) -> NDArray[np.float32]:
    total_LI = votes_LI.copy()
    for distance, weight in enumerate(_NEIGHBOUR_VOTES, 1):
        total_LI[distance:] += weight * votes_LI[:-distance]
        total_LI[:-distance] += weight * votes_LI[distance:]
    return total_LI
