"""What the network reads, in training and in serving. Array names end in their axes: B batch, L events."""

from collections.abc import Sequence
from hashlib import blake2b
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.inputs.gaps import PADDING, gap_buckets


class EventColumns(NamedTuple):
    """All that the network's inputs are made from. Each field has an entry for each event, oldest first."""

    rows: Rows
    timestamps_ms: NDArray[np.int64]

    def at(self, positions: slice | NDArray[np.intp]) -> "EventColumns":
        return EventColumns(*map(itemgetter(positions), self))

    def newest(self, count: int) -> "EventColumns":
        return self if len(self.rows) <= count else self.at(slice(-count, None))

    def cache_key(self, catalogue: Catalogue) -> bytes:
        """Digest every field, so that a cached vector can never be stale."""
        digest, rows = blake2b(b"".join(map(np.ndarray.tobytes, self)), digest_size=16), self.rows
        if catalogue.holds_added(rows):
            # A trained row's vector is fixed, but an added item's follows its title and categories.
            digest.update(catalogue.vectors_at(rows[rows >= catalogue.trained_count]).tobytes())
        return digest.digest()


class NetworkInputs(NamedTuple):
    """The network's arguments in order, under the names that the ONNX files give them."""

    vectors: NDArray[np.float32]
    gaps: NDArray[np.int64]


class Windows(NamedTuple):
    """A batch of windows, padded on the left. Padding has the gap 0 and any row."""

    catalogue: Catalogue
    rows_BL: Rows
    gaps_BL: NDArray[np.int64]

    @classmethod
    def of(cls, catalogue: Catalogue, windows: Sequence[EventColumns]) -> "Windows":
        if len(windows) == 1:
            return cls(catalogue, windows[0].rows[None], gap_buckets(windows[0].timestamps_ms)[None])
        lengths = np.array([len(window.rows) for window in windows])
        events, ends = EventColumns._make(map(np.concatenate, zip(*windows, strict=True))), lengths.cumsum()
        _, rows_BL, gaps_BL = pad_windows(events, ends - lengths, ends)
        # Padding's row can sway a score's last digit, and stored models have always been served with row 0.
        return cls(catalogue, np.where(gaps_BL == PADDING, 0, rows_BL), gaps_BL)

    def inputs(self) -> NetworkInputs:
        return NetworkInputs(self.catalogue.vectors_at(self.rows_BL), self.gaps_BL)


def pad_windows(
    events: EventColumns, starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> tuple[NDArray[np.int64], Rows, NDArray[np.int64]]:
    """Return the positions, rows and gaps of the events in each [start, end), padded on the left to the longest."""
    positions_BL = ends[:, None] + np.arange(-int((ends - starts).max()), 0)
    present_BL = positions_BL >= starts[:, None]
    positions_BL = np.maximum(positions_BL, starts[:, None])
    # Padding has no time, so the first event's gap is unknown, as it is without padding.
    gaps_BL = gap_buckets(events.timestamps_ms[positions_BL] * present_BL)
    return positions_BL, events.rows[positions_BL], np.where(present_BL, gaps_BL, PADDING)
