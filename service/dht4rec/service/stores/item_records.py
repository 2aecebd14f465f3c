"""How a store spells an item: a record, which release 0.1.0 reads too, and extras, which it never sees.

A record is three JSON values between tabs: the title, the categories and the availability. One that is not given
is empty, so that a store can keep the old. Extras are lines of a JSON name, a tab and a JSON value: the
attributes, and after a ~ what a log suggests. A deleted item's record says only that it is unavailable, which
keeps it out of an old replica's lists.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import from_json

from dht4rec.model.catalogue.item import Item, items_of

_ATTRIBUTE = "attributes."
"""Starts the name of a suggested attribute."""
_TILDE = ord("~")
_AVAILABLE = {b"true": True, b"false": False}
_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


class StoredItem(NamedTuple):
    record: bytes
    extras: bytes


BLANK = StoredItem(b"\t\t", b"")
DELETED = StoredItem(b"\t\tfalse", b"deleted")


def encode_item(item: Item) -> StoredItem:
    if item.deleted:
        return DELETED
    fields = (item.title, item.categories, item.available)
    record = "\t".join("" if value is None else _to_json(value) for value in fields)
    lines = [f"{_to_json(name)}\t{_to_json(value)}" for name, value in (item.attributes or {}).items()]
    if suggested := item.suggested:
        values: dict[str, Any] = {
            "title": suggested.title or None,
            "categories": suggested.categories or None,
        }
        values |= {_ATTRIBUTE + name: value for name, value in (suggested.attributes or {}).items()}
        lines += [
            f"~{_to_json(name)}\t{_to_json(value)}" for name, value in values.items() if value is not None
        ]
    return StoredItem(record.encode(errors="replace"), "\n".join(lines).encode(errors="replace"))


def decode_items(stored: Sequence[tuple[str, bytes, bytes]]) -> list[Item]:
    """Take each item's id, record and extras. A start reads the whole catalogue, so they are parsed together."""
    if not stored:
        return []
    ids, records, extras = zip(*stored, strict=True)
    fields = b"\t".join(records).split(b"\t")
    titles = from_json(b"[%b]" % b",".join([title or b"null" for title in fields[::3]]), cache_strings=False)
    categories, available = map(_decode_categories, fields[1::3]), map(_AVAILABLE.get, fields[2::3])
    posted, suggested = list(extras), dict[int, bytes]()
    # An item that an old replica has posted again still has the extras of a deleted one.
    for position in [at for at, lines in enumerate(extras) if _TILDE in lines or lines == DELETED.extras]:
        lines = [] if extras[position] == DELETED.extras else extras[position].split(b"\n")
        posted[position] = b"\n".join([line for line in lines if line[0] != _TILDE])
        suggested[position] = b"\n".join([line[1:] for line in lines if line[0] == _TILDE])
    items = items_of(ids, titles, categories, available, _decode_lines(posted))
    for position, values in zip(suggested, _decode_lines(list(suggested.values())), strict=True):
        item = items[position]
        if stored[position][1:] == DELETED:
            items[position] = Item(item.item_id, deleted=True)
        elif values:
            own = item.item_id, item.title, item.categories, item.available, item.attributes
            items[position] = Item(*own, suggested=_as_suggested(item.item_id, values))
    return items


def _decode_lines(lines_by_item: list[bytes]) -> list[dict[str, Any] | None]:
    objects = b",".join([b"{%b}" % lines if lines else b"null" for lines in lines_by_item])
    decoded: list[dict[str, Any] | None] = from_json(
        b"[%b]" % objects.replace(b"\t", b":").replace(b"\n", b",")
    )
    for values in filter(None, decoded):
        for name, value in values.items():
            if type(value) is list:
                values[name] = tuple(value)
    return decoded


def _as_suggested(item_id: str, values: dict[str, Any]) -> Item:
    title, categories = values.pop("title", None), values.pop("categories", None)
    attributes = {name.removeprefix(_ATTRIBUTE): value for name, value in values.items()}
    return Item(item_id, title, categories, None, attributes or None)


@lru_cache(maxsize=4096)
def _decode_categories(field: bytes) -> tuple[str, ...] | None:
    return tuple(from_json(field)) if field else None


def laid_over(stored: StoredItem, update: StoredItem) -> StoredItem:
    """Merge as `catalogue.item.merged` does. put_items.lua is the same in Redis."""
    if update == DELETED:
        return DELETED
    lines = update.extras.split(b"\n") if update.extras else []
    if stored == DELETED:
        only_suggests = update.record == BLANK.record and lines and all(line[:1] == b"~" for line in lines)
        return DELETED if only_suggests else update
    fields = zip(stored.record.split(b"\t"), update.record.split(b"\t"), strict=True)
    kept = [] if stored.extras in (b"", DELETED.extras) else stored.extras.split(b"\n")
    by_name = {line.partition(b"\t")[0]: line for line in kept}
    for line in lines:
        name = line.partition(b"\t")[0]
        if name not in by_name or not name.startswith(b"~"):
            by_name[name] = line
    return StoredItem(b"\t".join(new or old for old, new in fields), b"\n".join(by_name.values()))
