"""From a log's text to the rows that count. Each row that does not is skipped for one reason, the first."""

import shlex
import time
from collections.abc import Sequence

import polars as pl

from dht4rec.data.cleaning.conditions import Condition
from dht4rec.data.cleaning.ids import clean_ids, refuse_unstorable
from dht4rec.data.cleaning.items import describing_roles
from dht4rec.data.cleaning.ordering import order_values
from dht4rec.data.cleaning.rows import TextRows
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.numerals import clear_numbers, parse_numbers
from dht4rec.data.parsing.shapes import NO_NUMBER
from dht4rec.data.parsing.times import DAY_MS, parse_times
from dht4rec.data.read_report import SO_MANY
from dht4rec.model.events.history import MAX_VALUE
from dht4rec.model.events.roles import DEFAULT_ROLES, Role
from dht4rec.model.events.times import UNTIMED_BEFORE_MS

UNDO_TYPE = "return"


def clean_log(rows: TextRows, conditions: Sequence[Condition], options: ReadOptions) -> None:
    """Leave rows with a user, an item and a type, and a stamp, an order and a value where the log has them."""
    # Before any row is dropped, since any of them may be the one that shows whether the day comes first.
    if rows.has("time"):
        _parse_times(rows, options.time_format)
    clean_ids(rows, "user")
    clean_ids(rows, "item")
    for role in ("type", *describing_roles(rows.frame)):
        rows.tidy(role)
    _select(rows, conditions, options)
    if rows.has("order"):
        rows.tidy("order")
        rows.refuse("no order", pl.col("order").is_null(), "order", "the order column is empty")
        rows.put("order", order_values(rows["order"], rows.report))
    if rows.has("time"):
        _require_times(rows)
        _point_at_odd_times(rows)
    if rows.has("value"):
        _parse_values(rows, is_asked=options.value_column is not None)
    if rows.has("quantity") and not options.undo_where:
        _point_at_returns(rows)


def clean_dump(rows: TextRows, conditions: Sequence[Condition], options: ReadOptions) -> None:
    """As `clean_log`, with no repair. Only a dump that was edited can fail the checks."""
    _parse_times(rows, None)
    for role in ("user", "item"):
        rows.refuse(f"no {role}", pl.col(role).fill_null("") == "", role, f"the {role} id is empty")
        refuse_unstorable(rows, role, rows.distinct(role), f"{role} id")
    _select(rows, conditions, options)
    _require_times(rows)
    if rows.has("value"):
        _parse_values(rows, is_asked=True)


def _select(rows: TextRows, conditions: Sequence[Condition], options: ReadOptions) -> None:
    """Apply --where, --undo-where and --event-types. A row that undoes is kept whatever its type was."""
    rows.put("undoes", pl.lit(False))
    for condition in filter(lambda condition: rows.has(condition.role), conditions):
        passes = condition.passes(rows, options.time_format)
        if condition.undoes:
            rows.put("undoes", passes)
        else:
            rows.skip(f"where {condition.shown}", ~passes)
    present = rows["type"].drop_nulls().unique()
    refuse_unstorable(rows, "type", present, "type")
    rows.report.types.update(present)
    if options.event_types:
        rows.skip("other event type", ~pl.col("type").is_in(list(options.event_types)) & ~pl.col("undoes"))
    if rows["undoes"].any():
        rows.put("type", pl.when("undoes").then(pl.lit(UNDO_TYPE)).otherwise("type"))


def _parse_times(rows: TextRows, time_format: str | None) -> None:
    if rows.has("clock"):
        date = pl.col("time").str.strip_chars().str.replace(r"[ T]00:00:00(\.0+)?$", "")
        clock = pl.col("clock").str.strip_chars()
        rows.put("time", pl.when(clock != "").then(date + " " + clock).otherwise("time"))
    rows.put("stamp", parse_times(rows["time"], time_format, rows.report))


def _parse_values(rows: TextRows, *, is_asked: bool) -> None:
    """A column that we chose for its name must not stop a read that never asked for values."""
    for role in filter(rows.has, ("value", "factor")):
        texts = rows[role].str.strip_chars()
        rows.put("number", clear_numbers(texts, MAX_VALUE))
        unclear = rows["number"].is_null() & ~texts.str.contains(NO_NUMBER)
        if is_asked:
            rows.refuse("unreadable value", unclear, role, "the value VALUE is not clearly an amount")
        else:
            rows.report.hint(
                f"{rows.name(role)} is no clear amount in {SO_MANY}, which get no value.", int(unclear.sum())
            )
        rows.put(role, pl.col("number"))
    if rows.has("factor"):
        rows.put("value", (pl.col("value") * pl.col("factor")).round(6))
        rows.refuse(
            "unreadable value", pl.col("value").abs() > MAX_VALUE, "value", "the value VALUE is too large"
        )


def _point_at_returns(rows: TextRows) -> None:
    name = rows.name("quantity")
    types = rows["type"].filter(parse_numbers(rows["quantity"])[0] < 0)
    undoing = [kind for kind in types.drop_nulls().unique() if DEFAULT_ROLES.role_of(kind) == Role.UNDO]
    rows.report.hint(
        f"{name} is negative in {SO_MANY}, as in returns, which count as interest. Pass --undo-where "
        f"{shlex.quote(f'{name}<0')}, and they cancel the purchases instead.",
        len(types) - int(types.is_in(undoing).sum()),
    )


def _require_times(rows: TextRows) -> None:
    if rows["stamp"].has_nulls():
        unread = pl.col("stamp").is_null()
        is_empty = pl.col("time").str.strip_chars().fill_null("") == ""
        rows.refuse(
            "unreadable time",
            unread & ~is_empty,
            "time",
            "VALUE is not a time between 1970 and 9999 in a known form",
            "Give its pattern with --time-format, name another --time-column",
        )
        rows.refuse(
            "no time", unread, "time", "the time is empty", "Fill it in, name another --time-column (or none)"
        )
    rows.frame = rows.frame.drop("time")


def _point_at_odd_times(rows: TextRows) -> None:
    stamps, report = rows["stamp"], rows.report
    if (early := int((stamps < UNTIMED_BEFORE_MS).sum())) < len(stamps):
        report.hint(f"The time is near 0 in {SO_MANY}, which sorts before all others. See --where.", early)
    late = int((stamps > time.time() * 1000 + DAY_MS).sum())
    report.hint(f"The time is in the future in {SO_MANY}. Check --time-format, or see --where.", late)
    if not rows.has("order") and stamps.min() and (stamps % DAY_MS == 0).all():
        report.hint(
            "The dates have no time of day, so one day's events keep file order and its repeats count once. "
            "If another column gives their order, name it with --order-column."
        )
