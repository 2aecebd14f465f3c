"""The items' categories, title words and attributes as numbers. The network and the blend's terms both read them."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.content import attribute_tokens, content_tokens
from dht4rec.model.catalogue.item import Item
from dht4rec.training.dataset.sequences import Indices, Mask


class ItemTokens:
    """`rows` and `codes` have an entry for each token of each item, one item's after another's."""

    def __init__(self, items: Sequence[Item]) -> None:
        codes: dict[str, int] = defaultdict(count().__next__)
        listed, lengths = array("i"), []
        for item in items:
            tokens = content_tokens(item.title, item.categories) if item.title or item.categories else []
            if item.attributes:
                tokens += attribute_tokens(item)
            listed.extend(map(codes.__getitem__, tokens))
            lengths.append(len(tokens))
        self.item_count = len(items)
        self.rows = np.arange(len(items), dtype=np.int32).repeat(lengths)
        self.codes = np.array(listed, np.int32)
        self.names = list(codes)
        """By code, as is the next."""
        self.counts = np.bincount(self.codes)

    def commonest(self, limit: int) -> list[str]:
        """One that a single item has is left out: it would only repeat that item's id."""
        codes = np.argsort(-self.counts, kind="stable")[:limit]
        return [self.names[code] for code in codes[self.counts[codes] > 1].tolist()]

    def are(self, kind: str) -> Mask:
        """By code: whether it is a "category", a "word" or an "attribute"."""
        return np.array([name.startswith(f"{kind}:") for name in self.names], np.bool_)


def places_in_runs(rows: NDArray[np.integer]) -> Indices:
    """Number the entries of each row from 0. The rows do not fall."""
    return np.arange(len(rows)) - rows.searchsorted(rows)
