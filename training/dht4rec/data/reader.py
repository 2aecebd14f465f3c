"""The one reader behind every command: files or frames in, an `EventLog` out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from dht4rec.data.cleaning.items import (
    count_descriptions,
    describing_roles,
    read_item_tables,
    suggested_items,
)
from dht4rec.data.inputs import open_item_files
from dht4rec.data.item_frames import merged
from dht4rec.data.log import EventLog, LogStream
from dht4rec.data.options import ReadOptions
from dht4rec.data.read_report import ReadReport
from dht4rec.data.reading import Reading
from dht4rec.data.spool import Spool, by_users


def read_events(
    source: Any, *, items: Any = None, options: ReadOptions | None = None, **option_fields: Any
) -> EventLog:
    """Read a log: a file, folder or glob, a polars or pandas frame, or a list of those.

    `items` is an item file or frame. Keywords such as `user_column=` or `where=` are fields of ReadOptions.
    Input that is malformed or ambiguous raises InputError, which names the option that settles it.

    >>> log = read_events("events.csv", items="items.csv", where="type=purchase")
    >>> list(log.summary.types)
    ['purchase']
    """
    options = (options or ReadOptions()).with_fields(option_fields)
    reading = Reading(source, items, options)
    rows = reading.histories([pl.concat(reading.texts(streamed=False))])
    summary, listed, suggested = reading.finish()
    roles = describing_roles(rows)
    described = rows.select(*roles, item="item_id")

    def suggested_by(events: Any) -> pl.DataFrame:
        chosen = pl.Series(events)
        some = described.filter(chosen) if chosen.dtype == pl.Boolean else described[chosen]
        return suggested_items(count_descriptions(some), options, ReadReport())

    known = (listed, suggested, suggested_by if roles else None)
    return EventLog(
        rows.drop(roles), merged([suggested, listed]), reading.has_times, options, summary, *known
    )


@contextmanager
def stream_events(
    source: Any, *, items: Any = None, options: ReadOptions | None = None
) -> Iterator[LogStream]:
    """As `read_events`, in memory that does not grow with the log. All of it is checked before any is given.

    >>> with stream_events("events.csv") as log:
    ...     rows = write_events("copy.parquet", log.frames())
    """
    reading = Reading(source, items, options or ReadOptions())
    with Spool() as events:
        for part in by_users(reading.texts(streamed=True), reading.expected_rows):
            rows = reading.histories(part)
            events.add(rows.drop(describing_roles(rows)))
        yield LogStream(*reading.finish(), events.frames)


def read_items(source: Any, options: ReadOptions | None = None, **option_fields: Any) -> pl.DataFrame:
    """Read an item file or frame as ITEM_SCHEMA, and `attributes` if it has any. A field that it lacks is null.

    >>> read_items("items.csv")["title"][0]
    'Alder Tent'
    """
    return merged([read_items_with_notes(source, (options or ReadOptions()).with_fields(option_fields))[0]])


def read_items_with_notes(source: Any, options: ReadOptions) -> tuple[pl.DataFrame, list[str]]:
    """As `read_items`, with the lines that tell a person which columns were taken and what was skipped."""
    report = ReadReport(options.skip_bad_rows)
    items = read_item_tables(open_item_files(source, options, report), options, report)
    return items, report.notes + report.hints
