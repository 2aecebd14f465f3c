"""What a caller asks of a Recommender, and what it answers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from dht4rec.model.arrays import WHOLE_NUMBER
from dht4rec.model.catalogue.item import Item
from dht4rec.model.cursor import items_before
from dht4rec.model.errors import InputError
from dht4rec.model.events.history import Event, History
from dht4rec.model.events.ids import parse_id
from dht4rec.model.events.times import MAX_TIMESTAMP_MS, parse_timestamp
from dht4rec.model.later_fields import LaterFields
from dht4rec.model.merchandising import MAX_CAPS, Boost, Pin, is_number, parse_boosts, parse_pins

if TYPE_CHECKING:
    from dht4rec.model.explain.reasons import Reason
    from dht4rec.model.explain.tree import InterestTree

ListSource = Literal["model", "popular", "history"]
_Values = TypeVar("_Values")
_LISTS_OF_TEXTS = (
    "exclude_items",
    "candidates",
    "categories",
    "exclude_categories",
    "items",
    "exclude_types",
    "fields",
)


@dataclass(slots=True, eq=False)
class Query:
    """One request, with the fields of POST /recommend. What needs no catalogue is checked when it is made.

    >>> queries = [Query(History.of([Event("12")]), k=3), Query(History.of(), kind="trending")]
    >>> [len(answer.items) for answer in Recommender.load("models").recommend_batch(queries)]
    [3, 10]
    """

    history: History
    user_id: str | None = None
    """Only a model with user vectors reads it."""
    k: int = 10
    exclude_seen: bool | None = None
    """None follows the model's own setting."""
    exclude_items: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    """Rank only these. An empty list ranks nothing."""
    categories: Sequence[str] = ()
    """Keep the items that are in any of these. An empty list is no filter."""
    exclude_categories: Sequence[str] = ()
    include_tree: bool = False
    explain: bool = False
    kind: str = "for_you"
    items: Sequence[str] = ()
    """What `similar` and `together` are about. They are never in the list."""
    interest: int = 0
    """For the kind `interest`: which of the user's interests."""
    filter: str | Sequence[str] | None = None
    """Of several, all apply."""
    params: Mapping[str, Any] | None = None
    fields: Sequence[str] | None = None
    """The attributes to give each item."""
    exclude_types: Sequence[str] = ()
    boosts: Sequence[Mapping[str, Any]] = ()
    pins: Sequence[Mapping[str, Any]] = ()
    max_per: Mapping[str, int] | None = None
    explore: float = 0
    rotate: float = 0
    cursor: str | None = None
    at: InitVar[str | float | datetime | None] = None
    """Sets `at_ms` from a timestamp in any form."""
    at_ms: int | None = None
    """The moment to answer for. None is now."""
    lately_served: Sequence[tuple[int, Sequence[str]]] = ()
    """The time in milliseconds and the items of each list that the user was lately served, for `rotate`."""
    filters: Sequence[str] = field(default=(), init=False)
    checked_boosts: Sequence[Boost] = field(default=(), init=False)
    checked_pins: Sequence[Pin] = field(default=(), init=False)
    earlier_items: Sequence[str] = field(default=(), init=False)
    """Those of the pages before the cursor."""

    def __post_init__(self, at: str | float | datetime | None) -> None:
        self.k = as_count(self.k, "k")
        if not isinstance(self.history, History):
            self.history = as_history(self.history)
        for name in _LISTS_OF_TEXTS:
            texts = getattr(self, name)
            if texts is None or (type(texts) is tuple and not texts):
                continue
            if not isinstance(texts, list | tuple) or set(map(type, texts)) != {str}:
                setattr(self, name, [str(parse_id(text)) for text in _not_text(texts, name)])
        if at is not None:
            self.at_ms = parse_timestamp(at)
        if self.cursor is not None:
            self.earlier_items = items_before(self.cursor)
        if self.filter is not None:
            self.filters = _as_filters(self.filter)
        if self.boosts:
            self.checked_boosts = parse_boosts(self.boosts)
        if self.pins:
            self.checked_pins = parse_pins(self.pins)
        if self.params or self.max_per or self.explore or self.rotate or self.interest:
            self._check_rare_fields()

    def _check_rare_fields(self) -> None:
        for name in ("explore", "rotate"):
            if not is_number(share := getattr(self, name)) or not 0 <= share <= 1:
                raise InputError(f"{name} is a number from 0 to 1, not {share!r}.")
        if not isinstance(self.interest, WHOLE_NUMBER) or self.interest < 0:
            raise InputError(f"interest is a whole number from 0 up, not {self.interest!r}.")
        for name in ("params", "max_per"):
            if not isinstance(getattr(self, name) or {}, Mapping):
                raise InputError(f"{name} maps names to values, like {{'brand': 3}}.")
        if len(self.max_per or ()) > MAX_CAPS:
            raise InputError(f"max_per names at most {MAX_CAPS} attributes.")
        for name, limit in (self.max_per or {}).items():
            as_count(limit, f"max_per's {name!r:.120}")


