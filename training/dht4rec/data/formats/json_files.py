"""JSON Lines and JSON documents. Numbers are kept as they are written, so no id passes through a float."""

import ast
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import polars as pl

from dht4rec.data.columns.names import opens_as_rows, role_of
from dht4rec.data.formats.nested import Rows, find_keys, flat_rows, record_table, row_frames, unwrapped
from dht4rec.data.formats.sources import Source
from dht4rec.data.formats.text import Text
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import Table, line_numbers, slot
from dht4rec.model.errors import InputError

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)
_NOT_FOR_POLARS = r'(?i)\\ud[89a-f]|[.$][^"]*"\s*:|"(?:edges|nodes)"'
"""Surrogates, keys that hold a dot, and what `unwrapped` takes off."""


def open_json(text: Text, item_column: str | None, report: ReadReport) -> list[Table]:
    name = text.source.name
    if not _has_lines(text.source, text.start()):
        return record_table(name, _document(name, text.whole(report)), item_column)

    def rows(blocks: Iterable[bytes], first: int, report: ReadReport) -> Rows:
        lines = (line for block in blocks for line in block[:-1].decode().split("\n"))
        return flat_rows(f"{name}, line", _decoded(name, lines, first, report), item_column, report)

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        number = 1
        for block in text.blocks(report):
            plain = _plain_rows(block, {slot(at): keys[at] for at in wanted}, item_column)
            if plain is None:
                yield from row_frames(rows([block], number, report), keys, wanted)
            else:
                yield plain.with_columns(line_numbers(number, plain.height))
            number += block.count(b"\n")

    keys = find_keys(lambda report: rows(text.blocks(report), 1, report))
    return [Table(name, keys, read, rows=text.source.count(text.head(), b"\n"))] if keys else []


def _has_lines(source: Source, start: str) -> bool:
    """Tell JSON Lines from a document, in which an object is never followed by another without a comma."""
    if start.lstrip().startswith("[") or re.match(r"\s*\{\s*[\r\n]", start):
        return False
    if source.plain_name.endswith((".jsonl", ".ndjson")) or start.startswith("{'"):
        return True
    return re.search(rb"\}[ \t]*[\r\n]\s*\{", source.head(2**22).replace(b"\0", b"")) is not None


def _decoded(name: str, lines: Iterator[str], first: int, report: ReadReport) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, first):
        if not line or line.isspace():
            report.pass_over("blank lines", 1)
            continue
        try:
            # Amazon's older item files hold Python literals.
            yield number, ast.literal_eval(line) if line.startswith("{'") else _DECODER.decode(line)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
            cause = getattr(error, "msg", "it cannot be parsed")
            report.bad_rows("malformed row", f"{name}, line {number}", f"not valid JSON ({cause})")


def _plain_rows(block: bytes, keys: dict[str, str], item_column: str | None) -> pl.DataFrame | None:
    """Let polars read a block, if it is sure to read it as `_decoded` does: no basket, wrapper or bad line."""
    text = pl.Series([block.decode()])
    lists = text.str.extract_all(r'"[^"]*"\s*:\s*\[\s*\{')[0].unique() if b"[" in block else []
    has_basket = any(opens_as_rows(found.split('"')[1], item_column) for found in lists)
    if has_basket or text.str.contains(_NOT_FOR_POLARS).item():
        return None
    # polars would pass these numbers through a float.
    paths = [key.split(".") for key in keys.values()]
    names = "|".join(pl.escape_regex(path[-1]) for path in paths)
    inexact = rf'("(?:{names})"\s*:\s*)(-?[0-9]+[.eE][-+0-9.eE]+|-?[0-9]{{19,}}|-0\b)'
    if text.str.contains(inexact).item():
        block = text.str.replace_all(inexact, '${1}"${2}"').item().encode()
    columns = [reduce(lambda up, key: up.struct.field(key), path[1:], pl.col(path[0])) for path in paths]
    is_odd = pl.any_horizontal(pl.all().str.contains(r"^[\[{]")) | pl.all_horizontal(pl.all().is_null())
    try:
        rows = pl.read_ndjson(io.BytesIO(block), schema=_fields(paths))
        rows = rows.select(map(pl.Expr.alias, columns, keys))
        return None if rows.height != block.count(b"\n") or rows.select(is_odd.any()).item() else rows
    except pl.exceptions.PolarsError:
        return None


def _fields(paths: list[list[str]]) -> dict[str, Any]:
    below = {path[0]: [other[1:] for other in paths if other[0] == path[0] and other[1:]] for path in paths}
    return {key: pl.Struct(_fields(rest)) if rest else pl.String for key, rest in below.items()}


def _document(name: str, text: str) -> list[Any]:
    try:
        document = unwrapped(_DECODER.decode(text))
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}). Mend it.") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a log. Check the file.") from None
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if len({role_of(name) for name in document} - {None}) >= 2:
        columns = [list(value.values()) if isinstance(value, dict) else value for value in values]
        if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
            return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
        return [document]
    if records := max(_lists_of_records(document), key=len, default=None):
        return records
    return [_described(item_id, value) for item_id, value in document.items()]


def _lists_of_records(document: dict[str, Any], is_in_data: bool = False) -> Iterator[list[Any]]:
    """An API's reply has its records under some key, or at any depth under "data"."""
    for key, value in document.items():
        if isinstance(found := unwrapped(value), list) and found and isinstance(found[0], dict):
            yield found
        elif (is_in_data or key == "data") and isinstance(found, dict):
            yield from _lists_of_records(found, True)


def _described(item_id: str, value: Any) -> dict[str, Any]:
    """Make a record of one entry in a map from item ids to their attributes."""
    if isinstance(value, dict):
        return {"item_id": item_id, **value}
    return {"item_id": item_id, "categories" if isinstance(value, list) else "title": value}
