"""Texts, lists and an id index held in flat arrays.

Flat arrays can be memory-mapped, so workers share one copy and a million items load at once. Each class
reads its arrays from a mapping under a name, and its `pack` makes them.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise, repeat
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]
Rows = NDArray[np.int64]

NO_ROWS: Rows = np.empty(0, dtype=np.int64)
UNKNOWN = -1
"""The row of an id that is not there. NumPy would take it for the last row, so drop it before indexing."""

_REMEMBERED_TEXTS = 20_000

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Memo(dict[_Key, _Value]):
    """A bounded dict that fills itself. A hit runs no Python code, and it forms no reference cycle."""

    def __init__(self, compute: Callable[[_Key], _Value], limit: int) -> None:
        self._compute = compute
        self._limit = limit

    def __missing__(self, key: _Key) -> _Value:
        if len(self) >= self._limit:
            self.clear()
        value = self[key] = self._compute(key)
        return value


class Lists:
    """A sequence of lists of numbers."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self.values = arrays[f"{name}.values"]
        self.offsets: Rows = arrays[f"{name}.offsets"]
        # Indexing a memoryview is several times quicker than indexing an array.
        self._values = self.values.data
        self._offsets = self.offsets.data

    @staticmethod
    def pack(name: str, lists: Sequence[Sequence[int]]) -> Arrays:
        values = np.fromiter(chain.from_iterable(lists), dtype=np.int32)
        return _list_arrays(name, values, [len(entry) for entry in lists])

    @staticmethod
    def pack_groups(name: str, values: NDArray[Any], groups: NDArray[Any], count: int) -> Arrays:
        """Make `count` lists, and put each value into the one that `groups` names."""
        grouped = values[np.argsort(groups, kind="stable")].astype(np.int32)
        return _list_arrays(name, grouped, np.bincount(groups, minlength=count))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: int) -> memoryview:
        return self._values[self._offsets[index] : self._offsets[index + 1]]


class Texts:
    """A sequence of texts."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self.encoded = Lists(arrays, name)

    @staticmethod
    def pack(name: str, texts: Iterable[str]) -> Arrays:
        encoded = [encode(text) for text in texts]
        values = np.frombuffer(b"".join(encoded), dtype=np.uint8)
        return _list_arrays(name, values, [len(text) for text in encoded])

    def __len__(self) -> int:
        return len(self.encoded)

    def __getitem__(self, index: int) -> str:
        return str(self.encoded[index], "utf-8", "surrogatepass")

    def to_list(self) -> list[str]:
        encoded, spans = self.encoded.values.tobytes(), pairwise(self.encoded.offsets.tolist())
        return [encoded[start:end].decode("utf-8", "surrogatepass") for start, end in spans]


class Names(Texts):
    """Distinct texts with a hash table, so that a text's position can be found too."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        super().__init__(arrays, name)
        self._buckets = Lists(arrays, f"{name}.buckets")
        self._bucket_count = len(self._buckets)

    @staticmethod
    def pack(name: str, texts: Iterable[str]) -> Arrays:
        listed = list(texts)
        count = max(len(listed), 1)
        buckets = np.array([crc32(encode(text)) % count for text in listed], dtype=np.int64)
        table = Lists.pack_groups(f"{name}.buckets", np.arange(len(listed)), buckets, count)
        return {**Texts.pack(name, listed), **table}

    def find(self, text: str) -> int:
        """Return the text's position, or UNKNOWN."""
        wanted = encode(text)
        for position in self._buckets[crc32(wanted) % self._bucket_count]:
            if self.encoded[position] == wanted:
                return position
        return UNKNOWN

    def find_each(self, texts: Collection[str]) -> Iterator[int]:
        if 2 * len(texts) <= len(self):
            return map(self.find, texts)
        positions = {text: position for position, text in enumerate(self.to_list())}
        return map(positions.get, texts, repeat(UNKNOWN))


class TextLists:
    """A sequence of lists of texts, which also finds the lists that hold a text."""

    def __init__(self, arrays: Arrays, lists: str, texts: str, holders: str) -> None:
        self.texts = Names(arrays, texts)
        """The most common first."""
        self._lists = Lists(arrays, lists)
        self._holders = Lists(arrays, holders)
        self._text_at = Memo(self.texts.__getitem__, _REMEMBERED_TEXTS)

    @staticmethod
    def pack(lists: str, texts: str, holders: str, entries: Sequence[Sequence[str]]) -> Arrays:
        counts = Counter(chain.from_iterable(entries))
        positions = {text: position for position, (text, _) in enumerate(counts.most_common())}
        by_list = Lists.pack(lists, [[positions[text] for text in entry] for entry in entries])
        indices = np.repeat(np.arange(len(entries)), np.diff(by_list[f"{lists}.offsets"]))
        by_text = Lists.pack_groups(holders, indices, by_list[f"{lists}.values"], len(positions))
        return {**Names.pack(texts, positions), **by_list, **by_text}

    def __len__(self) -> int:
        return len(self._lists)

    def __getitem__(self, index: int) -> tuple[str, ...]:
        return tuple(map(self._text_at.__getitem__, self._lists[index]))

    def holding(self, text: str) -> Rows:
        position = self.texts.find(text)
        return NO_ROWS if position == UNKNOWN else np.asarray(self._holders[position], dtype=np.int64)


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def _list_arrays(name: str, values: NDArray[Any], lengths: Sequence[int] | NDArray[Any]) -> Arrays:
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    offsets[1:] = np.cumsum(lengths)
    return {f"{name}.values": values, f"{name}.offsets": offsets}
