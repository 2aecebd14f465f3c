"""Containers that a change renews cheaply, while those who hold the old one go on reading it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")
_NARROW_SHARE = 6
"""Fetching scattered vectors costs several times as much as scanning, so it pays below one in this many."""


class LayeredMap(Generic[_Key, _Value]):
    """A change copies only a small layer of recent entries, which now and then joins the large one."""

    def __init__(self, settled: dict[_Key, _Value], recent: dict[_Key, _Value] | None = None) -> None:
        self._settled, self._recent = settled, recent or {}

    def __bool__(self) -> bool:
        return bool(self._settled or self._recent)

    def get(self, key: _Key) -> _Value | None:
        return self._recent.get(key, self._settled.get(key))

    def get_each(self, keys: Iterable[_Key], defaults: Iterator[_Value]) -> Iterator[_Value]:
        """`keys` is read more than once."""
        for layer in (self._settled, self._recent):
            if layer:
                defaults = map(layer.get, keys, defaults)
        return defaults

    def to_dict(self) -> dict[_Key, _Value]:
        return self._settled | self._recent

    def updated(self, entries: dict[_Key, _Value]) -> LayeredMap[_Key, _Value]:
        """It may keep `entries`, which must not change afterwards."""
        if not entries:
            return self
        if not self:
            return LayeredMap(entries)
        recent = self._recent | entries
        # At about the root of the size, copying the layer and settling it cost the same over time.
        if len(recent) > 2 * math.isqrt(len(self._settled)):
            return LayeredMap(self._settled | recent)
        return LayeredMap(self._settled, recent)


@dataclass(slots=True)
class _VectorLog:
    """Vectors are only appended, so what a snapshot points at never changes. The first is all zeros."""

    vectors: NDArray[np.float32]
    filled: int


class AddedVectors:
    """The vectors of the items that a model was not trained on. An item without one has zeros."""

    def __init__(self, log: _VectorLog, slots: NDArray[np.int32]) -> None:
        self._log, self._slots = log, slots
        self._vectors = log.vectors[: log.filled]
        self.count = len(slots)

    @classmethod
    def empty(cls, width: int) -> AddedVectors:
        return cls(_VectorLog(np.zeros((1, width), np.float32), 1), np.empty(0, np.int32))

    def at(self, positions: Rows) -> NDArray[np.float32]:
        return self._vectors.take(self._slots[positions], axis=0)

    def products(self, vector: NDArray[np.float32]) -> NDArray[np.float32]:
        return (self._vectors @ vector).take(self._slots)

    def scorer(self, vector: NDArray[np.float32]) -> Callable[[Rows], NDArray[np.float32]]:
        """Return a function from positions to dot products. However often it is called, it scans only once."""
        scanned: NDArray[np.float32] | None = None

        def products_at(positions: Rows) -> NDArray[np.float32]:
            nonlocal scanned
            if scanned is None:
                if len(positions) * _NARROW_SHARE < len(self._vectors):
                    return self.at(positions) @ vector
                scanned = self._vectors @ vector
            return scanned.take(self._slots.take(positions))

        return products_at

    @cached_property
    def norms(self) -> NDArray[np.float32]:
        norms: NDArray[np.float32] = np.sqrt(np.vecdot(self._vectors, self._vectors))
        return norms.take(self._slots)

    def updated(
        self, count: int, cleared: Rows, positions: Rows, vectors: NDArray[np.float32]
    ) -> AddedVectors:
        """Return `count` items, of which those in `cleared` have no vector and those at `positions` a new one."""
        log, slots = self._log, with_entries(self._slots, count, cleared, 0)
        if log.filled + len(vectors) > len(log.vectors):
            slots[positions] = 0
            kept = slots.nonzero()[0]
            room = 2 * (1 + len(kept) + len(vectors))  # Memory that is never written to costs nothing.
            log = _VectorLog(np.zeros((room, vectors.shape[1]), np.float32), 1 + len(kept))
            log.vectors[1 : log.filled] = self._vectors[slots[kept]]
            slots[kept] = np.arange(1, log.filled)
        slots[positions] = np.arange(log.filled, log.filled + len(vectors))
        log.vectors[log.filled : log.filled + len(vectors)] = vectors
        log.filled += len(vectors)
        return AddedVectors(log, slots)


def with_entries(
    array: NDArray[Any], length: int, positions: Rows, entries: Any, blank: Any = 0
) -> NDArray[Any]:
    """Return a copy that is lengthened with `blank` and has some entries set."""
    grown = np.empty(length, array.dtype)
    grown[: len(array)], grown[len(array) :] = array, blank
    grown[positions] = entries
    return grown
