"""The live catalogue: a model's own items, with the store's changes and additions laid over them."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Container, Hashable, Iterable, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.attributes import CATEGORIES, AttributeTable, Columns
from dht4rec.model.catalogue.changes import Change
from dht4rec.model.catalogue.columns import Mask
from dht4rec.model.catalogue.item import AttributeValue, Item, checked_update, merged, type_of
from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.search import closeness, fold, plain_words, word_pattern
from dht4rec.model.catalogue.snapshots import AddedVectors, LayeredMap, with_entries
from dht4rec.model.catalogue.string_table import NO_ROWS, UNKNOWN, Rows

if TYPE_CHECKING:
    from dht4rec.model.catalogue.content import ContentTables

MAX_ID_ONLY_ITEMS = 250_000
_MATCHES_COMPARED = 500
"""A search orders this many more matches than it returns, so that a close but unpopular title is found."""


class Catalogue:
    """A snapshot. A `Change` makes a new one, so a batch sees one catalogue throughout and needs no lock.

    The new one shares all that did not change. Items that the model was not trained on are "added": their rows
    follow the trained ones. An added item has a vector only if the model knows a word or category of it.
    """

    def __init__(
        self, table: ItemTable, content: ContentTables | None, attributes: AttributeTable | None = None
    ) -> None:
        self.table = table
        self.trained_count = len(table)
        self.available = table.available
        """By row, the added items included."""
        self.has_vector: Mask = np.ones(len(table), np.bool_)
        self.added = AddedVectors.empty(table.vectors.shape[1])
        self.added_bias = np.float32(content.bias if content else 0)
        self.columns = self.trained_columns = Columns.of_model(table.categories, attributes)
        self.row_map = LayeredMap[str, int]({})
        """The added items' rows. It is another object whenever an id has gained or lost a row."""
        self.masks: dict[Hashable, Any] = {}
        """The cache of filters' masks, which later snapshots share."""
        self.content, self._attributes = content, attributes
        self.updates = LayeredMap[int, Item]({})
        """By row, all the updates to an item as one. An added item that has none is known by its id alone."""
        self.shown = LayeredMap[int, Item]({})
        """By row, the titles and categories of added items, and of trained ones that have differed from the table."""
        self.searchable = LayeredMap[int, str]({})
        """By row, the searchable texts that replace the table's. A deleted item's is empty."""
        self.id_only_count = 0
        self.free_rows = NO_ROWS
        """Those of id-only items that were dropped."""

    @property
    def item_count(self) -> int:
        """How many items the model can represent."""
        return int(np.count_nonzero(self.has_vector))

    def row_of(self, item_id: str) -> int:
        return self.row_map.get(item_id) or self.table.rows[item_id]

    def rows_of(self, item_ids: Sequence[str]) -> Rows:
        """Return a row for each id, and UNKNOWN for those that have none."""
        rows = self.row_map.get_each(item_ids, map(self.table.rows.__getitem__, item_ids))
        return np.fromiter(rows, np.int64, len(item_ids))

    def rows_of_many(self, item_ids: Collection[str]) -> Rows:
        """As `rows_of`, for more ids than the table remembers."""
        rows = self.row_map.get_each(item_ids, self.table.ids.find_each(item_ids))
        return np.fromiter(rows, np.int64, len(item_ids))

    def with_vector(self, rows: Rows) -> Mask:
        """Return which of the rows, UNKNOWN among them, the model can represent."""
        known: Mask = rows != UNKNOWN
        return known & self.has_vector[rows] if self.added.count else known

    def vector_rows_of(self, item_ids: Sequence[str]) -> Rows:
        """Return a row for each id, and UNKNOWN for those that the model cannot represent."""
        rows = self.rows_of(item_ids)
        return np.where(self.has_vector[rows], rows, UNKNOWN) if self.added.count else rows

    def item_at(self, row: int) -> Item:
        """Only the id, title and categories of what this returns count. `item` gives the rest too."""
        return self.shown.get(row) or self.table.items[row]

    def items_at(self, rows: Rows) -> list[Item]:
        return list(map(self.item_at if self.shown else self.table.items.__getitem__, rows.tolist()))

    def attributes_at(self, row: int, names: Iterable[str] | None = None) -> dict[str, AttributeValue]:
        """For several rows, `columns.attributes_at` is quicker."""
        return self.columns.attributes_at(np.array([row]), names)[0]

    def item(self, item_id: str) -> Item | None:
        """Return an item with its attributes, or None if it is unknown, deleted or no more than an id."""
        row = self.row_of(item_id)
        return self._whole_items([row])[0] if self._is_described(row) else None

    def _is_described(self, row: int) -> bool:
        update = self.updates.get(row)
        return not update.deleted if update else 0 <= row < self.trained_count

    def _whole_items(self, rows: list[int]) -> list[Item]:
        attributes = self.columns.attributes_at(np.array(rows, np.int64))
        return [
            Item(item.item_id, item.title, item.categories, bool(self.available[row]), each or None)
            for row, item, each in zip(rows, map(self.item_at, rows), attributes, strict=True)
        ]

    def holds_added(self, rows: Rows) -> bool:
        return bool(self.added.count and rows.size and rows.max() >= self.trained_count)

    def vectors_at(self, rows: Rows) -> NDArray[np.float32]:
        if not self.holds_added(rows):
            return self.table.vectors.take(rows, axis=0)
        vectors = self.table.vectors.take(rows, axis=0, mode="clip")
        added = rows >= self.trained_count
        vectors[added] = self.added.at(rows[added] - self.trained_count)
        return vectors

    def biases_at(self, rows: Rows) -> NDArray[np.float32]:
        return self._column_at(self.table.biases, rows, self.added_bias)

    def popularity_at(self, rows: Rows) -> NDArray[np.float32]:
        """An added item has no events, so it ranks behind every trained one."""
        lowest = self.table.popularity[self.table.popular_rows[-1]]
        return self._column_at(self.table.popularity, rows, min(lowest, np.float32(0)))

    def _column_at(self, column: NDArray[np.float32], rows: Rows, added: np.float32) -> NDArray[np.float32]:
        if not self.holds_added(rows):
            return column[rows]
        return np.where(rows < self.trained_count, column.take(rows, mode="clip"), added)

    def by_row(self, mask: Mask) -> Mask:
        """Fit a column's mask to the rows. Its last entry stands for all the later ones."""
        count = len(self.available)
        return mask[:count] if len(mask) >= count else with_entries(mask, count, NO_ROWS, False, mask[-1])

    def has_category(self, name: str) -> bool:
        return self.columns.categories.was_posted(name) or self.table.category_names.find(name) != UNKNOWN

    def in_categories(self, names: Iterable[str]) -> Mask:
        """Return a mask of the rows that are in any of the categories."""
        return self.holding(CATEGORIES, list(names))

    def holding(self, name: str, values: Collection[Any]) -> Mask:
        """Return a mask of the rows that have any of the values under a name, alone or in a list."""
        mask = np.zeros(len(self.available), np.bool_)
        for column in self.columns.of(name):
            type = "text" if column.type == "list" else column.type
            mask |= self.by_row(column.among([value for value in values if type_of(value) == type]))
        return mask

    def category_names(self, limit: int) -> list[str]:
        """Return the model's categories, the largest first, and then those that only the store has."""
        names = self.table.category_names
        trained = (names[position] for position in range(min(limit, len(names))))
        return list(dict.fromkeys(chain(trained, self.columns.categories.posted_texts[:limit])))[:limit]

    def search(self, text: str, limit: int) -> list[Item]:
        phrase = plain_words(fold(text))
        words = list(dict.fromkeys(phrase))
        compared = limit + _MATCHES_COMPARED if words else limit
        replaced = self.searchable.to_dict()
        trained = (row for row in self.table.search(words) if row not in replaced)
        titles: Iterable[str] = filter(None, replaced.values())
        for word in words:
            titles = filter(re.compile(word_pattern(word)).search, titles)
        matching = set(islice(titles, compared))
        posted = (row for row, title in replaced.items() if title in matching) if matching else ()
        rows = [*islice(trained, compared), *islice(posted, compared)]
        rows.sort(key=lambda row: closeness(self.shown.get(row) or self.table.read_item(row), phrase))
        if self._is_described(by_id := self.row_of(text.strip())):
            rows.insert(0, by_id)
        return self._whole_items(list(dict.fromkeys(rows))[:limit])

    def cleared(self) -> Catalogue:
        """Return the catalogue without its updates. Items that are known by their id alone stay."""
        id_only = [item_id for item_id, row in self.row_map.to_dict().items() if not self.updates.get(row)]
        return Catalogue(self.table, self.content, self._attributes).with_ids(id_only)

    def updated(self, updates: Iterable[Item], *, merge: bool = True) -> Catalogue:
        """Return a catalogue with the updates applied. A field that an update leaves at None stays.

        Without `merge`, each update is a store's checked record, and takes the place of all earlier ones.
        """
        by_id: dict[str, Item] = {}
        for update in updates:
            if merge:
                earlier = by_id.get(update.item_id) or self.updates.get(self.row_of(update.item_id))
                update = merged(earlier, checked_update(update))
            by_id[update.item_id] = update
        change, new = Change(self), []
        for row, update in zip(self.rows_of_many(by_id).tolist(), by_id.values(), strict=True):
            if row == UNKNOWN:
                new.append(update)
            else:
                change.put(row, update)
        change.add(new)
        return change.applied()

    def with_ids(self, item_ids: Iterable[str], keep: Container[str] = ()) -> Catalogue:
        """Give rows to those of the ids that have none, so that an item with nothing but events can be listed.

        At `MAX_ID_ONLY_ITEMS`, such items lose their rows unless they are among the ids or in `keep`. Ids for
        which there is still no room get none.
        """
        wanted = dict.fromkeys(item_ids)
        unknown = [item_id for item_id in wanted if self.row_of(item_id) == UNKNOWN]
        if not unknown:
            return self
        base = self
        if self.id_only_count + len(unknown) > MAX_ID_ONLY_ITEMS:
            base = self._without_id_only_items(wanted, keep)
        change = Change(base)
        change.add_ids(unknown[: MAX_ID_ONLY_ITEMS - base.id_only_count])
        return change.applied()

    def _without_id_only_items(self, *kept: Container[str]) -> Catalogue:
        rows = self.row_map.to_dict()
        dropped = [
            item_id
            for item_id, row in rows.items()
            if not self.updates.get(row) and not any(item_id in ids for ids in kept)
        ]
        freed = np.fromiter(map(rows.pop, dropped), np.int64, len(dropped))
        new = copy.copy(self)
        new.row_map, new.id_only_count = LayeredMap(rows), self.id_only_count - len(freed)
        new.available = with_entries(self.available, len(self.available), freed, False)
        new.free_rows = np.concatenate([self.free_rows, freed])
        return new
