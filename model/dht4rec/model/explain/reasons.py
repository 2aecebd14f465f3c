"""Find the node of the interest tree that did most to raise an item's score.

`strongest_nodes` is told what each event did. `explain` serves models from release 0.1.0, and works from effects:
a node's *effect* is what the interest vector would lose if the node's events were removed from the history. Its
dot product with an item's vector is what that item's score would lose. Effects are measured for a few of the
newest nodes, by running the network without them, and estimated for the rest.

Tensor names end in their axes: D scales, L events, R recent events, N nodes, K items, W width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.explain.tree import InterestTree, Node

Vectors = NDArray[np.float32]

LEAST_SUPPORT = 0.015
"""An event that adds less to a score is not said to have raised it."""
MEASURED_NODES = 4
MEASURED_REACH = 8
"""A measured node lies within this many of the newest events."""
MEASURING_WINDOW = 16
"""Removals run on only this many events, so that all of them together cost about one more pass."""
_SIZE_EXPONENT = 0.75
"""A node's drop is divided by its size to this power. At 0 the root would always win, and at 1 a run of events
that all count would never beat the best of them."""


@dataclass(frozen=True, slots=True)
class Reason:
    """An item's `because`: the node of the interest tree that raised it most.

    >>> answer = Recommender.load("models").recommend(["12"], explain=True)
    >>> answer.items[0].because.item_ids
    ('12',)
    """

    node: str
    """The id of a node in the interest tree."""
    label: str
    item_ids: tuple[str, ...]
    """The items of the node's events, oldest first."""
    repeats: int = 0
    """How often the user had this very item, if that raised its score. It also counts events before the window."""


class RepeatCredit(NamedTuple):
    """What the repeat term added to each item's score. An item's own past events share the credit equally."""

    boosts_K: Vectors
    counts_K: NDArray[np.intp]
    """The item's events in the whole history."""
    own_LK: NDArray[np.bool_]
    """Which events of the window are the item's."""

    def by_event_LK(self) -> NDArray[np.floating]:
        credits_LK: NDArray[np.floating] = self.own_LK * (self.boosts_K / np.maximum(self.counts_K, 1))
        return credits_LK


def strongest_nodes(
    tree: InterestTree, starts_DL: NDArray[np.bool_], support_RK: Vectors, repeats: RepeatCredit | None
) -> list[Reason | None]:
    """Return for each item the node whose events raised it most, or None. The tree's own nodes are not read."""
    drops_LK = np.zeros((tree.length, support_RK.shape[1]))
    drops_LK[-len(support_RK) :] = support_RK
    if repeats is not None:
        drops_LK += repeats.by_event_LK()
    scales, starts = starts_DL.nonzero()
    # Each scale starts at 0, so there the last block of the scale before it ends.
    ends = np.concatenate([starts[1:], starts[:1]])
    ends[ends == 0] = tree.length
    # Of equals the newest wins. A block that spans several scales is found at its lowest, which its id names.
    merits_NK = _sum_over(drops_LK, starts, ends) / (ends - starts)[:, None] ** _SIZE_EXPONENT
    best = (merits_NK + 1e-9 * starts[:, None]).argmax(axis=0)
    blocks = zip(scales[best].tolist(), starts[best].tolist(), ends[best].tolist(), strict=True)
    is_raised = (drops_LK.max(axis=0) > LEAST_SUPPORT).tolist()
    return [
        reason if raised else None
        for reason, raised in zip(_reasons(tree, list(blocks), repeats), is_raised, strict=True)
    ]


