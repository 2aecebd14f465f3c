"""For each item of a list, the events or the query's items through which one group of signals raised it.

Each function returns rows, and UNKNOWN or nothing where it cannot name any. Array names end in their axes:
L events, K listed items, W width, T terms.
"""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import UNKNOWN, Rows
from dht4rec.model.explain.taste_space import unit
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.neighbours import SPAN_WEIGHTS, recent_rows, strongest_link
from dht4rec.model.trained.item_terms import ItemTerms
from dht4rec.model.trained.neighbours import BasketTable

_LEAST_LIKENESS = 0.2
"""Of terms. Two items that share less would not strike anyone as similar."""


def linked_events(context: Context, rows: Rows) -> Rows:
    positions = strongest_link(context, rows)
    return np.where(positions < 0, UNKNOWN, context.events.favoured.rows[positions])


def linked_anchors(context: Context, rows: Rows) -> Rows:
    anchors, table = _anchors(context), context.model.required(BasketTable)
    links = table.links(anchors)
    by_strength = table.strengths.take(links.entries).argsort()
    strongest = dict(
        zip(links.rows[by_strength].tolist(), anchors[links.owners[by_strength]].tolist(), strict=True)
    )
    return np.array([strongest.get(row, UNKNOWN) for row in rows.tolist()], np.int64)


def alike_events(context: Context, rows: Rows) -> Rows:
    """By categories, attributes and title words."""
    table, recent = context.model.required(ItemTerms), recent_rows(context)
    terms_LT, terms_KT = (table.terms_NT.take(each, axis=0, mode="clip") for each in (recent, rows))
    weights_LT, weights_KT = (table.weights_NT.take(each, axis=0, mode="clip") for each in (recent, rows))
    shared = terms_LT[:, :, None, None] == terms_KT
    cosines_LK = np.vecdot(np.einsum("lt,ltku->lku", weights_LT, shared), weights_KT)
    cosines_LK *= (cosines_LK >= _LEAST_LIKENESS) & (recent[:, None] != rows)
    return _best(recent, cosines_LK * SPAN_WEIGHTS.sum(axis=0)[: len(recent), None])


def alike_anchors(context: Context, rows: Rows) -> Rows:
    """By their vectors. Whatever the cosines, the closest counts most."""
    anchors, catalogue = _anchors(context), context.catalogue
    cosines_LK = unit(catalogue.vectors_at(anchors)) @ unit(catalogue.vectors_at(rows)).T
    return _best(
        anchors, (cosines_LK + 2) * np.outer(catalogue.has_vector[anchors], catalogue.has_vector[rows])
    )


def _anchors(context: Context) -> Rows:
    rows = context.catalogue.rows_of(context.query.items)
    known: Rows = rows[rows != UNKNOWN]
    return known


def _best(rows: Rows, strengths_LK: NDArray[np.floating]) -> Rows:
    return np.where(strengths_LK.any(axis=0), rows[strengths_LK.argmax(axis=0)], UNKNOWN)
