"""One item, as callers give it and get it back."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from dataclasses import fields as dataclass_fields
from itertools import repeat
from typing import Any, Literal

from dht4rec.model.errors import InputError

AttributeValue = bool | int | float | str | tuple[str, ...]
AttributeType = Literal["number", "text", "boolean", "list"]

MAX_ATTRIBUTES = 100
"""The names that one catalogue may have."""
MAX_NAME_LENGTH = 100
MAX_TEXT_LENGTH = 2000
MAX_LIST_LENGTH = 500
MAX_WHOLE_NUMBER = 2**53
"""Numbers are held as 64-bit floats, which are exact up to here."""
RESERVED_NAMES = ("item_id", "categories")
"""A filter reads these from the item itself, so no attribute may have them."""


@dataclass(frozen=True, slots=True)
class Item:
    """What is known of an item. None means "not given": in an update, that field stays as it was.

    >>> recommender = Recommender.load("models")
    >>> recommender.update_items([Item("7", attributes={"price": 4.5})])
    >>> recommender.item("7").attributes["price"]
    4.5
    """

    item_id: str
    title: str | None = None
    categories: tuple[str, ...] | None = None
    available: bool | None = None
    attributes: Mapping[str, AttributeValue | None] | None = field(default=None, hash=False)
    """An update merges these by name, and None removes a name."""
    deleted: bool = False
    """This update forgets the earlier ones, and hides the item until the next."""
    suggested: Item | None = None
    """What a log's rows say of the item. It counts only where neither an update nor the model has a value."""


def items_of(item_ids: Sequence[str], *fields: Iterable[Any]) -> list[Item]:
    """Return what `map(Item, item_ids, *fields)` gives, in a third of the time: a frozen class is slow to make."""
    items = list(map(object.__new__, repeat(Item, len(item_ids))))
    given = (item_ids, *fields)
    for position, each in enumerate(dataclass_fields(Item)):
        values = given[position] if position < len(given) else repeat(each.default)
        deque(map(getattr(Item, each.name).__set__, items, values), maxlen=0)
    return items


def merged(earlier: Item | None, update: Item) -> Item:
    """Return one update that does what the two do in turn. The stores merge their records in the same way."""
    if update.deleted:
        return Item(update.item_id, deleted=True)
    if earlier is None:
        return update
    if earlier.deleted:
        return earlier if only_suggests(update) else update
    suggested = earlier.suggested or update.suggested
    if earlier.suggested and update.suggested:
        suggested = merged(update.suggested, earlier.suggested)
    return Item(
        update.item_id,
        earlier.title if update.title is None else update.title,
        earlier.categories if update.categories is None else update.categories,
        earlier.available if update.available is None else update.available,
        {**(earlier.attributes or {}), **update.attributes} if update.attributes else earlier.attributes,
        suggested=suggested,
    )


def only_suggests(update: Item) -> bool:
    """Such an update does not bring a deleted item back."""
    return update.suggested is not None and update == Item(update.item_id, suggested=update.suggested)


def type_of(value: object) -> AttributeType:
    if isinstance(value, str):
        return "text"
    if isinstance(value, bool):
        return "boolean"
    return "list" if isinstance(value, tuple | list) else "number"


def checked_update(update: Item) -> Item:
    if update.suggested:
        update = replace(update, suggested=checked_update(update.suggested))
    if update.attributes is None:
        return update
    return replace(update, attributes=checked_attributes(update.attributes))


def checked_attributes(attributes: Mapping[str, object]) -> dict[str, AttributeValue | None]:
    """Return the attributes with their lists as tuples, or raise if one breaks a limit."""
    if not isinstance(attributes, Mapping):
        raise InputError("An item's attributes are a mapping from names to values.")
    if len(attributes) > MAX_ATTRIBUTES:
        raise InputError(f"An item has at most {MAX_ATTRIBUTES} attributes, not {len(attributes)}.")
    return {_checked_name(name): _checked_value(name, value) for name, value in attributes.items()}


def _checked_name(name: str) -> str:
    if not isinstance(name, str) or not 0 < len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(
            f"An attribute's name is 1 to {MAX_NAME_LENGTH} printable characters, which {name!r:.120} is not."
        )
    if name in RESERVED_NAMES:
        raise InputError(f"{name!r} is a field of the item itself. Give the attribute another name.")
    return name


def _checked_value(name: str, value: object) -> AttributeValue | None:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int) and abs(value) > MAX_WHOLE_NUMBER:
        raise InputError(f"The attribute {name!r} has too many digits to be kept exactly. Give it as text.")
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    texts: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(
            f"The attribute {name!r} must be a finite number, text, a boolean or a list of texts."
        )
    if len(texts) > MAX_LIST_LENGTH:
        raise InputError(f"The attribute {name!r} lists more than {MAX_LIST_LENGTH} texts.")
    if any(len(text) > MAX_TEXT_LENGTH for text in texts):
        raise InputError(f"The attribute {name!r} has a text of more than {MAX_TEXT_LENGTH} characters.")
    return value if isinstance(value, str) else tuple(texts)
