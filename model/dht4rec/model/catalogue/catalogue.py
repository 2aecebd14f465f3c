"""The live catalogue: a model's own items, with the store's changes and additions laid over them."""

from __future__ import annotations

import copy
import re
from collections import defaultdict
from collections.abc import Collection, Container, Hashable, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.attributes import CATEGORIES, AttributeTable, Columns
from dht4rec.model.catalogue.columns import Mask
from dht4rec.model.catalogue.item import AttributeValue, Item, checked_update, merged, type_of
from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.catalogue.search import closeness, fold, plain_words, searchable_text, word_pattern
from dht4rec.model.catalogue.snapshots import AddedVectors, LayeredMap, with_entries
from dht4rec.model.catalogue.string_table import NO_ROWS, UNKNOWN, Rows

if TYPE_CHECKING:
    from dht4rec.model.catalogue.content import ContentTables

MAX_ID_ONLY_ITEMS = 250_000
_MATCHES_COMPARED = 500
"""A search orders this many more matches than it returns, so that a close but unpopular title is found."""
_UNTRAINED = Item("", None, (), True)
"""What the model knows of an item that it was not trained on."""
_NO_UPDATE = Item("")


class Catalogue:
    """A snapshot. An update makes a new one, so a batch sees one catalogue throughout and needs no lock.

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
        self.columns = self._trained_columns = Columns.of_model(table.categories, attributes)
        self.row_map = LayeredMap[str, int]({})
        """The added items' rows. It is another object whenever an id has gained or lost a row."""
        self.masks: dict[Hashable, Any] = {}
        """The cache of filters' masks, which later snapshots share."""
        self._content, self._attributes = content, attributes
        self._updates = LayeredMap[int, Item]({})
        """By row, all the updates to an item as one. An added item that has none is known by its id alone."""
        self._changed = LayeredMap[int, Item]({})
        """By row, the titles and categories of added items, and of trained ones that have differed from the table."""
        self._retitled = LayeredMap[int, str]({})
        """By row, the searchable texts that replace the table's. A deleted item's is empty."""
        self._id_only_count = 0
        self._free_rows = NO_ROWS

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

    def with_vector(self, rows: Rows) -> Mask:
        """Return which of the rows, UNKNOWN among them, the model can represent."""
        known: Mask = rows != UNKNOWN
        return known & self.has_vector[rows] if len(self.added) else known

    def vector_rows_of(self, item_ids: Sequence[str]) -> Rows:
        """Return a row for each id, and UNKNOWN for those that the model cannot represent."""
        rows = self.rows_of(item_ids)
        return np.where(self.has_vector[rows], rows, UNKNOWN) if len(self.added) else rows

    def item_at(self, row: int) -> Item:
        """Only the id, title and categories of what this returns count. `item` gives the rest too."""
        return self._changed.get(row) or self.table.items[row]

    def items_at(self, rows: Rows) -> list[Item]:
        return list(map(self.item_at if self._changed else self.table.items.__getitem__, rows.tolist()))

    def attributes_at(self, row: int, names: Iterable[str] | None = None) -> dict[str, AttributeValue]:
        """For several rows, `columns.attributes_at` is quicker."""
        return self.columns.attributes_at(np.array([row]), names)[0]

    def item(self, item_id: str) -> Item | None:
        """Return an item with its attributes, or None if it is unknown, deleted or no more than an id."""
        row = self.row_of(item_id)
        return self._whole_items([row])[0] if self._is_described(row) else None

    def _is_described(self, row: int) -> bool:
        update = self._updates.get(row)
        return not update.deleted if update else 0 <= row < self.trained_count

    def _whole_items(self, rows: list[int]) -> list[Item]:
        attributes = self.columns.attributes_at(np.array(rows, np.int64))
        return [
            Item(item.item_id, item.title, item.categories, bool(self.available[row]), each or None)
            for row, item, each in zip(rows, map(self.item_at, rows), attributes, strict=True)
        ]

    def holds_added(self, rows: Rows) -> bool:
        return bool(len(self.added) and rows.size and rows.max() >= self.trained_count)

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
        retitled = self._retitled.to_dict()
        trained = (row for row in self.table.search(words) if row not in retitled)
        titles: Iterable[str] = filter(None, retitled.values())
        for word in words:
            titles = filter(re.compile(word_pattern(word)).search, titles)
        matching = set(islice(titles, compared))
        posted = (row for row, title in retitled.items() if title in matching) if matching else ()
        rows = [*islice(trained, compared), *islice(posted, compared)]
        rows.sort(key=lambda row: closeness(self._changed.get(row) or self.table.read_item(row), phrase))
        if self._is_described(by_id := self.row_of(text.strip())):
            rows.insert(0, by_id)
        return self._whole_items(list(dict.fromkeys(rows))[:limit])

    def cleared(self) -> Catalogue:
        """Return the catalogue without its updates. Items that are known by their id alone stay."""
        id_only = [item_id for item_id, row in self.row_map.to_dict().items() if not self._updates.get(row)]
        return Catalogue(self.table, self._content, self._attributes).with_ids(id_only)

    def updated(self, updates: Iterable[Item], *, merge: bool = True) -> Catalogue:
        """Return a catalogue with the updates applied. A field that an update leaves at None stays.

        Without `merge`, each update is a store's checked record, and takes the place of all earlier ones.
        """
        by_id: dict[str, Item] = {}
        for update in updates:
            if merge:
                earlier = by_id.get(update.item_id) or self._updates.get(self.row_of(update.item_id))
                update = merged(earlier, checked_update(update))
            by_id[update.item_id] = update
        change, new = _Change(self), []
        rows = self.row_map.get_each(by_id, self.table.ids.find_each(by_id))
        for row, update in zip(rows, by_id.values(), strict=True):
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
        if self._id_only_count + len(unknown) > MAX_ID_ONLY_ITEMS:
            base = self._without_id_only_items(wanted, keep)
        change = _Change(base)
        change.add_ids(unknown[: MAX_ID_ONLY_ITEMS - base._id_only_count])
        return change.applied()

    def _without_id_only_items(self, *kept: Container[str]) -> Catalogue:
        rows = self.row_map.to_dict()
        dropped = [
            item_id
            for item_id, row in rows.items()
            if not self._updates.get(row) and not any(item_id in ids for ids in kept)
        ]
        freed = np.fromiter(map(rows.pop, dropped), np.int64, len(dropped))
        new = copy.copy(self)
        new.row_map, new._id_only_count = LayeredMap(rows), self._id_only_count - len(freed)
        new.available = with_entries(self.available, len(self.available), freed, False)
        new._free_rows = np.concatenate([self._free_rows, freed])
        return new


