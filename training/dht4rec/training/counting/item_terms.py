"""Weigh the categories, attributes and title words of each item by how rare they are."""

from array import array
from collections.abc import Sequence

import numpy as np

from dht4rec.model.catalogue.content import item_tokens
from dht4rec.model.catalogue.item import Item
from dht4rec.model.trained.item_terms import TERM_COUNT, ItemTerms
from dht4rec.training.dataset.sequences import offsets_of

_TERMS_KEPT = 16
_WORD_WEIGHT = 0.5
"""A title has many words, which would otherwise drown its categories."""


def count_terms(items: Sequence[Item]) -> ItemTerms | None:
    """Keep each item's weightiest terms. Return None if no two items share one."""
    codes: dict[str, int] = {}
    listed, lengths = array("i"), []
    for tokens in map(item_tokens, items):
        listed.extend([codes.setdefault(token, len(codes)) for token in tokens])
        lengths.append(len(tokens))
    terms, rows = np.array(listed, np.int32), np.arange(len(items), dtype=np.int32).repeat(lengths)
    counts = np.bincount(terms)
    if not (telling := ((counts > 1) & (counts < len(items)))[terms]).any():
        return None
    is_word = np.array([token.startswith("word:") for token in codes])
    weights = (np.log(len(items) / counts) * np.where(is_word, _WORD_WEIGHT, 1)).astype(np.float32)
    numbers = np.argsort(-counts, kind="stable").argsort() % (TERM_COUNT - 1) + 1

    terms, rows = terms[telling], rows[telling]
    terms = terms[np.lexsort((-weights[terms], rows))]
    places = np.arange(len(rows)) - offsets_of(np.bincount(rows))[rows]
    terms, rows, places = (each[places < _TERMS_KEPT] for each in (terms, rows, places))
    shape = (len(items) + 1, int(places.max()) + 1)
    terms_NT, weights_NT = np.zeros(shape, np.int16), np.zeros(shape, np.float32)
    terms_NT[rows, places], weights_NT[rows, places] = numbers[terms], weights[terms]
    weights_NT /= np.maximum(np.linalg.norm(weights_NT, axis=1, keepdims=True), 1e-12)
    return ItemTerms(terms_NT, weights_NT)
