"""Search a large catalogue through a compressed copy of its vectors, made by Faiss.

Every two or four numbers of a vector become a code of four bits, so a scan reads a sixteenth of the memory or
half of that. It proposes some hundreds of items, which are then scored exactly. An index of clusters saves little:
on models of real logs it had to read half of them or more to keep 99% of the top 10.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.errors import reading
from dht4rec.model.hardware.cpus import usable_cpus
from dht4rec.model.retrieval.base import best_of, highest
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.retrieval.selection import Selection

_HEAD_SHARE = 128
"""The items with the highest biases, one in this many, are always scored exactly. They fill most lists, and
being outliers they compress worst."""
_NARROW_SHARE = 32
"""A filter that allows under one item in this many is quicker to score exactly."""
_ROWS_PER_BLOCK = 64
"""Faiss scans so many items at a time. That takes a fifth less than with its own 32."""
_TRAINING_ROWS = 20_000
_ROWS_ADDED_AT_ONCE = 65_536


class IndexRetriever:
    def __init__(self, index: Any, table: ItemTable, rescored: int) -> None:
        """`rescored` is how many proposals are scored exactly for a list of 10."""
        self._index, self._table, self._rescored = index, table, rescored
        self._exact = ExactRetriever(table)
        self._head_rows = np.sort(highest(table.biases, len(table) // _HEAD_SHARE + 1))
        self._head_vectors, self._head_biases = table.vectors[self._head_rows], table.biases[self._head_rows]
        self._is_head = np.zeros(len(table), np.bool_)
        self._is_head[self._head_rows] = True

    @classmethod
    def load(cls, path: Path, table: ItemTable, rescored: int) -> "IndexRetriever":
        with reading(path):
            return cls(faiss.deserialize_index(np.fromfile(path, dtype=np.uint8)), table, rescored)

    def shortlist(self, interests_BW: NDArray[np.float32], selections: Sequence[Selection]) -> list[Rows]:
        return list(map(self._shortlist, interests_BW, selections))

    def _shortlist(self, interest: NDArray[np.float32], selection: Selection) -> Rows:
        allowed, depth = selection.filter, selection.k + len(selection.excluded)
        count = depth + int(self._rescored * math.sqrt(max(selection.k, 10) / 10))
        if allowed.trained_count * _NARROW_SHARE < len(self._table) or allowed.trained_count < count:
            return self._exact.shortlist(interest[None], [selection])[0]

        rows = None
        if allowed.trained_count * 2 > len(self._table):
            # Filtering afterwards is quicker, unless the filter happens to remove what this user likes best.
            rows = self._search(interest, count * len(self._table) // allowed.trained_count)
            rows = rows[allowed.mask[rows]]
        if rows is None or len(rows) * 4 < count * 3:
            rows = self._search(interest, count, allowed.bitmap)

        head_scores = self._head_vectors @ interest + self._head_biases
        if allowed.trained_count < len(self._table):
            head_scores[~allowed.mask[self._head_rows]] = -np.inf
        rows = rows[~self._is_head[rows]]
        scores = self._table.vectors.take(rows, axis=0) @ interest + self._table.biases.take(rows)
        rows = best_of(
            np.concatenate([self._head_rows, rows]), np.concatenate([head_scores, scores]), selection
        )
        return rows if len(rows) == selection.k else self._exact.shortlist(interest[None], [selection])[0]

    def _search(
        self, interest: NDArray[np.float32], count: int, bitmap: NDArray[np.uint8] | None = None
    ) -> Rows:
        options = None
        if bitmap is not None:
            options = faiss.SearchParameters()
            # Faiss holds only pointers, so the selector needs a name for as long as the search runs.
            options.sel = selector = faiss.IDSelectorBitmap(len(bitmap), faiss.swig_ptr(bitmap))  # noqa: F841
        rows: Rows = self._index.search(_extended(interest[None], 1.0), count, params=options)[1][0]
        return rows[rows >= 0]


def build_index(table: ItemTable, numbers_per_code: int) -> Any:
    faiss.omp_set_num_threads(min(faiss.omp_get_max_threads(), usable_cpus()))
    sample = np.random.default_rng(0).permutation(len(table))[:_TRAINING_ROWS]
    training = _extended(table.vectors[sample], table.biases[sample])
    width = training.shape[1]
    codes = width // numbers_per_code
    # Vectors vary in few directions, and this gives each code a like share of them. A shift would change scores.
    rotation = faiss.PCAMatrix(width, codes * numbers_per_code)
    rotation.balanced_bins, rotation.have_bias = codes, False
    compressed = faiss.IndexPQFastScan(rotation.d_out, codes, 4, faiss.METRIC_INNER_PRODUCT, _ROWS_PER_BLOCK)
    index = faiss.IndexPreTransform(rotation, compressed)
    index.train(training)
    for first in range(0, len(table), _ROWS_ADDED_AT_ONCE):
        rows = slice(first, first + _ROWS_ADDED_AT_ONCE)
        index.add(_extended(table.vectors[rows], table.biases[rows]))
    return index


def index_bytes(index: Any) -> bytes:
    return bytes(faiss.serialize_index(index))


def _extended(vectors_NW: NDArray[np.float32], last: NDArray[np.float32] | float) -> NDArray[np.float32]:
    """Add a pair of numbers that holds an item's bias, or a query's 1, so that a score is one dot product."""
    count, width = vectors_NW.shape
    extended = np.zeros((count, width + width % 2 + 2), dtype=np.float32)
    extended[:, :width], extended[:, -1] = vectors_NW, last
    return extended
