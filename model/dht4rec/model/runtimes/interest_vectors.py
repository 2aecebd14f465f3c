"""Interest vectors for many windows: from the cache where possible, else from the network, in batches."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.errors import ModelError
from dht4rec.model.explain.reasons import estimate_effects
from dht4rec.model.inputs.windows import EventColumns, Windows, pad_windows
from dht4rec.model.runtimes.base import Batching, Runtime

_Value = TypeVar("_Value")


@dataclass(slots=True, eq=False)
class Trace:
    """All that one pass tells of one window, with no batch axis and no padding."""

    interest_W: NDArray[np.float32]
    starts_DL: NDArray[np.bool_]
    weights_DL: NDArray[np.float32]
    estimated_LW: NDArray[np.float32]
    measured: dict[str, NDArray[np.float32]] | None = None
    """Filled in when the window is first explained. See `explain.reasons` for both kinds of effect."""


class Interests(NamedTuple):
    vectors_BW: NDArray[np.float32]
    computed: list[bool]
    """Whether the network ran for each."""
    traces: dict[int, Trace]
    """By position, for the windows that need a tree."""


class VectorCache(Generic[_Value]):
    """Keeps the vectors used most lately, in two generations. Threads can share it without a lock."""

    def __init__(self, size: int) -> None:
        self._generation_size = size // 2
        self._young: dict[bytes, _Value] = {}
        self._old: dict[bytes, _Value] = {}

    def __len__(self) -> int:
        return len(self._young) + len(self._old)

    def get(self, key: bytes) -> _Value | None:
        vector = self._young.get(key)
        if vector is None and (vector := self._old.pop(key, None)) is not None:
            self.put(key, vector)
        return vector

    def put(self, key: bytes, vector: _Value) -> None:
        if len(self._young) >= self._generation_size:
            self._old, self._young = self._young, {}
        if self._generation_size:
            self._young[key] = vector


class InterestVectors:
    """It belongs to one model version, so the cache's keys need not name the version."""

    def __init__(self, runtime: Runtime, width: int, window: int, cache_size: int) -> None:
        self.runtime = runtime
        self.cache = VectorCache[bytes](cache_size)
        # A trace holds a vector for each event, so this cache may take up to twice the memory of the other.
        self._traces = VectorCache[Trace](2 * cache_size // window)
        self._runs = VectorCache[bytes](cache_size // 2)
        self._width = width

    def interests(
        self, catalogue: Catalogue, windows: Sequence[EventColumns], explain: Sequence[bool]
    ) -> Interests:
        """A window that needs a tree takes its vector from the same pass, so that the two belong together."""
        result = Interests(np.empty((len(windows), self._width), np.float32), [True] * len(windows), {})
        missing: dict[int, bytes] = {}
        untraced: dict[int, bytes] = {}
        for position, window in enumerate(windows):
            key = window.cache_key(catalogue)
            if not explain[position] and (vector := self.cache.get(key)) is not None:
                result.vectors_BW[position] = np.frombuffer(vector, np.float32)
                result.computed[position] = False
            elif explain[position] and (trace := self._traces.get(key)) is not None:
                result.vectors_BW[position], result.traces[position] = trace.interest_W, trace
                result.computed[position] = False
            else:
                (untraced if explain[position] else missing)[position] = key

        for positions, batch in batches(catalogue, windows, list(missing), self.runtime.batching):
            vectors_BW = _finite(self.runtime.interests(batch))
            for row, position in enumerate(positions):
                result.vectors_BW[position] = vector_W = vectors_BW[row]
                self.cache.put(missing[position], vector_W.tobytes())

        if untraced:
            self._add_traces(result, catalogue, windows, untraced)
        return result

    def _add_traces(
        self, result: Interests, catalogue: Catalogue, windows: Sequence[EventColumns], keys: dict[int, bytes]
    ) -> None:
        for positions, batch in batches(catalogue, windows, list(keys), self.runtime.batching):
            vectors_BW, starts_BDL, weights_BDL, contributions_BDLW = self.runtime.explain(batch)
            result.vectors_BW[positions] = _finite(vectors_BW)
            for row, position in enumerate(positions):
                unpadded = np.s_[row, :, -len(windows[position].rows) :]
                starts, weights = starts_BDL[unpadded], weights_BDL[unpadded]
                estimated_LW = estimate_effects(starts, weights, contributions_BDLW[unpadded])
                # Copies, since a view would keep the whole batch's outputs alive in the cache.
                trace = Trace(vectors_BW[row].copy(), starts.copy(), weights.copy(), estimated_LW)
                result.traces[position] = trace
                self._traces.put(keys[position], trace)

    def interests_of_runs(
        self, catalogue: Catalogue, events: EventColumns, runs: Sequence[tuple[int, int]]
    ) -> NDArray[np.float32]:
        """Run a few short ranges of events as one batch. An event alone is cached by its item."""
        vectors_LW, times_ms = catalogue.vectors_at(events.rows), events.timestamps_ms
        keys = [
            vectors_LW[start].tobytes()
            if end - start == 1
            else blake2b(vectors_LW[start:end].tobytes() + times_ms[start:end].tobytes()).digest()
            for start, end in runs
        ]
        found = {key: vector for key in keys if (vector := self._runs.get(key)) is not None}
        if missing := {key: run for key, run in zip(keys, runs, strict=True) if key not in found}:
            _, rows_BL, gaps_BL = pad_windows(events, *np.array(list(missing.values())).T)
            for key, vector_W in zip(
                missing, self.runtime.interests(Windows(catalogue, rows_BL, gaps_BL)), strict=True
            ):
                found[key] = vector_W.tobytes()
                self._runs.put(key, found[key])
        return np.frombuffer(b"".join([found[key] for key in keys]), np.float32).reshape(len(runs), -1)

    def interests_of_subsets(
        self, catalogue: Catalogue, window: EventColumns, subsets: list[NDArray[np.intp]]
    ) -> NDArray[np.float32]:
        """Run subsets of one window's events as one batch."""
        return self.runtime.interests(Windows.of(catalogue, list(map(window.at, subsets))))


def batches(
    catalogue: Catalogue, windows: Sequence[EventColumns], positions: list[int], batching: Batching
) -> Iterator[tuple[list[int], Windows]]:
    """Group windows of like length. Each group is padded only to its longest."""
    if len(positions) < 2:
        if positions:
            yield positions, Windows.of(catalogue, [windows[positions[0]]])
        return
    lengths = {position: len(windows[position].rows) for position in positions}
    positions = sorted(positions, key=lengths.__getitem__, reverse=True)
    first = 0
    while first < len(positions):
        end, limit = first + 1, min(len(positions), first + batching.max_rows)
        # Stop where padding the rest of the group would cost more than a call of their own.
        while (
            end < limit
            and (lengths[positions[first]] - lengths[positions[end]]) * (limit - end)
            <= batching.call_cost_events
        ):
            end += 1
        yield (
            positions[first:end],
            Windows.of(catalogue, [windows[position] for position in positions[first:end]]),
        )
        first = end


def _finite(vectors_BW: NDArray[np.float32]) -> NDArray[np.float32]:
    if not math.isfinite(np.vdot(vectors_BW, vectors_BW)):
        raise ModelError("The network's output is not finite: training diverged. Lower the learning rate.")
    return vectors_BW
