"""Nested records as a table. A path gets dots, and a basket gives a row for each of its lines."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

import polars as pl

from dht4rec.data.columns.names import opens_as_rows, role_of
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, Table, slot

DEEPEST = 4
_SEARCHED_RECORDS = 20_000
_CHUNK_ROWS = 10_000
_MOST_KEYS = 2_000

Record = dict[str, Any]
Rows = Iterator[tuple[int, Record]]
"""Each with the number of its line or record."""


def record_table(name: str, records: list[Any], item_column: str | None) -> list[Table]:
    def rows(report: ReadReport) -> Rows:
        return flat_rows(f"{name}, record", enumerate(records, 1), item_column, report)

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        return row_frames(rows(report), keys, wanted)

    keys = find_keys(rows)
    return [Table(name, keys, read, unit="record", rows=len(records))] if keys else []


def find_keys(rows: Callable[[ReadReport], Rows]) -> list[str]:
    first = takewhile(lambda row: row[0] <= _SEARCHED_RECORDS, rows(ReadReport(skip_bad_rows=True)))
    # If no record is valid, the second reading says why.
    keys = list(dict.fromkeys(str(key) for _, row in list(first) or rows(ReadReport()) for key in row))
    return sorted(keys, key=lambda key: not role_of(key))[:_MOST_KEYS] if len(keys) > _MOST_KEYS else keys


def flat_rows(
    place: str, records: Iterable[tuple[int, Any]], item_column: str | None, report: ReadReport
) -> Rows:
    for number, record in records:
        if not isinstance(record, dict):
            report.bad_rows("malformed row", f"{place} {number}", "expected a JSON object")
        elif {dict, list}.isdisjoint(map(type, record.values())):
            yield number, record
        else:
            yield from ((number, row) for row in _flat(record, item_column))


def row_frames(rows: Rows, keys: Sequence[str], wanted: Sequence[int]) -> Iterator[pl.DataFrame]:
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        columns = [_column(slot(at), [row.get(keys[at]) for _, row in chunk]) for at in wanted]
        yield pl.DataFrame([*columns, pl.Series(LINE, [number for number, _ in chunk], pl.UInt32)])


def unwrapped(value: Any) -> Any:
    """MongoDB writes an id as {"$oid": ...}, and GraphQL a list as {"edges": [{"node": ...}]} or {"nodes": [...]}."""
    while type(value) is dict and len(value) == 1 and str(next(iter(value))).startswith("$"):
        (value,) = value.values()
    if type(value) is dict and type(edges := value.get("edges", value.get("nodes"))) is list:
        return [edge.get("node", edge) if type(edge) is dict else edge for edge in edges]
    return value


def _flat(record: Record, item_column: str | None, prefix: str = "", depth: int = 0) -> list[Record]:
    """Return the rows of a record. Of two baskets, the first counts unless the other holds `item_column`."""
    row: Record = {}
    basket: list[Record] = []
    for name, value in record.items():
        value = unwrapped(value) if type(value) is dict else value
        path = f"{prefix}{name}"
        if type(value) is str or depth == DEEPEST:
            row[path] = value
            continue
        if isinstance(value, dict):
            lines = _flat(value, item_column, f"{path}.", depth + 1)
            row.update(lines[0])
        elif type(value) is list and opens_as_rows(path, item_column) and set(map(type, value)) <= {dict}:
            lines = [line for part in value for line in _flat(part, item_column, f"{path}.", depth + 1)]
        else:
            row[path], lines = value, []
        if len(lines) > isinstance(value, dict) and (not basket or item_column in lines[0]):
            basket = lines
    return [row | line for line in basket] or [row]


def _column(name: str, values: Iterable[Any]) -> pl.Series:
    cells = [
        value if value is None or type(value) is str else json.dumps(value, default=str) for value in values
    ]
    try:
        return pl.Series(name, cells, pl.String)
    except UnicodeError:
        # Half of a surrogate pair, from an emoji cut in two, is not text. Its escape is.
        return pl.Series(name, [cell and cell.encode(errors="backslashreplace").decode() for cell in cells])
