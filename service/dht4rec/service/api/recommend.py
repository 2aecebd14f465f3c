"""Recommendations: one list, or a page of them."""

from operator import attrgetter
from typing import Annotated, Any, NotRequired

from fastapi import APIRouter
from pydantic import BeforeValidator, ConfigDict, Field
from typing_extensions import TypedDict

from dht4rec.model.errors import InputError
from dht4rec.model.events.history import Event, History
from dht4rec.model.events.times import NO_TIMESTAMP
from dht4rec.model.explain.drawing import draw_tree
from dht4rec.service.access import confining
from dht4rec.service.access.rules import Clearance, open_to
from dht4rec.service.api.fields import Items, Params, RowFields
from dht4rec.service.api.interests import Tree, tree_reply
from dht4rec.service.api.replies import RankedItem, as_json, error_responses, ranked_items
from dht4rec.service.api.requests import (
    Body,
    CurrentService,
    Id,
    InlineEvent,
    ListOf,
    validated,
)
from dht4rec.service.refusals import RowError
from dht4rec.service.serving import recommend as use_cases
from dht4rec.service.serving.scenarios import Fields, laid_over
from dht4rec.service.serving.service import Service

router = APIRouter(tags=["recommendations"])

MAX_ROWS = 20


def _expand_bare_id(entry: Any) -> Any:
    return entry if isinstance(entry, dict) else {"item_id": entry}


HistoryEntry = Annotated[
    InlineEvent, BeforeValidator(_expand_bare_id, json_schema_input_type=Id | InlineEvent)
]


class Subject(Body):
    user_id: Id | None = None
    history: ListOf[HistoryEntry] | None = Field(
        None, description="Events that follow the stored ones, oldest first. They are not stored."
    )
    preview: bool = Field(False, description="Nobody is shown this, so it counts in no report or experiment.")

    def inline_history(self) -> History | None:
        if (entries := self.history) is None:
            return None
        events = [
            Event(entry.item_id, entry.timestamp or NO_TIMESTAMP, entry.type, entry.value)
            for entry in entries
        ]
        if len(entries) > 1 and all(entry.timestamp is not None for entry in entries):
            # The same events give the same answer, whether they are posted or sent inline.
            firsts: dict[tuple[Any, ...], Event] = {}
            for event in events:
                firsts.setdefault(tuple(event), event)
            events = sorted(firsts.values(), key=attrgetter("timestamp_ms"))
        return History.of(events)


_SUBJECT_FIELDS = frozenset(Subject.model_fields)


class RecommendRequest(RowFields, Subject):
    """Give `user_id`, `history` or both. The kinds trending, similar and together need neither."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"user_id": "example-user", "k": 5, "explain": True}]}
    )


class PageRequest(Subject):
    """A row's own `items` take the place of the page's, and its `params` merge by name."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"user_id": "example-user", "rows": [{"k": 3}, {"kind": "trending", "k": 3}]}]
        }
    )

    items: Items | None = None
    params: Params | None = None
    rows: list[RowFields] = Field(min_length=1, max_length=MAX_ROWS)


class InExperiment(TypedDict):
    name: str
    arm: str


class RecommendReply(TypedDict):
    user_id: str | None
    model_version: str
    source: str
    degraded: bool
    ignored_items: list[str]
    items: list[RankedItem]
    interest_tree: Tree | None
    recommendation_id: str
    experiment: InExperiment | None
    next_cursor: str | None
    label: NotRequired[str | None]


class PageReply(TypedDict):
    rows: list[RecommendReply]


@router.post("/recommend", responses=error_responses(404, 408, 413, 429))
@open_to(Clearance.TOKENS, confining.own_list)
async def recommend(request: RecommendRequest, service: CurrentService) -> RecommendReply:
    """One list for a user, for a history sent inline, or about some items. An unknown user gets popular items."""
    (reply,) = await _lists(service, request, [request.given(_SUBJECT_FIELDS)])
    return reply


@router.post("/page", responses=error_responses(404, 408, 413, 429))
@open_to(Clearance.TOKENS, confining.own_page)
async def page(request: PageRequest, service: CurrentService) -> PageReply:
    """Several lists with no item in two of them. Earlier rows choose first."""
    shared = {name: value for name in ("items", "params") if (value := getattr(request, name)) is not None}
    rows = [laid_over(shared, row.given()) for row in request.rows]
    try:
        return {"rows": await _lists(service, request, rows)}
    except InputError as error:
        if error.row is None:
            raise
        raise RowError(str(error), error.row) from None


async def recommend_directly(service: Service, document: Any) -> bytes:
    """The route without FastAPI's dispatch, which takes as long as a cached recommendation does."""
    return as_json(await recommend(validated(RecommendRequest, document), service))


async def page_directly(service: Service, document: Any) -> bytes:
    return as_json(await page(validated(PageRequest, document), service))


async def _lists(service: Service, subject: Subject, rows: list[Fields]) -> list[RecommendReply]:
    # A list that comes with the drawing goes to the explorer, not to the user.
    is_preview = subject.preview or any(row.get("tree_format") == "svg" for row in rows)
    inline = subject.inline_history()
    answers = await use_cases.recommend(service, subject.user_id, inline, rows, is_preview=is_preview)
    return [_reply(answer, subject.user_id, inline) for answer in answers]


def _reply(answer: use_cases.Answer, user_id: str | None, inline: History | None) -> RecommendReply:
    fields, version, recommendation = answer.row.fields, answer.row.recommender.version, answer.recommendation
    tree = None
    if fields.get("include_tree") and recommendation.tree is not None:
        tree = tree_reply(recommendation.tree, user_id, version)
        if fields.get("tree_format") == "svg":
            tree["svg"] = draw_tree(recommendation.tree, user_id, inline or History.of())
    reply: RecommendReply = {
        "user_id": user_id,
        "model_version": version,
        "source": recommendation.source,
        "degraded": answer.degraded,
        "ignored_items": recommendation.ignored_items,
        "items": ranked_items(recommendation.items, explained=fields.get("explain", False)),
        "interest_tree": tree,
        "recommendation_id": answer.recommendation_id,
        "experiment": None,
        "next_cursor": recommendation.next_cursor,
    }
    if assignment := answer.row.assignment:
        reply["experiment"] = {"name": assignment.experiment.name, "arm": assignment.arm.name}
    if fields.get("kind") == "interest":
        reply["label"] = recommendation.label
    return reply
