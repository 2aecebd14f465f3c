"""Weigh the categories, attributes and title words of each item by how rare they are."""

import numpy as np

from dht4rec.model.trained.item_terms import TERM_COUNT, ItemTerms
from dht4rec.training.counting.item_tokens import ItemTokens, places_in_runs

_TERMS_KEPT = 16
_WORD_WEIGHT = 0.5
"""A title has many words, which would otherwise drown its categories."""


def count_terms(tokens: ItemTokens) -> ItemTerms | None:
    """Keep each item's weightiest terms. Return None if no two items share one."""
    counts, item_count = tokens.counts, tokens.item_count
    if not (telling := ((counts > 1) & (counts < item_count))[tokens.codes]).any():
        return None
    weights = (np.log(item_count / counts) * np.where(tokens.are("word"), _WORD_WEIGHT, 1)).astype(np.float32)
    numbers = np.argsort(-counts, kind="stable").argsort() % (TERM_COUNT - 1) + 1

    terms, rows = tokens.codes[telling], tokens.rows[telling]
    terms = terms[np.lexsort((-weights[terms], rows))]
    places = places_in_runs(rows)
    kept = places < _TERMS_KEPT
    terms, rows, places = terms[kept], rows[kept], places[kept]
    shape = (item_count + 1, int(places.max()) + 1)
    terms_NT, weights_NT = np.zeros(shape, np.int16), np.zeros(shape, np.float32)
    terms_NT[rows, places], weights_NT[rows, places] = numbers[terms], weights[terms]
    weights_NT /= np.maximum(np.linalg.norm(weights_NT, axis=1, keepdims=True), 1e-12)
    return ItemTerms(terms_NT, weights_NT)
