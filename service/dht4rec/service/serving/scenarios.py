"""Use cases: scenarios, which are a request's fields saved under a name."""

from collections.abc import Mapping
from typing import Any

from dht4rec.model.events.history import History
from dht4rec.model.query import Query
from dht4rec.service.refusals import Refusal
from dht4rec.service.serving.service import Service
from dht4rec.service.stores.documents import SCENARIO

Fields = Mapping[str, Any]
"""The fields that a request gave, as JSON, but for the user and the history."""

_NOT_IN_QUERIES = frozenset({"scenario", "public", "tree_format"})


def saved_fields(service: Service, name: str) -> Fields:
    if (fields := service.shared.documents.of(SCENARIO).get(name)) is None:
        raise Refusal(404, f"There is no scenario {name!r}. Save it with PUT /scenarios/{{name}}.")
    return fields


def laid_over(saved: Fields, asked: Fields) -> Fields:
    """Return the saved fields with the asked ones in their place. Params merge by name, and all filters apply."""
    fields = {**saved, **asked}
    if "params" in saved and "params" in asked:
        fields["params"] = {**saved["params"], **asked["params"]}
    if "filter" in saved and "filter" in asked:
        fields["filter"] = [*_as_list(saved["filter"]), *_as_list(asked["filter"])]
    return fields


def as_query(history: History, user_id: str | None, fields: Fields) -> Query:
    if not _NOT_IN_QUERIES.isdisjoint(fields):
        fields = {name: value for name, value in fields.items() if name not in _NOT_IN_QUERIES}
    return Query(history, user_id, **fields)


def check_fields(service: Service, fields: Fields) -> None:
    """Raise if no request could be answered with these fields."""
    service.require_ready().check(as_query(History.of(), None, fields))


async def all_scenarios(service: Service) -> Mapping[str, Fields]:
    """As the store has them now, so that a caller reads what they just saved through another replica."""
    await service.shared.follow()
    service.require_ready()
    return service.shared.documents.of(SCENARIO)


async def save_scenario(service: Service, name: str, fields: Fields) -> None:
    # The attributes that it names may have just been posted to another replica.
    await service.shared.follow()
    check_fields(service, fields)
    await service.store.put_document(SCENARIO, name, fields)
    await service.shared.follow()


async def delete_scenario(service: Service, name: str) -> None:
    await service.store.delete_document(SCENARIO, name)
    await service.shared.follow()


def _as_list(filters: str | list[str]) -> list[str]:
    return [filters] if isinstance(filters, str) else filters
