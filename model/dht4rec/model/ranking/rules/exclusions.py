"""The rules that leave out a few named items."""

from collections.abc import Sequence

from dht4rec.model.catalogue.string_table import NO_ROWS, UNKNOWN, Rows
from dht4rec.model.ranking.context import Context


def seen_rows(context: Context) -> Rows:
    return context.events.seen_rows if context.excludes_seen else NO_ROWS


def disliked_rows(context: Context) -> Rows:
    return context.events.disliked_rows


def excluded_rows(context: Context) -> Rows:
    return _known_rows(context, ids) if len(ids := context.query.exclude_items) else NO_ROWS


def subject_rows(context: Context) -> Rows:
    return _known_rows(context, ids) if len(ids := context.query.items) else NO_ROWS


def earlier_pages_rows(context: Context) -> Rows:
    return _known_rows(context, ids) if len(ids := context.query.earlier_items) else NO_ROWS


def rows_with_excluded_types(context: Context) -> Rows:
    history = context.query.history
    if not len(context.query.exclude_types) or history.types is None:
        return NO_ROWS
    excluded = set(context.query.exclude_types)
    events = zip(history.item_ids, history.types, strict=True)
    return _known_rows(context, [item_id for item_id, event_type in events if event_type in excluded])


def _known_rows(context: Context, item_ids: Sequence[str]) -> Rows:
    rows = context.catalogue.rows_of(item_ids)
    return rows.compress(rows != UNKNOWN)
