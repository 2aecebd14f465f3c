"""Which column of an item file is the id, the title and the rest."""

import re
from dataclasses import replace

import polars as pl

from dht4rec.data.columns.choosing import STOCK_ROLES, ColumnChooser, find_column
from dht4rec.data.columns.names import STOCK_WORDS, name_key
from dht4rec.data.options import ReadOptions
from dht4rec.data.read_report import ReadReport, listing, shown
from dht4rec.data.table import Table
from dht4rec.model.errors import InputError

_NAMELESS = r"column \d+|Unnamed: \d+|dht4rec_format"


def with_item_roles(
    table: Table, options: ReadOptions, report: ReadReport, logged: pl.Series | None
) -> Table:
    chooser = ColumnChooser(table, report)
    chooser.settle("item", _id_columns(chooser, options.item_column, logged))
    names = listing(list(map(shown, table.columns)))
    if "item" not in chooser.roles:
        raise InputError(
            f"The item file {table.name} has no column of item ids among {names}. "
            "Give it a header with item_id, or name the column with --item-column."
        )
    chooser.describe("title", options.title_column)
    chooser.describe("categories", options.category_column)
    chooser.describe("available", None)
    for role in STOCK_ROLES[1:]:
        chooser.settle(
            role, [at for at in chooser.fitting(role) if _tells_availability(chooser, role, at)][:1]
        )
    if options.attributes is not None:
        chooser.take_attributes(options.attributes, required=logged is None)
    elif table.has_header and not _is_a_log(chooser):
        # A file's own numbering of its rows, and a name that comes twice, say nothing that a filter could ask for.
        left = [table.columns[at] for at in chooser.free if table.columns.count(table.columns[at]) == 1]
        chooser.take_attributes([name for name in left if not re.fullmatch(_NAMELESS, name)], required=True)
    if not chooser.roles.keys() & {"title", "categories", *STOCK_ROLES} and not options.title_column:
        problem = f"The item file {table.name} has no title, categories or available among {names}."
        remedy = "Name one with --title-column or --category-column."
        if len(chooser.roles) == 1 and not options.category_column:
            raise InputError(f"{problem} {remedy}")
        report.hint(f"{problem} {remedy}")
    return replace(table, roles=chooser.roles)


def stock_flags(texts: pl.Series) -> pl.Series:
    """Return what each word says of availability, or null for one that says nothing."""
    words = texts.str.to_lowercase().str.replace_all(r"^.*schema\.org/|[ _]|\b-", "")
    return words.replace_strict(STOCK_WORDS, default=None, return_dtype=pl.Boolean)


def _tells_availability(chooser: ColumnChooser, role: str, position: int) -> bool:
    """A film's status or a book's date of publication is another matter, and so may be a status of 0 or 1."""
    texts = chooser.profile[position].drop_nulls()
    odd = texts.filter(stock_flags(texts).is_null() | (texts.str.contains("[0-9]") & (role == "status")))
    if 0 < len(odd) < len(texts) / 2:
        name = shown(chooser.table.columns[position])
        chooser.report.hint(
            f"{name} makes no item unavailable, since {shown(odd[0])} is neither true nor false."
        )
    return len(texts) > len(odd) == 0


def _is_a_log(chooser: ColumnChooser) -> bool:
    """A log can serve for its titles, but its customers must not become attributes of what they bought."""
    return (
        bool(chooser.fitting("user"))
        and chooser.profile[chooser.roles["item"]].drop_nulls().is_duplicated().any()
    )


def _id_columns(chooser: ColumnChooser, asked: str | None, logged: pl.Series | None) -> list[int]:
    table = chooser.table
    # Beside a log, a position counts the log's columns.
    if asked and (logged is None or not asked.isdigit()) and (at := find_column(table, asked)) is not None:
        return [at]
    named, plain = chooser.fitting("item"), chooser.fitting("id")
    if logged is not None and (len(named + plain) != 1):
        ids = {at: chooser.profile[at].str.strip_suffix(".0").unique() for at in named + plain or [0]}
        known = {at: ids[at].is_in(logged.implode()).sum() for at in ids}
        if any(known.values()):
            return [max(known, key=known.__getitem__)]
    named, plain = chooser.best("item"), chooser.best("id")
    if not named or not plain:
        return named or plain or ([] if table.has_header else [0])
    # Beside an id, an empty column, a barcode or a name is no rival. Nor is anything beside our own name for it.
    if (chooser.rank("item", named[0]) or 0) >= 2 or not chooser.profile.filled(named[0]):
        return plain
    is_ours = name_key(table.columns[named[0]]) == "itemid"
    rivals = [at for at in plain if not chooser.profile[at].equals(chooser.profile[named[0]])]
    return named if is_ours or name_key(table.columns[plain[0]]) in ("code", "key") else named + rivals
