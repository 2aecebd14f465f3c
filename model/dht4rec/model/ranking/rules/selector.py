"""Apply all the rules to a request."""

from collections.abc import Hashable
from functools import partial, reduce

import numpy as np

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.catalogue.string_table import NO_ROWS, UNKNOWN, Memo
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.rules.registry import EXCLUSION_RULES, MASK_RULES
from dht4rec.model.retrieval.selection import Filter, Selection, joined

_MAX_FILTERS = 256
_MAX_FILTERED_ROWS = 8_000_000
"""Summed over the remembered filters, this bounds their memory to about 100 MB."""
_NO_KEYS = (None,) * len(MASK_RULES)


class Selector:
    """It belongs to one snapshot of the catalogue."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue = catalogue
        self.available = _filter_for(catalogue, _NO_KEYS)
        limit = min(_MAX_FILTERS, max(2, _MAX_FILTERED_ROWS // len(catalogue.available)))
        self._filters = Memo(partial(_filter_for, catalogue), limit)

    def select(self, context: Context) -> Selection:
        """Return what the query allows. Candidates that the ranker cannot score join the ignored items."""
        query = context.query
        keys = tuple([rule.key(context) for rule in MASK_RULES.values()])
        excluded = NO_ROWS
        for rule in EXCLUSION_RULES.values():
            if (rows := rule(context)) is not NO_ROWS:
                excluded = joined(excluded, rows)
        selection = Selection(query.k, self.available if keys == _NO_KEYS else self._filters[keys], excluded)
        if query.candidates is not None:
            rows_of = (
                self.catalogue.vector_rows_of if context.ranker.needs_vectors else self.catalogue.rows_of
            )
            rows = rows_of(query.candidates)
            selection.candidates = selection.allowed(np.unique(rows[rows != UNKNOWN]))
            unknown = [query.candidates[position] for position in np.flatnonzero(rows == UNKNOWN).tolist()]
            context.ignore(unknown)
        return selection


def _filter_for(catalogue: Catalogue, keys: tuple[Hashable, ...]) -> Filter:
    masks = [rule.mask(catalogue, key) for rule, key in zip(MASK_RULES.values(), keys, strict=True)]
    return Filter(catalogue, reduce(np.logical_and, [mask for mask in masks if mask is not None]))