class ItemReason(NamedTuple):
    """Why an item is in a list, in words that a site can print."""

    kind: Literal["interest", "again", "together", "similar", "trending", "new", "rule"]
    item_ids: tuple[str, ...]
    text: str


class _ScoredTuple(NamedTuple):
    item_id: str
    score: float
    """Higher is better. No filter changes it, and boosts and rotation add to it."""
    title: str | None
    categories: tuple[str, ...]
    because: Reason | None


class ScoredItem(LaterFields, _ScoredTuple):
    """An item of a list. It unpacks as its id, score, title, categories and `because`.

    >>> [item] = Recommender.load("models").recommend(["12"], candidates=["7"]).items
    >>> item.item_id
    '7'
    """

    reason: ItemReason | None = None
    attributes: Mapping[str, Any] | None = None
    """Those that the query's `fields` name."""

    def __new__(
        cls,
        item_id: str,
        score: float,
        title: str | None,
        categories: tuple[str, ...],
        because: Reason | None = None,
        reason: ItemReason | None = None,
        attributes: Mapping[str, Any] | None = None,
    ) -> ScoredItem:
        item = tuple.__new__(cls, (item_id, score, title, categories, because))
        if reason is not None:
            item.reason = reason
        if attributes is not None:
            item.attributes = attributes
        return item


@dataclass(slots=True)
class Recommendation:
    """One list, the best item first, and how it was made.

    >>> recommender = Recommender.load("models")
    >>> recommender.recommend(["12"]).source, recommender.recommend([]).source
    ('model', 'popular')
    """

    items: list[ScoredItem]
    source: ListSource
    ignored_items: list[str]
    """Ids in the window or among the candidates that the model cannot represent."""
    tree: InterestTree | None
    """Present with `include_tree` or `explain`, if any event was usable."""
    ran_network: bool
    """False when the interest vector was already known, and for the popular list."""
    stage_seconds: Mapping[str, float]
    """The time that the whole batch spent in "prepare", "network" (if it ran) and "rank"."""
    label: str | None = None
    """For the kind `interest`: its name."""
    next_cursor: str | None = None
    """Asks for the next page. None at the end."""
    was_cached: bool = False
    """The network's answer was needed, and known from an earlier request."""


def as_history(events: Iterable[str | int | Event] | History) -> History:
    if isinstance(events, History):
        return events
    return History.of(map(_as_event, _not_text(events, "The history")))


def as_item(item: Item) -> Item:
    if not isinstance(item, Item):
        raise InputError(f"An item's data is an Item, not {type(item).__name__}.")
    _not_text(item.categories, "An item's categories")
    return item if isinstance(item.item_id, str) else replace(item, item_id=parse_id(item.item_id))


def as_count(value: int, name: str) -> int:
    if not isinstance(value, WHOLE_NUMBER) or value < 1:
        raise InputError(f"{name} must be a whole number from 1 up, not {value!r}.")
    return int(value)


def _as_filters(filters: object) -> list[str]:
    texts: list[Any] = list(filters) if isinstance(filters, list | tuple) else [filters]
    if not all(isinstance(text, str) for text in texts):
        raise InputError("A filter is text, like 'price < 5'.")
    # A form sends a field that was left blank.
    return [text for text in texts if text.strip()]


def _as_event(event: str | int | Event) -> Event:
    if not isinstance(event, Event):
        return Event(parse_id(event))
    if not isinstance(event.timestamp_ms, WHOLE_NUMBER) or not 0 <= event.timestamp_ms <= MAX_TIMESTAMP_MS:
        raise InputError(f"An event's time is whole milliseconds since 1970, not {event.timestamp_ms!r}.")
    if event.type is not None and not isinstance(event.type, str):
        raise InputError(f"An event's type is text or None, not {type(event.type).__name__}.")
    return event._replace(item_id=parse_id(event.item_id))


def _not_text(values: _Values, name: str) -> _Values:
    """One text would be read as a list of its letters."""
    if isinstance(values, str | bytes):
        raise InputError(f"{name} must be a list, not one text. Put it in square brackets.")
    return values
