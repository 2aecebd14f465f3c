"""A log in memory, and the summary of how it was read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from dht4rec.data.item_frames import ITEM_SCHEMA, merged
from dht4rec.data.options import ReadOptions
from dht4rec.data.read_report import counted, listing, shown
from dht4rec.model.events.roles import DEFAULT_ROLES, EventRoles
from dht4rec.model.events.times import format_timestamp

EVENT_SCHEMA = pl.Schema(
    {"user_id": pl.String, "item_id": pl.String, "timestamp_ms": pl.Int64, "type": pl.String}
)
_MAIN_ROLES = ("user", "item", "time")


@dataclass(frozen=True)
class Summary:
    """What was read. `rows` is `events` plus all of `skipped`. In a sequence file each item counts as a row.

    >>> read_events("events.csv").summary.columns["user"]
    'user_id'
    """

    rows: int
    events: int
    users: int
    items: int
    skipped: dict[str, int] = field(default_factory=dict)
    columns: dict[str, str | None] = field(default_factory=dict)
    first_ms: int | None = None
    last_ms: int | None = None
    types: dict[str, int] = field(default_factory=dict)
    titled_items: int = 0
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What the reader decided."""
    hints: tuple[str, ...] = ()
    """What the user may want to decide otherwise."""
    unused_columns: tuple[str, ...] = ()
    """The first file's columns that have no role."""
    doubt: str | None = None
    """Set where most rows were lost to a column that the reader chose. It names the flag that settles it."""
    private_tests: tuple[str, ...] = field(default=(), repr=False)
    """The --where tests that name a user."""

    def to_json(self, roles: EventRoles = DEFAULT_ROLES) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("rows", "events", "users", "items", "titled_items")},
            "skipped": dict(self.skipped),
            "columns": {role: self.columns.get(role) for role in _MAIN_ROLES},
            "first": None if self.first_ms is None else format_timestamp(self.first_ms),
            "last": None if self.last_ms is None else format_timestamp(self.last_ms),
            "other_columns": {role: name for role, name in self.columns.items() if role not in _MAIN_ROLES},
            "types": dict(self.types),
            "event_roles": {name: roles.role_of(name).name.lower() for name in self.types},
            **{name: list(getattr(self, name)) for name in ("unused_columns", "files", "notes", "hints")},
        }

    def describe(self, roles: EventRoles = DEFAULT_ROLES) -> list[str]:
        """Return lines for a person to read. They name no user."""
        source = self.files[0] if len(self.files) == 1 else f"{len(self.files):,} files"
        taken = ", ".join(f"{role} = {name}" for role, name in self.columns.items() if name)
        lines = [
            f"Read {counted(self.rows, 'row')} from {source}: {counted(self.events, 'event')}, "
            f"{counted(self.users, 'user')}, {counted(self.items, 'item')}.",
            f"Columns: {taken}.",
        ]
        if self.unused_columns:
            lines.append(f"Columns with no role: {listing(list(map(shown, self.unused_columns)), 12)}.")
        if self.first_ms is not None and self.last_ms is not None:
            lines.append(f"Times: {format_timestamp(self.first_ms)} to {format_timestamp(self.last_ms)}.")
        if self.types:
            types = (f"{name} {n:,} ({roles.role_of(name).name.lower()})" for name, n in self.types.items())
            lines.append(f"Types, with their roles: {', '.join(types)}.")
        if self.titled_items:
            lines.append(f"Titles: {self.titled_items:,} of the {self.items:,} items have one.")
        lines += [f"Skipped {count:,}: {reason}." for reason, count in self.skipped.items()]
        return lines + [f"Note: {note}" for note in self.notes] + [f"Hint: {hint}" for hint in self.hints]


@dataclass(frozen=True, eq=False)
class EventLog:
    """A whole log in memory, as `read_events` returns it and `train` takes it.

    >>> log = read_events("events.csv")
    >>> log.events.columns
    ['user_id', 'item_id', 'timestamp_ms', 'type', 'value']
    """

    events: pl.DataFrame
    """EVENT_SCHEMA, and `value` if the log has values. A user's rows are together, by time and then by input
    order, without duplicates."""
    items: pl.DataFrame
    """ITEM_SCHEMA, and `attributes` if there are any: the item file over what the log's rows suggest."""
    has_times: bool
    options: ReadOptions
    summary: Summary
    listed_items: pl.DataFrame = field(default_factory=ITEM_SCHEMA.to_frame)
    """What the item file says."""
    suggested_items: pl.DataFrame = field(default_factory=ITEM_SCHEMA.to_frame)
    """What the log's rows suggest, which may only fill gaps."""
    _suggested_by: Callable[[Any], pl.DataFrame] | None = None

    @property
    def values(self) -> pl.Series:
        """Each event's value, or null."""
        return self.events.get_column(
            "value", default=pl.Series("value", [], pl.Float64).clear(self.events.height)
        )

    @property
    def shareable_options(self) -> ReadOptions:
        """The options less the tests that name a user, for records that erasing the user does not reach."""
        return replace(
            self.options, where=tuple(t for t in self.options.where if t not in self.summary.private_tests)
        )

    def items_from(self, events: Any) -> pl.DataFrame:
        """As `items`, had the log held only some events: a mask over `events`, or their row numbers."""
        return merged([self._suggested_by(events), self.listed_items]) if self._suggested_by else self.items


@dataclass(frozen=True, eq=False)
class LogStream:
    """A log that has been checked, and whose events wait on disk. The fields are as in `EventLog`.

    >>> with stream_events("events.csv") as log:
    ...     sum(frame.height for frame in log.frames()) == log.summary.events
    True
    """

    summary: Summary
    listed_items: pl.DataFrame
    suggested_items: pl.DataFrame
    frames: Callable[[], Iterator[pl.DataFrame]]
    """Yields the events in frames that each hold whole users."""
