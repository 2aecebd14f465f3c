"""Spark, Hive and DuckDB move a column out of the files and into folder names, like event_type=view."""

import re
from collections.abc import Sequence
from pathlib import PurePath
from urllib.parse import unquote

import polars as pl

from dht4rec.data.columns.names import is_another_time, name_key, role_of
from dht4rec.data.parsing.shapes import is_date, is_unix_time, mostly
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import Table

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(tables: Sequence[Table], report: ReadReport) -> list[Table]:
    """Add a column for each name=value folder that differs between files. One that all share labels the export."""
    folders = [_folders(table.name) for table in tables]
    names = dict.fromkeys(name for own in folders for name in own)
    varying = [name for name in names if len({own[name] for own in folders if name in own}) > 1]
    extended = []
    for table, own in zip(tables, folders, strict=True):
        if added := [name for name in varying if name in own and _is_lacking(table, name, own[name])]:
            report.note(f"The names of the folders give the columns: {', '.join(added)}.")
        values = [pl.lit(own[name] or None, pl.String) for name in added]
        extended.append(
            table.computing(dict(enumerate(values, len(table.columns))), columns=[*table.columns, *added])
        )
    return extended


def _folders(path: str) -> dict[str, str]:
    found = filter(None, (re.fullmatch(r"(\w+)=(.*)", part) for part in PurePath(path).parts[:-1]))
    return {match[1]: "" if match[2] == _NO_VALUE else unquote(match[2]) for match in found}


def _is_lacking(table: Table, name: str, value: str) -> bool:
    """A folder never competes with a column of the file, whose times are finer than the folder's day."""
    if table.is_dump or not table.has_header or name_key(name) in map(name_key, table.columns):
        return False
    if role_of(name) == "time" or is_date(value):
        return not any(
            role_of(column) == "time" or mostly(lambda cell: is_date(cell) or is_unix_time(cell), cells)
            for at, column in enumerate(table.columns)
            if not is_another_time(column) and (cells := table.sampled(at))
        )
    return role_of(name) is None or role_of(name) not in map(role_of, table.columns)
