"""The interest tree, read off the network's block boundaries and attention."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item import Item
from dht4rec.model.events.times import format_timestamp
from dht4rec.model.explain.labels import Labeller


@dataclass(slots=True, eq=False)
class Node:
    """The events from `start` up to, but not including, `end`. A block that did not merge is one node."""

    scale: int
    """The lowest scale at which the block exists."""
    start: int
    end: int
    weight: float
    """The attention on this node itself, over all the scales at which it exists."""
    children: Sequence["Node"] = ()

    @property
    def id(self) -> str:
        return f"{self.scale}:{self.start}"

    @property
    def size(self) -> int:
        return self.end - self.start


@dataclass(frozen=True, eq=False)
class InterestTree:
    """Events, oldest first, and the nodes that they merge into.

    >>> tree = Recommender.load("models").interest_tree(["12", "50", "7"])
    >>> tree.length, tree.roots[0].start, tree.roots[-1].end
    (3, 0, 3)
    """

    scales: int
    items: Sequence[Item]
    timestamps_ms: Sequence[int]
    roots: Sequence[Node]
    unread: int = 0
    """How many of the events come before the network's window. Their nodes have the weight 0."""
    by_phrases: bool = False
    """See `Labeller`."""

    @property
    def length(self) -> int:
        return len(self.items)

    def nodes(self) -> Iterator[Node]:
        """Yield every node, oldest first, and a parent before its children."""
        pending = list(reversed(self.roots))
        while pending:
            node = pending.pop()
            pending.extend(reversed(node.children))
            yield node

    def label(self, node: Node) -> str:
        """Name a node. It is done on demand, since an explanation needs only a few names."""
        return self._labeller.label(node.start, node.end)

    def to_json(self) -> dict[str, Any]:
        return {
            "scales": self.scales,
            "length": self.length,
            "roots": [self._node_json(root) for root in self.roots],
        }

    @cached_property
    def _labeller(self) -> Labeller:
        return Labeller(self.items, by_phrases=self.by_phrases)

    def _node_json(self, node: Node) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "id": node.id,
            "scale": node.scale,
            "start": node.start,
            "end": node.end,
            "weight": node.weight,
            "label": self.label(node),
        }
        if not node.children:
            fields["item_id"] = self.items[node.start].item_id
            fields["timestamp"] = format_timestamp(self.timestamps_ms[node.start])
        fields["children"] = [self._node_json(child) for child in node.children]
        return fields


class DeferredRoots(Sequence[Node]):
    """The roots of a tree that is built when they are first read. Few who ask for reasons read them."""

    def __init__(self, build: Callable[[], InterestTree]) -> None:
        self._build = build

    @cached_property
    def _roots(self) -> Sequence[Node]:
        return self._build().roots

    def __len__(self) -> int:
        return len(self._roots)

    def __getitem__(self, index: Any) -> Any:
        return self._roots[index]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._roots,)


def build_tree(
    items: Sequence[Item],
    timestamps_ms: Sequence[int] | NDArray[np.int64],
    starts_DL: NDArray[np.bool_],
    weights_DL: NDArray[np.floating[Any]],
    unread: int = 0,
    *,
    by_phrases: bool = False,
) -> InterestTree:
    """Build a tree from the network's outputs, with the padding cut off.

    `starts_DL[d, t]` says that a block of scale d starts at event t, and `weights_DL[d, t]` is the attention
    on the block of scale d whose last event is t.
    """
    if starts_DL.shape != weights_DL.shape or not len(items) == len(timestamps_ms) == starts_DL.shape[1]:
        raise ValueError("The events, boundaries and weights of a tree must have one length.")
    starts, weights = starts_DL.tolist(), weights_DL.tolist()
    level = [Node(0, event, event + 1, weight) for event, weight in enumerate(weights[0])]
    for scale in range(1, len(starts)):
        level = _merge(level, scale, starts[scale], weights[scale])
    return InterestTree(len(starts), items, np.asarray(timestamps_ms).tolist(), level, unread, by_phrases)


def _merge(below: list[Node], scale: int, starts: list[bool], weights: list[float]) -> list[Node]:
    blocks: list[list[Node]] = []
    for node in below:
        if starts[node.start] or not blocks:
            blocks.append([node])
        else:
            blocks[-1].append(node)
    level = []
    for block in blocks:
        node = block[0] if len(block) == 1 else Node(scale, block[0].start, block[-1].end, 0.0, block)
        node.weight += weights[node.end - 1]
        level.append(node)
    return level
