"""What a token may put in a body. Fields are listed by what is allowed, so a new field is closed to tokens.

These see the JSON before it is validated. Whatever has the wrong shape, they leave for validation to refuse.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dht4rec.model.errors import InputError
from dht4rec.model.events.ids import parse_id
from dht4rec.model.events.times import DAY_MS, parse_timestamp
from dht4rec.service.access.rules import Caller
from dht4rec.service.refusals import Refusal
from dht4rec.service.serving.attribution.actions import effect_of
from dht4rec.service.serving.service import Service
from dht4rec.service.stores.base import now_ms
from dht4rec.service.stores.documents import SCENARIO

MAX_EVENTS = 100
_OLDEST_EVENT_MS = DAY_MS
_ROW_FIELDS = ("scenario", "items", "params", "cursor")
_PAGE_FIELDS = ("user_id", "items", "params", "rows")
_EVENT_FIELDS = ("user_id", "item_id", "timestamp", "type", "recommendation_id")


def own_list(service: Service, caller: Caller, body: dict[str, Any]) -> int:
    _require_own(caller, body)
    _require_only(("user_id", *_ROW_FIELDS), body)
    _require_public(service, body)
    return 1


def own_page(service: Service, caller: Caller, body: dict[str, Any]) -> int:
    _require_own(caller, body)
    _require_only(_PAGE_FIELDS, body)
    rows = list(_objects(body.get("rows")))
    for row in rows:
        _require_only(_ROW_FIELDS, row)
        _require_public(service, row)
    return len(rows)


def own_events(service: Service, caller: Caller, body: dict[str, Any]) -> int:
    _require_only(("events",), body)
    events = list(_objects(body.get("events")))
    if len(events) > MAX_EVENTS:
        raise Refusal(403, f"A token can post {MAX_EVENTS} events in one call.")
    roles = service.models.current.event_roles.or_default()
    for event in events:
        _require_own(caller, event)
        _require_only(_EVENT_FIELDS, event)
        # A return needs no value to take money out of the results.
        if effect_of(_as_id(event.get("type")), roles) == "return":
            raise Refusal(403, "A token cannot post a return. Post it from your server.")
        # A browser's word is not enough to rewrite earlier days' reports, votes or an item's age.
        with suppress(InputError):
            if "timestamp" in event and parse_timestamp(event["timestamp"]) < now_ms() - _OLDEST_EVENT_MS:
                del event["timestamp"]
    return len(events)


def _require_own(caller: Caller, fields: dict[str, Any]) -> None:
    if fields.get("user_id") is not None and _as_id(fields["user_id"]) != caller.user_id:
        raise Refusal(403, 'A token acts for its own user alone. Leave out "user_id".')
    fields["user_id"] = caller.user_id


def _require_only(allowed: tuple[str, ...], fields: dict[str, Any]) -> None:
    for name in list(fields):
        if fields[name] is None:
            del fields[name]
        elif name not in allowed:
            raise Refusal(403, f"A token cannot send {name[:64]!r}. It can send {', '.join(allowed)}.")


def _require_public(service: Service, row: dict[str, Any]) -> None:
    service.require_ready()
    saved = service.shared.documents.of(SCENARIO).get(_as_id(row.get("scenario")) or "")
    # One answer for an unknown and a private scenario, so that names cannot be tried out.
    if saved is None or not saved.get("public"):
        raise Refusal(403, 'A token must name a scenario that was saved with "public": true.')


def _objects(entries: Any) -> Iterator[dict[str, Any]]:
    return (entry for entry in (entries if isinstance(entries, list) else ()) if isinstance(entry, dict))


def _as_id(value: Any) -> str | None:
    try:
        return parse_id(value)
    except InputError:
        return None
