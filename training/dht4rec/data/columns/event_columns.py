"""Which column of a log is the user, the item, the time and the rest."""

import re
from collections.abc import Sequence
from dataclasses import replace

from dht4rec.data.columns import names
from dht4rec.data.columns.choosing import FLAGS, ColumnChooser, find_column, offer
from dht4rec.data.columns.names import is_another_time, is_code, may_be_duration, name_key
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.shapes import is_clock, is_compact_date, is_date, is_number, is_unix_time, mostly
from dht4rec.data.read_report import ReadReport, shown
from dht4rec.data.table import Table, joined_with_alike
from dht4rec.model.errors import InputError

_IS_LIST = re.compile(r"""\[(["'].+["']|\d+(, ?\d+)+)\]""").fullmatch
_DUMPED = {"user_id": "user", "item_id": "item", "timestamp": "time", "type": "type", "value": "value"}


def with_event_roles(
    tables: Sequence[Table], options: ReadOptions, report: ReadReport, *, has_item_file: bool
) -> list[Table]:
    """Files with the same columns are judged by their values together, so that no day's file has another user."""
    judged = joined_with_alike(tables)
    roles = {
        table: _dump_roles(table)
        if table.is_dump
        else _log_roles(ColumnChooser(table, report), options, has_item_file)
        for table in dict.fromkeys(judged)
    }
    return [replace(table, roles=roles[group]) for table, group in zip(tables, judged, strict=True)]


def _dump_roles(table: Table) -> dict[str, int]:
    if not {"user_id", "item_id", "timestamp", "type"} <= set(table.columns):
        raise InputError(f"{table.name} is a dump, but not of events. Give a dump of items with --items.")
    return {_DUMPED[name]: at for at, name in enumerate(table.columns) if name in _DUMPED}


def _log_roles(chooser: ColumnChooser, options: ReadOptions, has_item_file: bool) -> dict[str, int]:
    table = chooser.table
    chooser.take("user", options.user_column)
    chooser.take("item", options.item_column)
    chooser.take("type", options.type_column)
    chooser.take("time", options.time_column)
    if "user" not in chooser.roles:
        chooser.settle("user", _users(chooser))
    if "item" not in chooser.roles:
        best = chooser.best("item")
        chooser.settle("item", [at for at in best if table.columns[at] not in table.copies] or best)
    _require_ids(chooser)
    if mostly(_IS_LIST, table.sampled(chooser.roles["item"])):
        raise InputError(
            f"{table.name} has lists in its item column. Give each item a row of its own, as explode() does."
        )
    if options.time_column is None:
        _find_time(chooser, options)
    chooser.take("order", options.order_column)
    if options.type_column is None:
        chooser.settle("type", chooser.best("type"))
    for role, asked in (("title", options.title_column), ("categories", options.category_column)):
        if not (asked and has_item_file and (asked.isdigit() or find_column(table, asked) is None)):
            among = [at for at in chooser.fitting(role) if not asked and _describes_item(chooser, role, at)]
            chooser.describe(role, asked, among)
    quantities = chooser.fitting("quantity")
    chooser.take("value", options.value_column)
    if options.value_column is None:
        chooser.settle("value", [at for at in chooser.fitting("value") if _is_money(chooser, at)][:1])
    chooser.settle("quantity", quantities[:1])
    chooser.take_attributes(options.attributes or (), required=False)
    return chooser.roles


def _users(chooser: ColumnChooser) -> list[int]:
    keys = {at: name_key(chooser.table.columns[at].rpartition(".")[2]) for at in chooser.fitting("user")}
    # Beside `customer_id`, `customer` is the same person's name and no rival.
    candidates = [at for at in keys if f"{keys[at]}id" not in keys.values()]
    if len(candidates) < 2:
        return candidates
    distinct = {at: chooser.profile[at].drop_nulls().n_unique() for at in candidates}
    emails = max((n for at, n in distinct.items() if "email" in keys[at]), default=0)
    for at, count in distinct.items():
        # A person has a device or more, and about one address. Far fewer are the shop's tills or tenants.
        rival = max(distinct.values()) if count == 1 or keys[at].startswith("device") else emails
        if 0 < count < rival / 4:
            chooser.pass_over(at, "user", "has too few values")
            candidates.remove(at)
    best = chooser.best("user", candidates)
    people = [at for at in best if not names.is_session(keys[at])]
    if len(people) == 1 and chooser.profile.filled(people[0]) >= 0.95:
        for at in [at for at in best if distinct[at] > distinct[people[0]]]:
            chooser.pass_over(at, "user", "changes within one person's events")
            best.remove(at)
    return best