class _Change:
    """Collects what some updates alter, each to another item, and then makes the next snapshot."""

    def __init__(self, old: Catalogue) -> None:
        self._old = old
        self._row_count, self._free_rows, self._id_only_count = (
            len(old.available),
            old._free_rows,
            old._id_only_count,
        )
        self._rows: dict[str, int] = {}
        self._updates: dict[int, Item] = {}
        self._changed: dict[int, Item] = {}
        self._retitled: dict[int, str] = {}
        self._available: dict[int, bool] = {}
        self._new_content: dict[int, Item] = {}
        """The added items whose vectors are to be made again."""
        self._values: dict[str, dict[int, Any]] = defaultdict(dict)

    def add_ids(self, item_ids: list[str]) -> None:
        for row, item_id in zip(self._new_rows(item_ids), item_ids, strict=True):
            self._changed[row], self._available[row] = Item(item_id, None, (), True), True
        self._id_only_count += len(item_ids)

    def add(self, updates: list[Item]) -> None:
        """Take items that have no row. A start may bring hundreds of thousands, so this goes field by field."""
        rows = self._new_rows([update.item_id for update in updates])
        items = [_laid_over(_UNTRAINED, update) for update in updates]
        shown = dict(zip(rows, items, strict=True))
        self._changed |= shown
        self._new_content |= shown
        self._updates.update(zip(rows, updates, strict=True))
        self._retitled.update(zip(rows, map(searchable_text, items), strict=True))
        if updates:
            self._values[CATEGORIES].update(zip(rows, [item.categories for item in items], strict=True))
        values, available = self._values, self._available
        for row, update in zip(rows, updates, strict=True):
            available[row] = not update.deleted and update.available is not False
            if update.deleted:
                self._retitled[row] = ""
            if update.suggested:
                self._change_attributes(row, _NO_UPDATE, update)
            elif update.attributes:
                for name, value in update.attributes.items():
                    values[name][row] = value

    def put(self, row: int, update: Item) -> None:
        old = self._old
        earlier = old._updates.get(row)
        original = old.table.read_item(row) if row < old.trained_count else _UNTRAINED
        before = old._changed.get(row) or original
        self._id_only_count -= original is _UNTRAINED and earlier is None
        self._updates[row] = update
        item = _laid_over(original, update)
        recategorised, retitled = item.categories != before.categories, item.title != before.title
        if recategorised or retitled:
            self._changed[row] = item
            if original is _UNTRAINED:
                self._new_content[row] = item
        if recategorised:
            self._values[CATEGORIES][row] = item.categories
        if update.deleted:
            self._retitled[row] = ""
        elif retitled or (earlier.deleted if earlier else original is _UNTRAINED):
            self._retitled[row] = searchable_text(item)
        available = not update.deleted and (
            original.available if update.available is None else update.available
        )
        if available != old.available[row]:
            self._available[row] = bool(available)
        if earlier or update.suggested:
            self._change_attributes(row, earlier or _NO_UPDATE, update)
        elif update.attributes:
            for name, value in update.attributes.items():
                self._values[name][row] = value

    def _change_attributes(self, row: int, earlier: Item, update: Item) -> None:
        before, posted = earlier.attributes or {}, update.attributes or {}
        for name, value in posted.items():
            # To Python, True equals 1.
            if name not in before or value != before[name] or type(value) is not type(before[name]):
                self._values[name][row] = value
        suggested, trained_columns = _suggested_attributes(update), self._old._trained_columns
        for name in {*before, *_suggested_attributes(earlier), *suggested} - posted.keys():
            trained = None
            if row < self._old.trained_count and name in trained_columns:
                (trained,) = trained_columns.values_at(name, np.array([row]))
            self._values[name][row] = suggested.get(name) if trained is None else trained

    def _new_rows(self, item_ids: list[str]) -> list[int]:
        rows: list[int] = self._free_rows[: len(item_ids)].tolist()
        self._free_rows, first = self._free_rows[len(rows) :], self._row_count
        self._row_count += len(item_ids) - len(rows)
        rows += range(first, self._row_count)
        self._rows.update(zip(item_ids, rows, strict=True))
        return rows

    def applied(self) -> Catalogue:
        old, new = self._old, copy.copy(self._old)
        new._free_rows, new._id_only_count = self._free_rows, self._id_only_count
        new.row_map = old.row_map.updated(self._rows)
        new._updates = old._updates.updated(self._updates)
        new._changed = old._changed.updated(self._changed)
        new._retitled = old._retitled.updated(self._retitled)
        if self._available:
            available = list(self._available.values())
            new.available = with_entries(old.available, self._row_count, _rows(self._available), available)
        if self._values:
            new.columns = old.columns.updated(self._values)
        for name in old._content.attribute_names if old._content else ():
            for row in sorted(self._values.get(name, {}).keys() - self._new_content.keys()):
                if row >= old.trained_count:
                    self._new_content[row] = new.item_at(row)
        if self._new_content or self._row_count > len(old.available):
            self._renew_vectors(new)
        return new

    def _renew_vectors(self, new: Catalogue) -> None:
        old, rows = self._old, _rows(self._new_content)
        vectors, known = old.table.vectors[:0], np.zeros(len(rows), np.bool_)
        if old._content:
            attributes = {name: new.columns.values_at(name, rows) for name in old._content.attribute_names}
            vectors, known = old._content.vectors_of(list(self._new_content.values()), attributes)
            vectors = vectors if known.all() else vectors[known]
        positions = rows - old.trained_count
        new.has_vector = with_entries(old.has_vector, self._row_count, rows, known)
        new.added = old.added.updated(
            self._row_count - old.trained_count, positions[~known], positions[known], vectors
        )


def _laid_over(original: Item, update: Item) -> Item:
    """Return an item with the title and categories that are shown."""
    title, categories, suggested = update.title, update.categories, update.suggested or _NO_UPDATE
    if title and type(categories) is tuple:
        return update
    if title is None:
        title = original.title or suggested.title
    if categories is None:
        categories = original.categories or suggested.categories
    return Item(update.item_id, title or None, tuple(categories or ()))


def _suggested_attributes(update: Item) -> Mapping[str, AttributeValue | None]:
    return (update.suggested and update.suggested.attributes) or {}


def _rows(by_row: Mapping[int, Any]) -> Rows:
    return np.fromiter(by_row, np.int64, len(by_row))
