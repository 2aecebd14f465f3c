"""An item's vector from its title, categories and attributes, which is how an item added after training gets one."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain, islice, repeat
from operator import add, itemgetter
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item import Item
from dht4rec.model.catalogue.string_table import UNKNOWN, Arrays, Texts

MAX_TOKENS = 32
MAX_ATTRIBUTE_TOKENS = 16
_LONGEST_VALUE = 100
_ITEMS_AT_ONCE = 1024
# Scripts written without spaces give one token a character.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]{2,}")
_ASCII_WORD = re.compile(r"[a-z0-9]{2,}")


def content_tokens(title: str | None, categories: Iterable[str] | None) -> list[str]:
    """An item's distinct categories and title words. Stored models depend on this spelling."""
    tokens = [f"category:{category.casefold()}" for category in categories or ()]
    tokens += [f"word:{word}" for word in _WORD.findall((title or "").casefold())]
    return list(dict.fromkeys(tokens))[:MAX_TOKENS]


def attribute_tokens(item: Item) -> list[str]:
    """An item's short texts and the entries of its lists, each after its attribute's name, which can hold no tab.

    Stored models depend on this spelling.
    """
    return [
        f"attribute:{name}\t{text}"
        for name, value in sorted((item.attributes or {}).items())
        if isinstance(value, str | tuple | list)
        for text in ([value] if isinstance(value, str) else dict.fromkeys(value[:MAX_ATTRIBUTE_TOKENS]))
        if len(text) <= _LONGEST_VALUE
    ]


@dataclass(frozen=True, eq=False)
class ContentTables:
    name: ClassVar[str] = "content"
    tokens: Sequence[str]
    vectors: NDArray[np.float32]
    bias: float
    """The bias of an item that is known by its content alone."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(Texts(arrays, "tokens").to_list(), arrays["vectors"], float(arrays["bias"]))

    def to_arrays(self) -> Arrays:
        vectors, bias = np.asarray(self.vectors, np.float32), np.array(self.bias, np.float32)
        return {**Texts.pack("tokens", self.tokens), "vectors": vectors, "bias": bias}

    def vectors_of(
        self, items: Sequence[Item], attributes: Mapping[str, Sequence[Any]]
    ) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Return the sums of the known tokens' vectors over the root of their number, and which items have any.

        `attributes` has each item's value by name. A start may bring hundreds of
        thousands of items, so each step is one pass over a field.
        """
        of_attributes: Iterator[tuple[int, ...]] = repeat((), len(items))
        for name, values in sorted(attributes.items()):
            of_attributes = map(add, of_attributes, map(cache(partial(self._attribute_rows, name)), values))
        of_attributes = map(itemgetter(slice(MAX_ATTRIBUTE_TOKENS)), of_attributes)

        vectors = np.zeros((len(items), self.vectors.shape[1]), np.float32)
        known = np.zeros(len(items), np.bool_)
        for first in range(0, len(items), _ITEMS_AT_ONCE):
            piece = items[first : first + _ITEMS_AT_ONCE]
            parts = [*chain(*zip(*self._content_rows(piece), islice(of_attributes, len(piece)), strict=True))]
            tokens = np.array([*chain(*parts)], np.int64)
            owners = (np.arange(len(parts)) // 3).repeat([*map(len, parts)])[tokens != UNKNOWN]
            tokens, counts = tokens[tokens != UNKNOWN], np.bincount(owners, minlength=len(piece))
            starts, known[first : first + len(piece)] = counts.cumsum() - counts, counts > 0
            for count in set(counts.tolist()) - {0}:
                alike = (counts == count).nonzero()[0]
                tokens_TN = tokens[starts[alike] + np.arange(count)[:, None]]
                vectors[first + alike] = self.vectors.take(tokens_TN, axis=0).sum(axis=0) / math.sqrt(count)
        return vectors, known

    def _content_rows(self, items: Sequence[Item]) -> tuple[list[Collection[int]], list[Collection[int]]]:
        """Return each item's rows for its categories, and for its words, among which may be UNKNOWN."""
        titles = [(item.title or "").casefold() for item in items]
        words = [*map((_ASCII_WORD if "".join(titles).isascii() else _WORD).findall, titles)]
        categories = [item.categories or () for item in items]
        of_categories: list[Collection[int]] = [*map(cache(partial(self._token_rows, None)), categories)]
        word_row, unknown = self._word_rows.get, repeat(UNKNOWN)
        of_words: list[Collection[int]] = [dict.fromkeys(map(word_row, each, unknown)) for each in words]
        for at in (np.add([*map(len, words)], [*map(len, categories)]) > MAX_TOKENS).nonzero()[0].tolist():
            of_categories[at], of_words[at] = self._token_rows(items[at].title, categories[at]), ()
        return of_categories, of_words

    def _attribute_rows(self, name: str, value: Any) -> tuple[int, ...]:
        tokens = attribute_tokens(Item("", attributes={name: value}))
        return tuple(self._rows[token] for token in tokens if token in self._rows)

    @cached_property
    def attribute_names(self) -> list[str]:
        """The attributes that have a say in a vector."""
        tokens = (token.removeprefix("attribute:") for token in self.tokens if token.startswith("attribute:"))
        return sorted({token.partition("\t")[0] for token in tokens})

    def _token_rows(self, title: str | None, categories: Iterable[str]) -> list[int]:
        return [self._rows[token] for token in content_tokens(title, categories) if token in self._rows]

    @cached_property
    def _word_rows(self) -> dict[str, int]:
        return {
            token.removeprefix("word:"): row for token, row in self._rows.items() if token.startswith("word:")
        }

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {token: row for row, token in enumerate(self.tokens)}