def estimate_effects(
    starts_DL: NDArray[np.bool_], weights_DL: Vectors, contributions_DLW: Vectors
) -> Vectors:
    """Return each event's effect [L, W], from the nodes' contributions to the interest vector.

    A block's contribution is shared among its events. The attention of a removed event would pass to the others,
    so only what it adds beyond their average counts. The newest event gets zero and must be measured: it is
    the query, so its contribution holds a summary of the whole window.
    """
    scales, length, width = contributions_DLW.shape
    block = starts_DL.cumsum() - 1
    sizes = np.bincount(block)
    last, size = (sizes.cumsum() - 1)[block], sizes[block].astype(np.float32)
    shares_L = (weights_DL.reshape(-1)[last] / size).reshape(scales, length).sum(axis=0)
    credits_DLW = (contributions_DLW.reshape(-1, width)[last] / size[:, None]).reshape(scales, length, width)
    credits_LW = credits_DLW.sum(axis=0)
    shares_L[-1] = credits_LW[-1] = 0
    effects_LW: Vectors = credits_LW - np.outer(shares_L / max(shares_L.sum(), 1e-12), credits_LW.sum(axis=0))
    return effects_LW


def measure_effects(
    tree: InterestTree, run: Callable[[list[NDArray[np.intp]]], Vectors]
) -> dict[str, Vectors]:
    """Return the effects of a few nodes, by id: those that hold the newest event, then the newest others.

    `run` gives the interest vector for each subset of the window's events.
    """
    length = tree.length
    # Removing every event would leave the network nothing to read.
    nodes = [node for node in tree.nodes() if node.start >= length - MEASURED_REACH and node.size < length]
    nodes = sorted(nodes, key=lambda node: (node.end < length, node.size, -node.start))[:MEASURED_NODES]
    if not nodes:
        return {}
    events = np.arange(max(length - MEASURING_WINDOW, 0), length)
    whole_W, *without = run(
        [events, *(events[(events < node.start) | (events >= node.end)] for node in nodes)]
    )
    return {node.id: whole_W - interest_W for node, interest_W in zip(nodes, without, strict=True)}


def explain(
    tree: InterestTree,
    estimated_LW: Vectors,
    measured: dict[str, Vectors],
    item_vectors_KW: Vectors,
    repeats: RepeatCredit | None = None,
) -> list[Reason]:
    """Return a reason for each item. It does not depend on which other items are asked about."""
    nodes = list(tree.nodes())
    starts, ends = np.array([(node.start, node.end) for node in nodes]).T
    known = [(row, node, measured[node.id]) for row, node in enumerate(nodes) if node.id in measured]

    drops_LK = estimated_LW @ item_vectors_KW.T
    for _, node, effect_W in known:
        if not node.children:
            drops_LK[node.start] = item_vectors_KW @ effect_W
    drops_NK = _sum_over(drops_LK, starts, ends)
    for row, _, effect_W in known:
        drops_NK[row] = item_vectors_KW @ effect_W
    if repeats is not None:
        drops_NK += _sum_over(repeats.by_event_LK(), starts, ends)

    # Of nodes that tie, the last is the newest and the smallest.
    best = len(nodes) - 1 - (drops_NK / (ends - starts)[:, None] ** _SIZE_EXPONENT)[::-1].argmax(axis=0)
    return _reasons(tree, [(nodes[row].scale, nodes[row].start, nodes[row].end) for row in best], repeats)


def _sum_over(
    values_LK: NDArray[np.floating], starts: NDArray[np.intp], ends: NDArray[np.intp]
) -> NDArray[np.float64]:
    running = np.zeros((len(values_LK) + 1, values_LK.shape[1]))
    np.cumsum(values_LK, axis=0, out=running[1:])
    sums_NK: NDArray[np.float64] = running[ends] - running[starts]
    return sums_NK


def _reasons(
    tree: InterestTree, blocks: list[tuple[int, int, int]], repeats: RepeatCredit | None
) -> list[Reason]:
    """Each item has a block: its scale, start and end."""
    described = {}
    for block in set(blocks):
        node = Node(*block, 0.0)
        item_ids = tuple([item.item_id for item in tree.items[node.start : node.end]])
        described[block] = node.id, tree.label(node), item_ids
    times = [0] * len(blocks) if repeats is None else (repeats.counts_K * (repeats.boosts_K > 0)).tolist()
    return [Reason(*described[block], count) for block, count in zip(blocks, times, strict=True)]
