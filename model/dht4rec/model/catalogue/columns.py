"""The values of one type that one attribute has, by row.

A column never changes: `updated` makes another. Its array ends in a missing value, which stands for all later
rows too, so adding an item leaves the columns that it has no value in as they are.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item import MAX_WHOLE_NUMBER, AttributeType
from dht4rec.model.catalogue.snapshots import with_entries
from dht4rec.model.catalogue.string_table import UNKNOWN, Names, Rows, TextLists

Mask = NDArray[np.bool_]
_SPARE_VALUES = 1024


class Column(ABC):
    """The masks that it returns are as long as its array."""

    type: AttributeType

    def __init__(self) -> None:
        self.stamp = object()
        """Lets a cache tell that the column has changed, without keeping the old one alive."""

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.present()))

    @abstractmethod
    def present(self) -> Mask: ...

    @abstractmethod
    def values_at(self, rows: Rows) -> list[Any]:
        """None stands for a missing value."""

    @abstractmethod
    def among(self, values: Collection[Any]) -> Mask:
        """The rows whose value is one of these, or whose list holds one."""

    @abstractmethod
    def updated(self, rows: Rows, values: Sequence[Any]) -> Column:
        """`rows` are distinct, and None removes a value."""


class NumberColumn(Column):
    """Numbers, or booleans as 0 and 1. NaN is a missing value."""

    def __init__(self, type: AttributeType, numbers: NDArray[np.float64] | None = None) -> None:
        super().__init__()
        self.type = type
        self.numbers = np.full(1, np.nan) if numbers is None else numbers

    def present(self) -> Mask:
        return ~np.isnan(self.numbers)

    def numbers_at(self, rows: Rows) -> NDArray[np.float64]:
        return self.numbers.take(rows, mode="clip")

    def values_at(self, rows: Rows) -> list[Any]:
        convert = bool if self.type == "boolean" else _whole_if_possible
        return [convert(number) if number == number else None for number in self.numbers_at(rows).tolist()]

    def among(self, values: Collection[Any]) -> Mask:
        return np.isin(self.numbers, np.array(list(values), np.float64))

    def updated(self, rows: Rows, values: Sequence[Any]) -> Column:
        numbers = np.array(values, np.float64)
        if np.array_equal(numbers, self.numbers_at(rows), equal_nan=True):
            return self
        return NumberColumn(self.type, _set(self.numbers, rows, numbers, np.nan))


class _Vocabulary:
    """The values that codes stand for: the model's, then posted ones. It only grows, so snapshots share it."""

    def __init__(self, trained: Names | TextLists | None) -> None:
        self.trained = trained
        self.first_posted = 0 if trained is None else len(trained)
        self.posted: list[Any] = []
        self.posted_codes: dict[Any, int] = {}
        self.posted_holders: dict[str, list[int]] = {}
        """By text, the codes of the posted lists that hold it."""

    def __len__(self) -> int:
        return self.first_posted + len(self.posted)

    def __getitem__(self, code: int) -> Any:
        if self.trained is None or code >= self.first_posted:
            return self.posted[code - self.first_posted]
        return self.trained[code]

    def find(self, value: Any) -> int:
        code = self.posted_codes.get(value, UNKNOWN)
        return self.trained.find(value) if code == UNKNOWN and isinstance(self.trained, Names) else code

    def add(self, value: Any) -> int:
        if (code := self.find(value)) == UNKNOWN:
            code = self.posted_codes[value] = len(self)
            self.posted.append(value)
            for text in value if isinstance(value, tuple) else ():
                self.posted_holders.setdefault(text, []).append(code)
        return code


class CodedColumn(Column):
    """Each row has the code of its value, or UNKNOWN."""

    def __init__(
        self, codes: NDArray[np.int32] | None = None, values: Names | TextLists | _Vocabulary | None = None
    ) -> None:
        super().__init__()
        self.codes = np.full(1, UNKNOWN, np.int32) if codes is None else codes
        self._vocabulary = values if isinstance(values, _Vocabulary) else _Vocabulary(values)

    def present(self) -> Mask:
        return np.not_equal(self.codes, UNKNOWN)

    def codes_at(self, rows: Rows) -> NDArray[np.int32]:
        return self.codes.take(rows, mode="clip")

    def values_at(self, rows: Rows) -> list[Any]:
        codes, vocabulary = self.codes_at(rows).tolist(), self._vocabulary
        return [*map({code: vocabulary[code] for code in set(codes) if code != UNKNOWN}.get, codes)]

    def where(self, holds: Callable[[Any], bool]) -> Mask:
        """This runs Python once for each distinct value."""
        codes = np.unique(self.codes)[1:].tolist()
        return self._with_codes([[code for code in codes if holds(self._vocabulary[code])]])

    def updated(self, rows: Rows, values: Sequence[Any]) -> Self:
        vocabulary = self._vocabulary
        known = {
            value: UNKNOWN if value is None else vocabulary.add(value) for value in dict.fromkeys(values)
        }
        codes = np.fromiter(map(known.__getitem__, values), np.int32, len(values))
        if np.array_equal(codes, self.codes_at(rows)):
            return self
        codes = _set(self.codes, rows, codes, UNKNOWN)
        if len(vocabulary.posted) > 2 * len(codes) + _SPARE_VALUES:
            # Most values are ones that no item has any more.
            posted, fresh = codes >= vocabulary.first_posted, _Vocabulary(vocabulary.trained)
            codes[posted] = [fresh.add(vocabulary[code]) for code in codes[posted].tolist()]
            vocabulary = fresh
        return self.__class__(codes, vocabulary)

    def _with_codes(self, groups: Sequence[Sequence[int] | Rows]) -> Mask:
        # The spare entry at the end is what UNKNOWN reads.
        wanted = np.zeros(len(self._vocabulary) + 1, np.bool_)
        for codes in groups:
            wanted[codes] = True
        return wanted.take(self.codes)


class TextColumn(CodedColumn):
    type = "text"

    def among(self, values: Collection[Any]) -> Mask:
        codes = [code for code in map(self._vocabulary.find, values) if code != UNKNOWN]
        return np.equal(self.codes, codes[0]) if len(codes) == 1 else self._with_codes([codes])


class ListColumn(CodedColumn):
    """Two rows with the same list may have different codes."""

    type = "list"

    def among(self, values: Collection[Any]) -> Mask:
        trained, posted = self._vocabulary.trained, self._vocabulary.posted_holders
        # Copies, since an update may be appending to these lists.
        groups: list[Sequence[int] | Rows] = [posted[text].copy() for text in values if text in posted]
        return self._with_codes(
            [*groups, *(map(trained.holding, values) if isinstance(trained, TextLists) else ())]
        )

    def was_posted(self, text: str) -> bool:
        """Whether a posted list holds the text, or once did."""
        return text in self._vocabulary.posted_holders

    @cached_property
    def posted_texts(self) -> list[str]:
        codes = np.unique(self.codes[self.codes >= self._vocabulary.first_posted]).tolist()
        return list(dict.fromkeys(text for code in codes for text in self._vocabulary[code]))


def empty_column(type: AttributeType) -> Column:
    if type == "text":
        return TextColumn()
    return ListColumn() if type == "list" else NumberColumn(type)


def _set(array: NDArray[Any], rows: Rows, entries: NDArray[Any], missing: float) -> NDArray[Any]:
    return with_entries(array, max(len(array), int(rows.max()) + 2), rows, entries, missing)


def _whole_if_possible(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) <= MAX_WHOLE_NUMBER else number
