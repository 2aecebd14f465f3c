"""Titles, categories, availability and attributes, from item files and from the log itself."""

from collections.abc import Sequence

import polars as pl

from dht4rec.data.cleaning.attributes import typed_attributes
from dht4rec.data.cleaning.ids import clean_ids, point_at_odd_ids
from dht4rec.data.cleaning.rows import TextRows, text_chunks
from dht4rec.data.columns.choosing import ATTRIBUTE, STOCK_ROLES, role_names, unused_columns
from dht4rec.data.columns.item_columns import stock_flags, with_item_roles
from dht4rec.data.columns.names import category_separator
from dht4rec.data.formats.dumps import dumped_items
from dht4rec.data.formats.groups import with_parents
from dht4rec.data.item_frames import merged, stacked
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.lists import list_separator, split_lists
from dht4rec.data.parsing.shapes import NO_NUMBER
from dht4rec.data.read_report import ReadReport, counted, listing, shown
from dht4rec.data.table import Table

_DESCRIPTION_COUNTS = pl.Schema({"role": pl.String, "item": pl.String, "text": pl.String, "len": pl.UInt32})


def read_item_tables(
    tables: Sequence[Table], options: ReadOptions, report: ReadReport, logged: pl.Series | None = None
) -> pl.DataFrame:
    """Return a frame of items. `logged` is the log's item ids, which tell the id column where there are several."""
    # An item file's rows are not the log's, so they are counted apart.
    own = ReadReport(report.skip_bad_rows)
    frames = [_read(with_parents(table), options, own, logged) for table in tables if not table.is_dump]
    items = merged(frames)
    if repeats := sum(frame.height for frame in frames) - items.height:
        own.note(f"An item comes again in {counted(repeats, 'row')}; the last value given counts.")
    for note in [*own.notes, *(f"Skipped {count:,}: {reason}." for reason, count in own.skipped.items())]:
        report.note(f"Item file: {note}")
    for hint in own.hints:
        report.hint(hint)
    return stacked([*(dumped_items(table) for table in tables if table.is_dump), items])


def _read(table: Table, options: ReadOptions, report: ReadReport, logged: pl.Series | None) -> pl.DataFrame:
    table = with_item_roles(table, options, report, logged)
    roles = table.roles
    taken = ", ".join(f"{role} = {name}" for role, name in role_names(table).items())
    unused = listing([shown(name) for name in unused_columns(table)])
    report.note(f"{taken}." + (f" Columns with no role: {unused}." if unused else ""), table.name)
    rows = TextRows({0: table}, report, pl.concat(text_chunks([table], report)))
    if rows.frame.is_empty():
        report.hint(f"The item file {table.name} has a header but no rows.")
    clean_ids(rows, "item")
    point_at_odd_ids(rows.distinct("item"), "item file", report)
    for role in roles.keys() - {"item"}:
        rows.tidy(role)
    if signs := [role for role in STOCK_ROLES if rows.has(role)]:
        for role in signs:
            is_unclear = stock_flags(rows[role]).is_null() & ~rows[role].str.contains(NO_NUMBER)
            fault = "the availability VALUE is neither true nor false"
            rows.refuse("unreadable availability", is_unclear, role, fault)
            rows.put(role, stock_flags(rows[role]) ^ (role == "hidden"))
        rows.put("available", pl.min_horizontal(signs))
    known = category_separator(table.columns, roles["categories"]) if "categories" in roles else None
    return _items(rows.frame, options.category_separator or known, report)


def _items(texts: pl.DataFrame, separator: str | None, report: ReadReport) -> pl.DataFrame:
    """`texts` has a column for each role."""
    items = texts.select(pl.col("item").alias("item_id"), pl.col("^available$"))
    if "title" in texts.columns:
        # Terminal colours, NULs and no-break spaces would defeat a search by title.
        title = texts["title"].str.replace_all(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f]", "")
        items = items.with_columns(title.str.replace_all("\xa0", " ", literal=True).str.normalize("NFC"))
    if "categories" in texts.columns:
        items = items.with_columns(categories=_categories(texts["categories"], separator, report))
    if named := {
        c.name.removeprefix(ATTRIBUTE): c for c in texts if c.name.startswith(ATTRIBUTE) and c.count()
    }:
        items = items.with_columns(typed_attributes(named, report))
    return items


def _categories(texts: pl.Series, separator: str | None, report: ReadReport) -> pl.Series:
    if separator is None:
        separator = list_separator(texts)
        doubtful = texts.filter(texts.str.contains(r"^[^\[{].*[,;]"))
        if separator != "|" and len(doubtful):
            reading = f"split at {separator!r}" if separator else "one category"
            report.note(f"{shown(doubtful[0])} is {reading}. --category-separator says otherwise.")
    return split_lists(texts, None if separator == "none" else separator)


def describing_roles(frame: pl.DataFrame) -> list[str]:
    return [role for role in frame.columns if role in ("title", "categories") or role.startswith(ATTRIBUTE)]


def count_descriptions(rows: pl.DataFrame, before: pl.DataFrame | None = None) -> pl.DataFrame:
    """Count how often each item has each text in each role, on top of the counts from `before`."""
    counts = [
        rows.select(role=pl.lit(role), item="item", text=pl.nth(rows.get_column_index(role)))
        .drop_nulls()
        .group_by(pl.all(), maintain_order=True)
        .len()
        for role in describing_roles(rows)
    ]
    together = pl.concat([_DESCRIPTION_COUNTS.to_frame() if before is None else before, *counts])
    return together.group_by("role", "item", "text", maintain_order=True).sum()


def suggested_items(counts: pl.DataFrame, options: ReadOptions, report: ReadReport) -> pl.DataFrame:
    """Give each item its most frequent text in each role. On a tie the earlier one wins."""
    usual = counts.sort("len", descending=True, maintain_order=True).unique(["role", "item"], keep="first")
    texts = usual.sort("role").pivot("role", index="item", values="text").sort("item")
    return stacked([_items(texts, options.category_separator, report)])
