"""Starting vectors from counts: items that occur near each other begin close together."""

import time

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dht4rec.training.counting.neighbours import count_nearby
from dht4rec.training.dataset.sequences import Sequences

_WEIGHT_BY_DISTANCE = {distance: 1 / distance for distance in range(1, 11)}


def starting_vectors(
    sequences: Sequences, width: int, smoothing: int, random: np.random.Generator, deadline: float
) -> NDArray[np.float32]:
    """Random vectors with unit variance, averaged `smoothing` times with those of neighbouring items.

    That is subspace iteration: the more rounds, the nearer to the co-occurrence graph's leading eigenvectors.
    The rounds stop at the deadline, on the monotonic clock.
    """
    vectors = random.standard_normal((len(sequences.item_ids), width), dtype=np.float32)
    if not smoothing or len(vectors) <= width or time.monotonic() >= deadline:
        return vectors
    graph = _co_occurrence(sequences)
    for _ in range(smoothing):
        vectors = graph @ vectors + 0.1 * vectors
        strengths, axes = np.linalg.eigh(vectors.T @ vectors)
        vectors = vectors @ (axes / np.sqrt(np.maximum(strengths, 1e-6 * strengths.max())))
        if time.monotonic() >= deadline:
            break
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors * np.sqrt(width) / np.maximum(lengths, 1e-12), dtype=np.float32)


def _co_occurrence(sequences: Sequences) -> sparse.csr_array:
    """Pairs of different items weighted by 1/distance, symmetric, and divided by the root of both items' totals."""
    every_item = np.arange(len(sequences.item_ids))
    [(_, graph)] = count_nearby(sequences, [every_item], _WEIGHT_BY_DISTANCE)
    graph = graph - sparse.diags_array(graph.diagonal())
    graph = graph + graph.T
    scale = sparse.diags_array(1 / np.sqrt(np.maximum(graph.sum(axis=1), 1e-6)))
    return sparse.csr_array(scale @ graph @ scale)
