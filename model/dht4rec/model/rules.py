"""Business rules: which items a query allows. They apply before the list is cut to k."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue import Catalogue
from dht4rec.model.packed import UNKNOWN, Memo, Rows
from dht4rec.model.query import Query

_MAX_FILTERS = 256
_MAX_FILTERED_ROWS = 8_000_000
"""Summed over the remembered filters, this bounds their memory to about 100 MB."""


class Filter:
    """The rows that availability and categories allow. Many queries share one, and all that it derives."""

    def __init__(self, catalogue: Catalogue, mask: NDArray[np.bool_]) -> None:
        self.mask = mask
        self.trained_mask = mask[: catalogue.trained_count]
        self.trained_count = int(np.count_nonzero(self.trained_mask))
        self._table = catalogue.table

    @cached_property
    def trained_rows(self) -> Rows:
        return self.trained_mask.nonzero()[0]

    @cached_property
    def added_rows(self) -> Rows:
        return self.mask[len(self._table) :].nonzero()[0] + len(self._table)

    @cached_property
    def bitmap(self) -> NDArray[np.uint8]:
        return np.packbits(self.trained_mask, bitorder="little")

    @cached_property
    def biases(self) -> NDArray[np.float32]:
        """The trained items' biases, with minus infinity for those that are not allowed."""
        if self.trained_count == len(self._table):
            return self._table.biases
        return np.where(self.trained_mask, self._table.biases, np.float32(-np.inf))

    @cached_property
    def popular_rows(self) -> Rows:
        """The allowed rows, the most popular first."""
        order = self._table.popular_rows
        if self.trained_count == len(self._table) == len(self.mask):
            return order
        return np.concatenate([order[self.mask[order]], self.added_rows])


@dataclass(slots=True, eq=False)
class Selection:
    """What to choose: the best k of the rows that pass the filter and are not excluded."""

    k: int
    filter: Filter
    excluded: Rows
    """It may hold a row twice."""
    candidates: Rows | None = None
    """If given, the only rows to choose from. They are distinct, and the other rules are already applied."""

    def allowed(self, rows: Rows) -> Rows:
        return without(rows[self.filter.mask[rows]], self.excluded)


class Rules:
    """Applies the rules of queries to one snapshot of the catalogue."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.available = Filter(catalogue, catalogue.available)
        limit = min(_MAX_FILTERS, max(2, _MAX_FILTERED_ROWS // len(catalogue.available)))
        self._filters = Memo(partial(_category_filter, catalogue), limit)

    def select(self, query: Query, seen_rows: Rows) -> tuple[Selection, list[str]]:
        """Return what the query allows, and those of its candidates that the model cannot represent."""
        selection = Selection(query.k, self._filter_of(query), seen_rows)
        if len(query.exclude_items):
            rows = self.catalogue.rows_of(query.exclude_items)
            selection.excluded = np.concatenate([seen_rows, rows[rows != UNKNOWN]])
        if query.candidates is None:
            return selection, []
        rows = self.catalogue.rows_of(query.candidates)
        selection.candidates = selection.allowed(np.unique(rows[rows != UNKNOWN]))
        unknown = np.flatnonzero(rows == UNKNOWN).tolist()
        return selection, [query.candidates[position] for position in unknown]

    def _filter_of(self, query: Query) -> Filter:
        if not len(query.categories) and not len(query.exclude_categories):
            return self.available
        # Names that no item has are dropped, so a caller cannot make the remembered keys large.
        wanted = frozenset(filter(self.catalogue.has_category, query.categories))
        unwanted = frozenset(filter(self.catalogue.has_category, query.exclude_categories))
        return self._filters[wanted if len(query.categories) else None, unwanted]


def without(rows: Rows, excluded: Rows) -> Rows:
    """Return the rows that are not excluded, in order. On short arrays this is far quicker than np.isin."""
    if not len(excluded) or not len(rows):
        return rows
    excluded = np.sort(excluded)
    kept: NDArray[np.bool_] = excluded.take(excluded.searchsorted(rows), mode="clip") != rows
    return rows[kept]


def _category_filter(catalogue: Catalogue, names: tuple[frozenset[str] | None, frozenset[str]]) -> Filter:
    wanted, unwanted = names
    mask = catalogue.available
    if wanted is not None:
        mask = mask & catalogue.in_categories(wanted)
    if unwanted:
        mask = mask & ~catalogue.in_categories(unwanted)
    return Filter(catalogue, mask)
