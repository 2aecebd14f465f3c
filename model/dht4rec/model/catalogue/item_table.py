"""The items that a model was trained on. An id is the caller's name for an item; a row is its position."""

from collections.abc import Iterator, Sequence
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.item import Item
from dht4rec.model.catalogue.search import matching_positions, searchable_text
from dht4rec.model.catalogue.string_table import Arrays, Memo, Names, Rows, TextLists, Texts
from dht4rec.model.errors import ModelError

# Traffic favours few items, so these keep nearly every look-up off the flat arrays, in some tens of MB.
_REMEMBERED_IDS = 100_000
_REMEMBERED_ITEMS = 20_000
_TYPICAL_ITEMS = 128
_CATEGORY_ARRAYS = ("categories", "category_names", "category_rows")


class ItemTable:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.vectors: NDArray[np.float32] = arrays["vectors"]
        """The network's input, and what the interest vector is multiplied with."""
        self.biases: NDArray[np.float32] = arrays["biases"]
        self.norms: NDArray[np.float32] = arrays["norms"]
        self.popularity: NDArray[np.float32] = arrays["popularity"]
        self.popular_rows: Rows = arrays["popular_rows"]
        """Every row, the most popular first."""
        self.available: NDArray[np.bool_] = arrays["available"]
        self.ids = Names(arrays, "ids")
        self.categories = TextLists(arrays, *_CATEGORY_ARRAYS)
        self.category_names = self.categories.texts
        """The largest category first."""
        self._searchable = Texts(arrays, "searchable")
        self.read_item = partial(
            _read_item, self.ids, Texts(arrays, "titles"), self.categories, self.available
        )
        self.rows: Memo[str, int] = Memo(self.ids.find, _REMEMBERED_IDS)
        """The row of any id, or UNKNOWN."""
        self.items: Memo[int, Item] = Memo(self.read_item, _REMEMBERED_ITEMS)

    def __len__(self) -> int:
        return len(self.vectors)

    @cached_property
    def typical_popular_items(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Their vectors and biases. Stored blends measure the network's scores against these."""
        rows = self.popular_rows[:_TYPICAL_ITEMS]
        return self.vectors.take(rows, axis=0), self.biases.take(rows)

    def search(self, words: list[str]) -> Iterator[int]:
        """Yield the rows whose titles hold all the words, the most popular first."""
        for position in matching_positions(self._searchable, words):
            yield int(self.popular_rows[position])


def build_item_table(
    items: Sequence[Item],
    vectors: NDArray[np.float32],
    biases: NDArray[np.float32],
    popularity: NDArray[np.float32],
) -> ItemTable:
    """An item's position in `items` is its row in the three arrays."""
    if not items:
        raise ModelError("The model has no items. Train it on a log with at least one event.")
    for name, array in {"vectors": vectors, "biases": biases, "popularity": popularity}.items():
        if len(array) != len(items):
            raise ModelError(f"The model's {name} have {len(array)} rows, where {len(items)} are needed.")
        if not np.isfinite(array).all():
            raise ModelError(
                f"The model's {name} are not all finite: training diverged. Lower the learning rate."
            )
    ids = [item.item_id for item in items]
    if len(set(ids)) < len(ids):
        raise ModelError("The model lists an item id twice. Give each trained item one row.")
    vectors = np.ascontiguousarray(vectors, dtype=np.float32)
    popularity = popularity.astype(np.float32)
    popular_rows = np.argsort(-popularity, kind="stable").astype(np.int64)
    arrays = {
        "vectors": vectors,
        "biases": biases.astype(np.float32),
        "norms": np.sqrt(np.vecdot(vectors, vectors)),
        "popularity": popularity,
        "popular_rows": popular_rows,
        "available": np.array([item.available is not False for item in items]),
        **Names.pack("ids", ids),
        **Texts.pack("titles", (item.title or "" for item in items)),
        **Texts.pack("searchable", (searchable_text(items[row]) for row in popular_rows.tolist())),
        **TextLists.pack(*_CATEGORY_ARRAYS, [item.categories or () for item in items]),
    }
    return ItemTable(arrays)


def _read_item(
    ids: Texts, titles: Texts, categories: TextLists, available: NDArray[np.bool_], row: int
) -> Item:
    return Item(ids[row], titles[row] or None, categories[row], bool(available[row]))
