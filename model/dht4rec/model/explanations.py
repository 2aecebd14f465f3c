"""Find the node of the interest tree that did most to raise an item's score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.tree import InterestTree


@dataclass(frozen=True, slots=True)
class Reason:
    """Why an item was recommended."""

    node: str
    """The id of a node in the interest tree."""
    label: str
    item_ids: tuple[str, ...]
    """The items of the node's events, oldest first."""


def explain(
    tree: InterestTree,
    contributions_DLW: NDArray[np.float32],
    item_vectors_KW: NDArray[np.float32],
    *,
    item_ids: Sequence[str],
    event_vectors_LW: NDArray[np.float32],
    boosts_K: NDArray[np.float32] | None = None,
) -> list[Reason]:
    """Return one reason for each of K recommended items."""
    nodes = list(tree.nodes())
    lifts_DLK = contributions_DLW @ item_vectors_KW.T
    lifts_NK = lifts_DLK[[node.scale for node in nodes], [node.end - 1 for node in nodes]]
    chosen = [nodes[row] for row in lifts_NK.argmax(axis=0).tolist()]
    reasons = {
        node: Reason(
            node.id, tree.label(node), tuple(item.item_id for item in tree.items[node.start : node.end])
        )
        for node in set(chosen)
    }
    return [reasons[node] for node in chosen]
