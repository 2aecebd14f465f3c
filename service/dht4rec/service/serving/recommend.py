"""Use cases: lists for a user."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

from dht4rec.model.errors import InputError
from dht4rec.model.events.history import History
from dht4rec.model.query import Query, Recommendation
from dht4rec.model.ranking.kinds.registry import KINDS
from dht4rec.model.recommender import Recommender
from dht4rec.service.refusals import Invalid
from dht4rec.service.serving.recording import Assignment, assign, record_list
from dht4rec.service.serving.scenarios import Fields, as_query, laid_over, saved_fields
from dht4rec.service.serving.service import Service

_NO_HISTORY = History.of()
_ROTATE = attrgetter("rotate")


@dataclass(slots=True)
class Row:
    """One list to make: its fields once its scenario is applied, and the model that makes it."""

    fields: Fields
    recommender: Recommender
    scenario: str | None = None
    assignment: Assignment | None = None


@dataclass(slots=True)
class Answer:
    row: Row
    recommendation: Recommendation
    degraded: bool
    recommendation_id: str


async def recommend(
    service: Service,
    user_id: str | None,
    inline: History | None,
    asked: Sequence[Fields],
    *,
    is_preview: bool,
) -> list[Answer]:
    """Make a page's lists, from the stored history and then the inline one. No user sees a preview."""
    service.require_ready()
    if any(fields.get("at") is not None for fields in asked):
        await service.votes.settle()
    stored = None if user_id is None else await service.queues.read_history(user_id)
    degraded = user_id is not None and stored is None
    history = _NO_HISTORY if stored is None else stored
    # A model with user vectors would otherwise go on using what it knows of a deleted user.
    known_id = user_id if history.item_ids else None
    if inline is not None:
        history += inline
    rows, queries = [], []
    for fields in asked:
        rows.append(row := _plan(service, user_id, fields))
        try:
            queries.append(as_query(history, known_id, row.fields))
        except InputError as error:
            error.row = len(queries)
            raise
    if user_id is None and inline is None and any(KINDS[query.kind].about == "user" for query in queries):
        raise Invalid.at(
            "body", message='Give "user_id" or "history". A first-time visitor has "history": [].'
        )
    if user_id is not None and not degraded and any(map(_ROTATE, queries)):
        served = [(each.served_ms, each.item_ids) for each in await service.served.recent(user_id)]
        for query in queries:
            query.lately_served = served
    answers = []
    for row, recommendation in zip(rows, await _rank(service, rows, queries), strict=True):
        list_id = (
            service.served.new_id() if is_preview else _record(service, user_id, stored, row, recommendation)
        )
        answers.append(Answer(row, recommendation, degraded, list_id))
        service.metrics.recommendations(recommendation.source, row.recommender.version).inc()
        if degraded:
            service.metrics.degraded.inc()
    return answers


async def _rank(service: Service, rows: Sequence[Row], queries: Sequence[Query]) -> list[Recommendation]:
    """Neighbouring rows that have the same model are ranked together, which is nearly always all."""
    recommender, count = rows[0].recommender, 1
    while count < len(rows) and rows[count].recommender is recommender:
        count += 1
    made = await service.queues.rank(recommender, queries[:count])
    if count == len(rows):
        return made
    taken = [item.item_id for above in made for item in above.items]
    for query in queries[count:]:
        query.exclude_items = [*query.exclude_items, *taken]
    try:
        return made + await _rank(service, rows[count:], queries[count:])
    except InputError as error:
        error.row = count + (error.row or 0)
        raise


def _plan(service: Service, user_id: str | None, asked: Fields) -> Row:
    if (scenario := asked.get("scenario")) is None:
        return Row(asked, service.models.current)
    saved = saved_fields(service, scenario)
    if (assignment := assign(service, scenario, user_id)) is None:
        return Row(laid_over(saved, asked), service.models.current, scenario)
    # The arm comes last, or a site that always sends a field would make all arms the same.
    fields = laid_over(laid_over(saved, asked), assignment.arm.request)
    if assignment.arm.external:
        fields = {**fields, "candidates": []}
    return Row(fields, assignment.recommender, scenario, assignment)


def _record(
    service: Service, user_id: str | None, stored: History | None, row: Row, made: Recommendation
) -> str:
    version, rotates = row.recommender.version, bool(row.fields.get("rotate"))
    return record_list(
        service, user_id, stored, made.items, version, row.scenario, row.assignment, rotates=rotates
    )
