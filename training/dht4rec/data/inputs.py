"""Open what the user gave, and tell which files are the log, which describe items, and which are neither."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from dht4rec.data.columns.choosing import find_column
from dht4rec.data.columns.names import fits, name_key
from dht4rec.data.formats import open_tables
from dht4rec.data.formats.dumps import checked
from dht4rec.data.formats.frames import is_frame, open_frame
from dht4rec.data.formats.groups import with_inherited, with_twins_joined
from dht4rec.data.formats.layouts import SEQUENCES
from dht4rec.data.formats.partitions import with_partitions
from dht4rec.data.formats.sources import Source, find_sources
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.shapes import is_number_or_time
from dht4rec.data.read_report import ReadReport, listing
from dht4rec.data.table import Table, joined_with_alike
from dht4rec.model.errors import InputError

_NOT_DATA = re.compile(
    r"(.*[-_])?(readme|licen[sc]e|notice|changelog|checksums?|manifest)(\.txt|\.json)?"
    r"|.*\.(md|rst|html?|pdf|docx?|png|jpe?g|gif|svg|py|ipynb|sh|pl|r|sql|ya?ml|toml|crc|md5|sha256|db|db-wal|db-shm|bak|state)"
)
_PUBLISHED_SETS = {
    # A set's main file, and the files beside it that repeat the log or hold tags, links and users.
    r"u\.data": r"u\.(genre|info|occupation|user)|u[1-5ab]\.(base|test)",
    r"ratings\.dat": r"(users|tags)\.dat",
    r"movies\.csv": r"(links|tags|genome-scores|genome-tags)\.csv",
    r"movie\.csv": r"(link|tag|genome_scores|genome_tags)\.csv",
    r".*\.inter": r".*\.(user|kg|link|net)",
}
_ITEM_FILE_NAME = re.compile("item|product|movie|catalog|meta|article")


def open_input(given: Any, options: ReadOptions, report: ReadReport) -> list[Table]:
    """Open a path, folder, glob or frame, or a list of them."""
    parts = list(given) if isinstance(given, list | tuple) else [given]
    for part in parts:
        if not isinstance(part, str | os.PathLike) and not is_frame(part):
            raise InputError(f"Cannot read a {type(part).__name__}. Give paths, or a polars or pandas frame.")
    if not parts:
        raise InputError("No file was given. Name a log file, a folder or a glob.")
    sources = find_sources([os.fspath(part) for part in parts if not is_frame(part)])
    tables = []
    for source in _worth_opening(sources, report):
        opened = open_tables(source, options, report)
        if not opened:
            report.note("empty.", source.name)
        tables += opened
    tables = with_partitions(tables, report) + [open_frame(part, options) for part in parts if is_frame(part)]
    if not tables:
        raise InputError(
            f"{listing(list(map(str, parts)), 4)} is empty: it holds no events or items. Check the export."
        )
    tables = [with_twins_joined(table, options.item_column) for table in tables]
    return [
        checked(table)
        if table.is_dump
        else with_inherited(table, judged, _has(table, "user", options.user_column))
        for table, judged in zip(tables, joined_with_alike(tables), strict=True)
    ]


def open_item_files(given: Any, options: ReadOptions, report: ReadReport) -> list[Table]:
    tables = open_input(given, options, report)
    return [table for table in tables if describes_items(table, options)] or tables


def _worth_opening(sources: list[Source], report: ReadReport) -> list[Source]:
    if len(sources) < 2:
        return sources
    unwanted = {source.name for source in sources if _NOT_DATA.fullmatch(source.plain_name)}
    for main, extras in _PUBLISHED_SETS.items():
        if any(re.fullmatch(main, source.plain_name) for source in sources):
            unwanted |= {source.name for source in sources if re.fullmatch(extras, source.plain_name)}
    for name in sorted(unwanted):
        report.note("left out, by its name.", name)
    return [source for source in sources if source.name not in unwanted]


def _has(table: Table, role: str, asked: str | None = None) -> bool:
    if asked is not None and not table.is_dump:
        return find_column(table, asked) is not None
    return any(fits(role, name) for name in table.columns)


def describes_items(table: Table, options: ReadOptions) -> bool:
    asked = (options.title_column, options.category_column)
    has_field = any(_has(table, role) for role in ("title", "categories", "available")) or any(
        name and not name.isdigit() and _has(table, "title", name) for name in asked
    )
    names_user = not (options.user_column or "1").isdigit() and _has(table, "user", options.user_column)
    is_about_people = re.search("user|customer|member|client|categor", PurePath(table.name).name.lower())
    has_id = _has(table, "item") or (_has(table, "id") and not is_about_people)
    return has_field and has_id and not _has(table, "user") and not names_user


def logs_and_item_files(
    tables: Sequence[Table], options: ReadOptions, report: ReadReport
) -> tuple[list[Table], list[Table]]:
    """Return the logs and the item files. A doubtful table goes with the logs, whose reader says what is wrong."""
    if len(tables) < 2:
        return list(tables), []
    described = [table for table in tables if describes_items(table, options)]
    others = [table for table in tables if table not in described]
    logs = [
        t for t in others if _has(t, "user", options.user_column) and _has(t, "item", options.item_column)
    ]
    # Beside a log with a header, lines of words are more likely notes than sequences.
    if any(table.has_header and not table.is_dump for table in logs):
        logs = [table for table in logs if table.layout != SEQUENCES]
    if not logs:
        return others or described, []
    logs += [
        table for table in tables if table not in logs and _resembles(table, logs[0], table in described)
    ]
    for table in others:
        if table not in logs:
            report.note("left out, as neither a log nor an item file.", table.name)
    return [table for table in tables if table in logs], [table for table in described if table not in logs]


def _resembles(table: Table, log: Table, has_item_fields: bool) -> bool:
    """One day's file with a renamed column or a lost header must not drop out of the log unnoticed."""
    if not table.has_header and not table.layout:
        first_row = [value for at in range(len(table.columns)) for value in table.sampled(at)[:1]]
        return len(table.columns) == len(log.columns) and any(map(is_number_or_time, first_row))
    if table.layout or (has_item_fields and _ITEM_FILE_NAME.search(PurePath(table.name).name.lower())):
        return False
    return len(set(map(name_key, log.columns)) & set(map(name_key, table.columns))) > len(log.columns) / 2
