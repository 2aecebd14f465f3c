"""How updates to items make the catalogue's next snapshot."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dht4rec.model.catalogue.attributes import CATEGORIES
from dht4rec.model.catalogue.item import AttributeValue, Item
from dht4rec.model.catalogue.search import searchable_text
from dht4rec.model.catalogue.snapshots import with_entries
from dht4rec.model.catalogue.string_table import Rows

if TYPE_CHECKING:
    from dht4rec.model.catalogue.catalogue import Catalogue

_UNTRAINED = Item("", None, (), True)
"""What the model knows of an item that it was not trained on."""
_NO_UPDATE = Item("")


class Change:
    """Collects what some updates alter, each to another item, and then makes the next snapshot."""

    def __init__(self, old: Catalogue) -> None:
        self._old = old
        self._row_count = len(old.available)
        self._free_rows, self._id_only_count = old.free_rows, old.id_only_count
        self._rows: dict[str, int] = {}
        self._updates: dict[int, Item] = {}
        self._shown: dict[int, Item] = {}
        self._searchable: dict[int, str] = {}
        self._available: dict[int, bool] = {}
        self._new_content: dict[int, Item] = {}
        """The added items whose vectors are to be made again."""
        self._values: dict[str, dict[int, Any]] = defaultdict(dict)

    def add_ids(self, item_ids: list[str]) -> None:
        for row, item_id in zip(self._new_rows(item_ids), item_ids, strict=True):
            self._shown[row], self._available[row] = Item(item_id, None, (), True), True
        self._id_only_count += len(item_ids)

    def add(self, updates: list[Item]) -> None:
        """Take items that have no row. A start may bring hundreds of thousands, so this goes field by field."""
        rows = self._new_rows([update.item_id for update in updates])
        items = [_laid_over(_UNTRAINED, update) for update in updates]
        shown = dict(zip(rows, items, strict=True))
        self._shown |= shown
        self._new_content |= shown
        self._updates.update(zip(rows, updates, strict=True))
        self._searchable.update(zip(rows, map(searchable_text, items), strict=True))
        if updates:
            self._values[CATEGORIES].update(zip(rows, [item.categories for item in items], strict=True))
        values, available = self._values, self._available
        for row, update in zip(rows, updates, strict=True):
            available[row] = not update.deleted and update.available is not False
            if update.deleted:
                self._searchable[row] = ""
            if update.suggested:
                self._change_attributes(row, _NO_UPDATE, update)
            elif update.attributes:
                for name, value in update.attributes.items():
                    values[name][row] = value

    def put(self, row: int, update: Item) -> None:
        old = self._old
        earlier = old.updates.get(row)
        original = old.table.read_item(row) if row < old.trained_count else _UNTRAINED
        before = old.shown.get(row) or original
        self._id_only_count -= original is _UNTRAINED and earlier is None
        self._updates[row] = update
        item = _laid_over(original, update)
        recategorised, retitled = item.categories != before.categories, item.title != before.title
        if recategorised or retitled:
            self._shown[row] = item
            if original is _UNTRAINED:
                self._new_content[row] = item
        if recategorised:
            self._values[CATEGORIES][row] = item.categories
        if update.deleted:
            self._searchable[row] = ""
        elif retitled or (earlier.deleted if earlier else original is _UNTRAINED):
            self._searchable[row] = searchable_text(item)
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
        suggested, trained_columns = _suggested_attributes(update), self._old.trained_columns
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
        new.free_rows, new.id_only_count = self._free_rows, self._id_only_count
        new.row_map = old.row_map.updated(self._rows)
        new.updates = old.updates.updated(self._updates)
        new.shown = old.shown.updated(self._shown)
        new.searchable = old.searchable.updated(self._searchable)
        if self._available:
            available = list(self._available.values())
            new.available = with_entries(old.available, self._row_count, _rows(self._available), available)
        if self._values:
            new.columns = old.columns.updated(self._values)
        for name in old.content.attribute_names if old.content else ():
            for row in sorted(self._values.get(name, {}).keys() - self._new_content.keys()):
                if row >= old.trained_count:
                    self._new_content[row] = new.item_at(row)
        if self._new_content or self._row_count > len(old.available):
            self._renew_vectors(new)
        return new

    def _renew_vectors(self, new: Catalogue) -> None:
        old, rows = self._old, _rows(self._new_content)
        vectors, known = old.table.vectors[:0], np.zeros(len(rows), np.bool_)
        if old.content:
            attributes = {name: new.columns.values_at(name, rows) for name in old.content.attribute_names}
            vectors, known = old.content.vectors_of(list(self._new_content.values()), attributes)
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
