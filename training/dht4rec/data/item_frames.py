"""Items as the rows of a frame, and the way to and from `Item`."""

import json
from collections.abc import Iterable, Sequence

import polars as pl

from dht4rec.model.catalogue.item import Item, items_of

ITEM_SCHEMA = pl.Schema(
    {
        "item_id": pl.String(),
        "title": pl.String(),
        "categories": pl.List(pl.String),
        "available": pl.Boolean(),
    }
)
FULL_ITEM_SCHEMA = pl.Schema(
    {**ITEM_SCHEMA, "attributes": pl.String(), "deleted": pl.Boolean(), "suggested": pl.Boolean()}
)
"""A frame has a further column only if some row needs it. `attributes` is a JSON object. The other two come
from a store's dump, where what logs suggested of an item is a row of its own."""


def as_items(frame: pl.DataFrame) -> list[Item]:
    """Turn a frame of items into `Item`s, as `Recommender.update_items` takes them.

    >>> as_items(read_items("items.csv"))[0].attributes["brand"]
    'Alder'
    """
    item_ids, titles, names, available, texts, deleted, suggested = map(pl.Series.to_list, _in_full([frame]))
    categories = (None if each is None else tuple(each) for each in names)
    attributes = (
        each and {name: tuple(value) if type(value) is list else value for name, value in each.items()}
        for each in json.loads(f"[{','.join(text or 'null' for text in texts)}]")
    )
    items = items_of(item_ids, titles, categories, available, attributes, map(bool, deleted))
    return [
        Item(item.item_id, suggested=item) if is_so else item
        for item, is_so in zip(items, suggested, strict=True)
    ]


def items_frame(items: Iterable[Item]) -> pl.DataFrame:
    """Turn `Item`s into a frame, as `write_items` takes it.

    >>> items_frame([Item("sku-7", "Blue teacup")])["title"].to_list()
    ['Blue teacup']
    """

    def row(item: Item, suggested: bool | None) -> tuple[object, ...]:
        text = json.dumps(dict(item.attributes), ensure_ascii=False) if item.attributes else None
        return (
            item.item_id,
            item.title,
            item.categories,
            item.available,
            text,
            item.deleted or None,
            suggested,
        )

    rows = []
    for item in items:
        if item != Item(item.item_id, suggested=item.suggested) or not item.suggested:
            rows.append(row(item, None))
        if item.suggested:
            rows.append(row(item.suggested, True))
    return stacked([pl.DataFrame(rows, FULL_ITEM_SCHEMA, orient="row")])


def stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    items = _in_full(frames)
    return items.select(column for column in items if column.name in ITEM_SCHEMA or column.count())


def merged(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Return one row for each item, with the last value given for each field. Suggestions only fill gaps."""
    items = _in_full(frames).sort("suggested", nulls_last=True, maintain_order=True).drop("suggested")
    if items["item_id"].n_unique() < items.height:
        # Objects are joined as text. Of a name that then comes twice, json.loads keeps the last value.
        members = pl.col("attributes").drop_nulls().str.replace(r"(?s)^\{(.*)\}$", "${1}").str.join(",")
        items = items.group_by("item_id", maintain_order=True).agg(
            pl.exclude("attributes").drop_nulls().last(), members
        )
        items = items.with_columns(as_object(pl.col("attributes")))
    return stacked([items])


def as_object(members: pl.Expr) -> pl.Expr:
    return pl.when(members != "").then(pl.lit("{") + members + "}").alias("attributes")


def _in_full(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    items = pl.concat([FULL_ITEM_SCHEMA.to_frame(), *frames], how="diagonal_relaxed")
    return items.select(FULL_ITEM_SCHEMA.names())
