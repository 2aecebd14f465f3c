"""The bytes of a history, in both stores.

A history is a header, then three columns: times, item ids, types. Columns decode with one call each, where
rows would cost a Python step per event. That is layout 1, which release 0.1.0 reads too. Only a history with
values has layout 2, which ends in the position and the amount of each value, and then their number.
"""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from dht4rec.model.arrays import any_true
from dht4rec.model.errors import InputError
from dht4rec.model.events.history import History
from dht4rec.service.stores.base import StoreRefusedError

_HEADER = struct.Struct("<BII")
"""The layout, the number of events, and the size of the id column in bytes."""
_PLAIN, _WITH_VALUES = 1, 2
_VALUE, _VALUE_COUNT = struct.Struct("<Id"), struct.Struct("<I")
_TIME_BYTES = 6
_TIME_MASK = np.array(2**48 - 1, "<i8")
_END = "\x1f"
"""Ends each id and type, neither of which can hold a control character."""
_NO_TIMES = np.empty(0, dtype=np.int64)


def columns_of(history: History) -> list[list[Any]]:
    """One list for each field of `Event`, in its order, which is also that of `encode_history`."""
    optional: list[list[Any]] = [
        [*(column or [None] * len(history))] for column in (history.types, history.values)
    ]
    return [[*history.item_ids], history.timestamps_ms.tolist(), *optional]


def encode_history(
    item_ids: Sequence[str],
    times_ms: Sequence[int],
    types: Sequence[str | None],
    values: Sequence[float | None] = (),
) -> bytes:
    times = bytearray(struct.pack(f"<{len(times_ms)}q", *times_ms))
    del times[7::8], times[6::7]  # Six of the eight bytes reach past the year 9999.
    id_column = encode_texts(item_ids)
    columns: list[bytes | bytearray] = [
        times,
        id_column,
        encode_texts([name or "" for name in types]) if any(types) else b"",
    ]
    if value_count := len(values) - values.count(None):
        columns += [_VALUE.pack(at, value) for at, value in enumerate(values) if value is not None]
        columns.append(_VALUE_COUNT.pack(value_count))
    header = _HEADER.pack(_WITH_VALUES if value_count else _PLAIN, len(item_ids), len(id_column))
    return b"".join([header, *columns])


def encode_texts(values: Sequence[str]) -> bytes:
    text = _END.join(values) + _END
    if text.count(_END) != len(values):
        raise InputError("An id cannot hold a control character.")
    return text.encode()


def decode_texts(encoded: bytes) -> list[str]:
    return encoded[:-1].decode().split(_END)


def decode_history(encoded: bytes | None) -> History:
    return in_order(decode_as_sent(encoded))


def decode_if_readable(encoded: bytes | None) -> History | None:
    history = _decode(encoded)
    return None if history is None else in_order(history)


def in_order(history: History) -> History:
    """Give an event from the future the time of the one that followed it."""
    if not any_true(history.timestamps_ms[1:] < history.timestamps_ms[:-1]):
        return history
    times = np.minimum.accumulate(history.timestamps_ms[::-1])[::-1]
    return History(history.item_ids, times, history.types, history.values)


def decode_as_sent(encoded: bytes | None) -> History:
    history = _decode(encoded)
    if history is None:
        raise StoreRefusedError(
            "A stored history is damaged, or a newer release wrote it. Upgrade dht4rec, or delete that user."
        )
    return history


def _decode(encoded: bytes | None) -> History | None:
    if encoded is None:
        return History((), _NO_TIMES)
    try:
        layout, count, id_bytes = _HEADER.unpack_from(encoded)
        ids_start = _HEADER.size + count * _TIME_BYTES
        ids_end = ids_start + id_bytes
        item_ids = encoded[ids_start : ids_end - 1].decode().split(_END)
        values, types_end = (
            _decode_values(encoded, len(item_ids)) if layout == _WITH_VALUES else (None, len(encoded))
        )
        types: Sequence[str | None] | None = None
        if types_end > ids_end:
            types = names = decode_texts(encoded[ids_end:types_end])
            if not all(names):
                types = [name or None for name in names]
        is_whole = ids_end <= types_end and count == len(item_ids) == len(types or item_ids)
        if layout in (_PLAIN, _WITH_VALUES) and is_whole:
            # Overlapping eight-byte reads, six bytes apart: the mask drops what belongs to the next time.
            times = np.ndarray(count, _TIME_MASK.dtype, encoded, _HEADER.size, (_TIME_BYTES,)).copy()
            times &= _TIME_MASK
            return History(item_ids, times, types, values)
    except (struct.error, IndexError, TypeError, ValueError):
        pass
    return None


def _decode_values(encoded: bytes, count: int) -> tuple[list[float | None], int]:
    """Return a value or None for each event, and where the values start."""
    end = len(encoded) - _VALUE_COUNT.size
    start = end - _VALUE_COUNT.unpack_from(encoded, end)[0] * _VALUE.size
    values: list[float | None] = [None] * count
    for at, value in _VALUE.iter_unpack(encoded[start:end]):
        values[at] = value
    return values, start