def _describes_item(chooser: ColumnChooser, role: str, position: int) -> bool:
    """Tell an item's title or category from the page's, the device's, the order's or the customer's."""
    table, item = chooser.table, chooser.roles["item"]
    name = table.columns[position]
    if not names.may_describe(name, table.columns[item], table.columns):
        return False
    # Tags are often on only some of an item's rows, and are then the order's.
    if not names.names_a_thing(name) and chooser.profile.varies(
        position, item, gaps_count=name_key(name) == "tags"
    ):
        chooser.pass_over(position, role, "varies between the rows of one item")
        return False
    return True


def _is_money(chooser: ColumnChooser, position: int) -> bool:
    """A bare `value` is as often a rating or a weight. Money goes with a type, and is on the item's own line."""
    columns = chooser.table.columns
    if not names.may_describe(columns[position], columns[chooser.roles["item"]], ()):
        return False
    is_bare = chooser.rank("value", position) not in (0, 0.5)
    amounts = chooser.profile[position].drop_nulls()
    is_amounts = amounts.str.contains("[1-9]").any() and 2 * amounts.str.contains(r"\d").sum() > len(amounts)
    return is_amounts and (not is_bare or ("type" in chooser.roles and not chooser.table.copies))


def _require_ids(chooser: ColumnChooser) -> None:
    table = chooser.table
    if missing := [role for role in ("user", "item") if role not in chooser.roles]:
        flags = " and ".join(FLAGS[role] for role in missing)
        if not table.has_header and not table.layout:
            cause = "has no header, so the roles of its columns cannot be told"
            raise InputError(f"{table.name} {cause}. {offer(table)} Pass {flags} with a position from 1.")
        cause = f"has no column with a usual name for the {' or the '.join(missing)}"
        raise InputError(f"{table.name} {cause}. {offer(table)} Pass {flags} with a name or a position.")


def _find_time(chooser: ColumnChooser, options: ReadOptions) -> None:
    table = chooser.table
    ordering = find_column(table, options.order_column) if options.order_column else None
    values = {at: table.sampled(at)[:100] for at in chooser.free}
    clocks = [at for at in values if mostly(is_clock, values[at])]
    others = [at for at in values if at not in clocks]
    dates = [at for at in others if mostly(is_date, values[at]) and not is_another_time(table.columns[at])]
    stamps = [at for at in others if mostly(is_unix_time, values[at]) and not is_code(table.columns[at])]

    # Beside a real date, a "time" of small numbers is a duration or an hour.
    small = [at for at in others if dates and at not in stamps and mostly(is_number, values[at])]
    candidates = chooser.best("time", [at for at in others if at not in small])
    if not candidates:
        timely = re.compile("time|date|stamp|^column|_at$", re.IGNORECASE).search
        compact = [at for at in others if mostly(is_compact_date, values[at])]
        candidates = dates + [
            at
            for at in stamps + compact
            if timely(table.columns[at]) and not is_another_time(table.columns[at])
        ]
    chooser.settle("time", candidates)

    if "time" not in chooser.roles:
        unused = [
            at for at in values if at != ordering and (at in stamps + clocks or mostly(is_date, values[at]))
        ]
        if unused:
            raise InputError(
                f"{table.name} has no sure time column, but {shown(table.columns[unused[0]])} looks like times. "
                "Pass --time-column with its name to use it, or --time-column none to go by file order."
            )
        return
    name, sample = table.columns[chooser.roles["time"]], values[chooser.roles["time"]]
    if may_be_duration(name) and mostly(lambda value: is_number(value) and not is_unix_time(value), sample):
        raise InputError(
            f"In {table.name}, {shown(name)} holds values like {shown(sample[0])}, which may be durations. "
            "Pass --time-column with its name if they are times, or --time-column none to go by file order."
        )
    has_clock = re.compile(r"\d:\d\d").search
    if not any(has_clock(value.replace("00:00:00", "")) or is_unix_time(value) for value in sample):
        named = chooser.best("clock", clocks) if table.has_header else clocks
        if len(named) > 1:
            raise InputError(f"{table.name} has several times of day. Choose with --time-column DATE+TIME.")
        chooser.settle("clock", [at for at in named if at != ordering])
