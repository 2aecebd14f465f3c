"""The fields that describe a list, which requests, a page's rows, scenarios and experiments' arms share."""

import json
from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, PlainValidator, WithJsonSchema, with_config
from typing_extensions import TypedDict

from dht4rec.model.cursor import MAX_CURSOR_LENGTH, MAX_PAGED_ITEMS
from dht4rec.model.events.times import parse_timestamp
from dht4rec.model.merchandising import MAX_BOOSTS, MAX_CAPS, MAX_PINS
from dht4rec.model.ranking.kinds.registry import KINDS
from dht4rec.service.api.requests import MAX_K, Body, Category, Id, ListOf

MAX_ITEMS = 200
"""In a cart."""


def _checked_moment(value: Any) -> Any:
    """It stays as it was written, so that a scenario reads back as it was saved."""
    parse_timestamp(value)
    return value


def _finite(params: dict[str, Any]) -> dict[str, Any]:
    """JSON can spell 1e999, which is read as infinity and cannot be saved."""
    try:
        json.dumps(params, allow_nan=False)
    except ValueError:
        raise ValueError("A number here is too large.") from None
    return params


def _known_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"There is no such kind. The kinds are {', '.join(KINDS)}.")
    return name


Moment = Annotated[
    str | float,
    PlainValidator(_checked_moment),
    WithJsonSchema({"anyOf": [{"type": "string", "examples": ["2026-01-05T10:00:00Z"]}, {"type": "number"}]}),
]
Kind = Annotated[str, AfterValidator(_known_kind), WithJsonSchema({"type": "string", "enum": list(KINDS)})]
Share = Annotated[float, Field(ge=0, le=1)]
Items = Annotated[
    list[Id],
    Field(max_length=MAX_ITEMS, description="What similar and together are about. Never in the list."),
]
Params = Annotated[
    dict[str, Any], AfterValidator(_finite), Field(description="The values of $names in filters and boosts.")
]

Period = TypedDict("Period", {"from": NotRequired[Moment | None], "until": NotRequired[Moment | None]})


@with_config(ConfigDict(extra="forbid", strict=True))
class Boost(Period):
    where: str
    by: Annotated[float, Field(gt=0, description="Multiplies the odds: its logarithm is added to the score.")]


@with_config(ConfigDict(extra="forbid", strict=True))
class Pin(Period):
    item_id: Id
    position: Annotated[int, Field(ge=1, le=MAX_PAGED_ITEMS)]


class ListFields(Body):
    """A field that is left out has its scenario's value or else its default."""

    kind: Kind | None = Field(None, description="By default for_you.")
    k: int = Field(10, ge=1, le=MAX_K)
    interest: int | None = Field(None, ge=0, description="For the kind interest: which one, from 0.")
    filter: str | None = Field(None, examples=["price < $most and 'FR' in countries"])
    params: Params | None = None
    fields: ListOf[Category] | None = Field(None, description="The attributes to give each item.")
    exclude_seen: bool | None = Field(None, description="By default, the model's own setting.")
    exclude_items: ListOf[Id] | None = None
    exclude_types: ListOf[Id] | None = Field(
        None, description="Leave out items with an event of these types."
    )
    candidates: ListOf[Id] | None = Field(None, description="Rank only these. An empty list ranks nothing.")
    categories: ListOf[Category] | None = Field(None, description="Keep items in any of these.")
    exclude_categories: ListOf[Category] | None = None
    boosts: Annotated[list[Boost], Field(max_length=MAX_BOOSTS)] | None = None
    pins: Annotated[list[Pin], Field(max_length=MAX_PINS)] | None = None
    max_per: Annotated[dict[str, Annotated[int, Field(ge=1)]], Field(max_length=MAX_CAPS)] | None = Field(
        None, description="By attribute, or categories: the most items of one page that share a value."
    )
    explore: Share | None = Field(None, description="The share of places for new and rare items that fit.")
    rotate: Share | None = Field(None, description="How far items sink that the user lately passed over.")
    at: Moment | None = Field(None, description="The moment to answer for. By default now.")
    explain: bool = Field(False, description="Give each item its reason, and the node that raised it most.")
    include_tree: bool = False
    tree_format: Literal["json", "svg"] = Field("json", description="With svg, the tree gains its drawing.")

    def given(self, left_out: frozenset[str] = frozenset()) -> dict[str, Any]:
        values = self.__dict__
        return {name: values[name] for name in self.model_fields_set - left_out if values[name] is not None}


class RowFields(ListFields):
    scenario: Id | None = Field(None, description="Start from this scenario's fields.")
    items: Items | None = None
    cursor: str | None = Field(None, max_length=MAX_CURSOR_LENGTH, description="A reply's next_cursor.")
