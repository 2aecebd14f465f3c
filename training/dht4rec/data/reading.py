"""One read of a log: open it, choose its columns, turn its rows into histories, and sum it all up."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from dht4rec.data.cleaning.conditions import conditions_of
from dht4rec.data.cleaning.events import UNDO_TYPE, clean_dump, clean_log
from dht4rec.data.cleaning.ids import point_at_odd_ids, point_at_placeholders
from dht4rec.data.cleaning.items import (
    count_descriptions,
    describing_roles,
    read_item_tables,
    suggested_items,
)
from dht4rec.data.cleaning.ordering import into_histories
from dht4rec.data.cleaning.rows import TABLE, TextRows, text_chunks
from dht4rec.data.columns.choosing import FLAGS, find_column, role_names, unused_columns
from dht4rec.data.columns.event_columns import with_event_roles
from dht4rec.data.columns.names import fits, name_key
from dht4rec.data.inputs import logs_and_item_files, open_input, open_item_files
from dht4rec.data.item_frames import merged
from dht4rec.data.log import Summary
from dht4rec.data.memory import require_room_to_read
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.times import check_time_format
from dht4rec.data.read_report import ReadReport, counted, listing, shown
from dht4rec.data.table import LINE, Table
from dht4rec.model.errors import InputError
from dht4rec.model.events.times import UNTIMED_BEFORE_MS

_LISTED_TYPES = 20
_LEAST_TIMED_SHARE = 0.15
"""What the time split holds out."""
_LOSSES = {"no user": "user", "no item": "item", "no time": "time", "unreadable time": "time"}
_KEPT = ("user", "item", "type", "stamp", "order", "value", TABLE)


class Reading:
    def __init__(self, source: Any, items: Any, options: ReadOptions) -> None:
        check_time_format(options.time_format)
        conditions_of(options)
        self.options, self.report = options, ReadReport(options.skip_bad_rows)
        opened = open_input(source, options, self.report)
        tables, self._item_tables = logs_and_item_files(opened, options, self.report)
        if items is not None:
            self._item_tables = open_item_files(items, options, self.report)
        for name in options.attributes or ():
            if name != "none" and all(find_column(t, name) is None for t in tables + self._item_tables):
                self.report.hint(f"No file has a column {shown(name)}, which --attributes names.")
        tables = with_event_roles(tables, options, self.report, has_item_file=bool(self._item_tables))
        self._logs = [table for table in tables if not table.is_dump]
        self._columns, self._unused = role_names(tables[0]), unused_columns(tables[0])
        self._compare(tables)
        self._conditions = conditions_of(options, self._columns["user"])
        self.tables = [self._with_conditions(table) for table in tables]
        self.expected_rows = sum(table.rows for table in tables)
        self.has_times = False
        self._events = self._users = self._timed = 0
        self._span: list[int] = []
        self._types: Counter[str] = Counter()
        self._item_ids = pl.Series("item", [], pl.String)
        self._descriptions = count_descriptions(pl.DataFrame())

    def _with_conditions(self, table: Table) -> Table:
        tested = {c.role: at for c in self._conditions if (at := c.position(table, self.report)) is not None}
        return replace(table, roles={**table.roles, **tested})

    def _compare(self, tables: list[Table]) -> None:
        logs, report = self._logs, self.report
        timed = {"time" in table.roles: table.name for table in logs}
        if len(timed) > 1:
            raise InputError(
                f"{timed[True]} has a time column and {timed[False]} has none, so their events cannot be put in "
                "one order. Read them apart, or pass --time-column none to go by file order."
            )
        for table in tables:
            if (own := role_names(table)) != self._columns:
                report.note(", ".join(f"{role} = {name}" for role, name in own.items()) + ".", table.name)
        # Tags, returns or last week's lists have a user and an item too, and may lie in the log's folder.
        for table in logs[1:]:
            if odd := set(map(name_key, table.columns)) ^ set(map(name_key, logs[0].columns)):
                lone = [shown(name) for name in (*table.columns, *logs[0].columns) if name_key(name) in odd]
                report.hint(
                    f"{logs[0].name} and {table.name} are read as one log, but only one has "
                    f"{listing(lone, 3)}. If they are not one, name the log's files alone."
                )
                break

    def texts(self, *, streamed: bool) -> Iterator[pl.DataFrame]:
        require_room_to_read(self.expected_rows, max(len(t.roles) for t in self.tables), streamed=streamed)
        return text_chunks(self.tables, self.report)

    def histories(self, texts: list[pl.DataFrame]) -> pl.DataFrame:
        """Return the events in `texts`, which hold all the rows of their users, and the columns that describe
        items. `texts` is emptied, so that the rows as they were read are not held beside the sorted ones."""
        sides = [(clean_log, self._rows(texts, is_dump=False)), (clean_dump, self._rows(texts, is_dump=True))]
        texts.clear()
        frames, users = [], []
        for clean, rows in filter(lambda side: side[1].tables, sides):
            clean(rows, self._conditions, self.options)
            users.append(rows.distinct("user"))
            self._item_ids = pl.concat([self._item_ids, rows.distinct("item")]).unique()
            if clean is clean_log:
                for role in ("user", "item"):
                    point_at_placeholders(rows[role], rows.distinct(role), role, rows.name(role), self.report)
                point_at_odd_ids(users[0], "user", self.report)
            self._descriptions = count_descriptions(rows.frame, self._descriptions)
            frames.append(rows.frame.select(*filter(rows.has, _KEPT), *describing_roles(rows.frame)))
            rows.frame = rows.frame.clear()
        everyone = pl.concat(users).unique().sort() if users[1:] else users[0]
        events = into_histories(frames, everyone, self.report)
        self._users += len(everyone)
        self._count(events)
        return events

    def _rows(self, texts: list[pl.DataFrame], *, is_dump: bool) -> TextRows:
        tables = {at: table for at, table in enumerate(self.tables) if table.is_dump == is_dump}
        roles = dict.fromkeys(role for table in tables.values() for role in table.roles)
        frame = pl.concat(texts).select(*roles, TABLE, LINE)
        if len(tables) < len(self.tables):
            frame = frame.filter(pl.col(TABLE).is_in(list(tables)))
        return TextRows(tables, self.report, frame)

    def _count(self, events: pl.DataFrame) -> None:
        times = events["timestamp_ms"].filter(events["timestamp_ms"] >= UNTIMED_BEFORE_MS)
        self._events += events.height
        self._timed += len(times)
        self._span += [int(bound()) for bound in (times.to_numpy().min, times.to_numpy().max) if len(times)]
        self._types.update(dict(events["type"].drop_nulls().value_counts().iter_rows()))

    def finish(self) -> tuple[Summary, pl.DataFrame, pl.DataFrame]:
        """Return the summary, the item file's items and those that the log's rows suggest."""
        report, item_ids = self.report, self._item_ids
        self._check_selection()
        if self._logs:
            point_at_odd_ids(item_ids, "item", report)
        suggested = suggested_items(self._descriptions, self.options, report)
        listed = read_item_tables(self._item_tables, self.options, report, item_ids)
        if listed.height and self._events and not listed["item_id"].is_in(item_ids.implode()).any():
            report.hint("No id in the item file occurs in the log. Check that the two belong together.")
        if self._logs and "time" not in self._logs[0].roles:
            order = "the order column" if self.options.order_column else "file order"
            report.note(
                f"There is no time column, so {order} is the order, and a repeated item is a new event."
            )
            steps = [name for name in self.tables[0].columns if fits("step", name)]
            if steps and not self.options.order_column:
                report.hint(f"If {listing(steps)} gives the order of events, name it with --order-column.")
        # The dump of a store that was filled from a log without times has them only for its live events.
        self.has_times = self._timed >= max(1, _LEAST_TIMED_SHARE * self._events)
        if self._timed and not self.has_times:
            report.note(
                f"Real times cover only {counted(self._timed, 'event')}, so training goes by the order alone."
            )
        if self._events and self._columns.get("time") and not self._timed:
            report.note("All times lie on the first day of 1970, so they give an order but no time.")
        doubt = self._doubt_about_losses()
        titled = merged([suggested, listed]).drop_nulls("title")["item_id"]
        summary = Summary(
            rows=self._events + report.skipped.total(),
            events=self._events,
            users=self._users,
            items=len(item_ids),
            skipped=dict(report.skipped),
            columns=self._columns,
            first_ms=min(self._span, default=None),
            last_ms=max(self._span, default=None),
            types=dict(sorted(self._types.items(), key=lambda pair: (-pair[1], pair[0]))[:_LISTED_TYPES]),
            titled_items=int(titled.is_in(item_ids.implode()).sum()),
            files=tuple(table.name for table in self.tables),
            notes=tuple(report.notes),
            hints=tuple(report.hints),
            unused_columns=tuple(self._unused),
            doubt=doubt,
            private_tests=tuple(c.text for c in self._conditions if c.shown != c.text),
        )
        return summary, listed, suggested

    def _check_selection(self) -> None:
        report, wanted = self.report, self.options.event_types or ()
        present = sorted(report.types)
        spellings = [name_key(name) for name in present[:100]]
        if twins := [name for name in present[:100] if spellings.count(name_key(name)) > 1]:
            report.hint(f"These types look alike but are kept apart: {listing(twins)}.")
        if wanted and not any("type" in table.roles for table in self.tables):
            report.hint("The log has no type column, so --event-types keeps every row. See --type-column.")
        absent = [name for name in wanted if name not in present and name not in self._types]
        if present and absent:
            message = f"No event has the type {listing(absent)}. The log's types are: {listing(present)}."
            if not self._events:
                raise InputError(f"{message} Give --event-types some of those.")
            report.hint(message)
        for test in self._conditions:
            if test.undoes and not self._types[UNDO_TYPE]:
                report.hint(f"--undo-where {test.shown!r} fits no row.")
            if not test.undoes and test.sign in ("!=", "<>") and f"where {test.shown}" not in report.skipped:
                report.hint(f"--where {test.shown!r} left out no row. Case and spelling must match.")
        if not self._events and report.skipped:
            reasons = ", ".join(f"{reason} ({count:,})" for reason, count in report.skipped.items())
            remedy = self._doubt_about_losses() or "Check the columns and filters."
            raise InputError(f"No events are left: every row was skipped, for {reasons}. {remedy}")
        # The dump of an empty store is an empty log.
        if not self._events and self._logs:
            names = listing([table.name for table in self.tables], 4)
            raise InputError(f"{names} holds no events, only a header. Check the export.")

    def _doubt_about_losses(self) -> str | None:
        """Name each column that cost many rows. Return what to settle first, if our own choices cost most."""
        rows, ours = self._events + self.report.skipped.total(), []
        for reason, role in _LOSSES.items():
            if (lost := self.report.skipped[reason]) > rows / 5:
                name, flag = self._columns.get(role) or "", FLAGS[role]
                text = f"{lost / rows:.0%} of the rows were skipped for {reason} in the column {shown(name)}."
                if getattr(self.options, f"{role}_column") is None:
                    text += f" Name another with {flag}, or confirm this one with {flag} {shlex.quote(name)}."
                    ours.append((lost, text))
                self.report.hint(text)
        return " ".join(text for _, text in ours) if sum(lost for lost, _ in ours) > rows / 2 else None
