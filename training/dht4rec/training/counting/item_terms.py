"""Weigh the categories, attributes and title words of each item by how rare they are."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from dht4rec.model.catalogue.content import item_tokens
from dht4rec.model.catalogue.item import Item
from dht4rec.model.trained.item_terms import TERM_COUNT, ItemTerms

_TERMS_KEPT = 16
_WORD_WEIGHT = 0.5
"""A title has many words, which would otherwise drown its categories."""


def count_terms(items: Sequence[Item]) -> ItemTerms | None:
    """Keep each item's weightiest terms. Return None if no two items share one."""
    terms = (
        pl.DataFrame({"term": pl.Series(map(item_tokens, items), dtype=pl.List(pl.String))})
        .with_row_index("row")
        .explode("term")
        .drop_nulls()
        .with_columns(items=pl.len().over("term"))
        .filter(pl.col("items").is_between(2, len(items) - 1))
        .with_columns(
            number=(pl.struct(-pl.col("items").cast(pl.Int64), "term").rank("dense") - 1) % (TERM_COUNT - 1)
            + 1,
            weight=(len(items) / pl.col("items")).log()
            * pl.when(pl.col("term").str.starts_with("word:")).then(_WORD_WEIGHT).otherwise(1),
        )
        .with_columns(place=pl.col("weight").rank("ordinal", descending=True).over("row") - 1)
        .filter(pl.col("place") < _TERMS_KEPT)
    )
    if terms.is_empty():
        return None
    cells = terms["row"].to_numpy(), terms["place"].to_numpy()
    shape = (len(items) + 1, int(cells[1].max()) + 1)
    terms_NT, weights_NT = np.zeros(shape, np.int16), np.zeros(shape, np.float32)
    terms_NT[cells], weights_NT[cells] = terms["number"].to_numpy(), terms["weight"].to_numpy()
    weights_NT /= np.maximum(np.linalg.norm(weights_NT, axis=1, keepdims=True), 1e-12)
    return ItemTerms(terms_NT, weights_NT)
