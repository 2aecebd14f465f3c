"""CSV and its kin: find the separator and the header, then read the rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from dht4rec.data.formats import headers, layouts
from dht4rec.data.formats.backslashes import unescaped
from dht4rec.data.formats.records import Dialect, RowReader
from dht4rec.data.formats.text import Text
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.shapes import mostly
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import SAMPLE_ROWS, Cells, Table, column_names, filled, slot
from dht4rec.model.errors import InputError

_SEPARATORS = ("\t", "::", ";", ",", "|", "\x01", " ")
_MOST_COLUMNS = 5_000


class DataStart(NamedTuple):
    dialect: Dialect
    line: int
    """From 0: the header, or else the first row."""
    has_header: bool


def open_delimited(text: Text, options: ReadOptions) -> list[Table]:
    head = text.head()
    if not head.strip():
        return []
    lines = head.split(b"\n", SAMPLE_ROWS)[:-1]
    start = _named_start(lines, options)
    if start is None:
        start = _unnamed_start(lines)
        is_spaced = start.dialect.separator in " \t" and not (options.user_column or options.item_column)
        if is_spaced and layouts.are_sequences([line.decode() for line in lines]):
            return [layouts.open_sequences(text)]
    table, name = _table(text, head, start), text.source.plain_name
    return [table if table.has_header else layouts.name_columns(table, name, start.dialect.separator)]


def _named_start(lines: Sequence[bytes], options: ReadOptions) -> DataStart | None:
    found: dict[str, headers.Header] = {}
    for separator in _SEPARATORS:
        # Any sentence can be split at its spaces, so they count only where nothing else does.
        if separator == " " and (found or _unnamed_start(lines).dialect.separator != " "):
            break
        rows = [
            Dialect(separator).split_line(line) if separator.encode() in line else []
            for line in lines[: headers.SEARCHED_ROWS]
        ]
        if any(rows) and (header := headers.named_header(rows, options)):
            found[separator] = header
    if not found:
        return None
    separator = max(found, key=found.__getitem__)
    return DataStart(Dialect(separator), found[separator].row, True)


def _unnamed_start(lines: Sequence[bytes]) -> DataStart:
    """Take the separator that splits the most lines alike. On a tie, the one less likely to be in a value."""

    def evenness(separator: str) -> float:
        width, share = headers.usual_width([Dialect(separator).split_line(line) for line in lines[:100]])
        return share if width > 1 else 0

    shares = {separator: evenness(separator) for separator in _SEPARATORS[:-1]}
    separator = max(shares, key=lambda separator: round(shares[separator], 1))
    dialect = Dialect(separator if shares[separator] > 0 else " ")
    return DataStart(dialect, *headers.first_row([dialect.split_line(line) for line in lines[:100]]))


def _table(text: Text, head: bytes, start: DataStart) -> Table:
    source, separator = text.source, start.dialect.separator
    (head,) = unescaped([head], separator, source, ReadReport())
    *above, rest = head.split(b"\n", start.line)
    header: Cells = []
    offset = 0
    if start.has_header:
        header, offset, _ = start.dialect.split(rest, 0)
    first_line = start.line + rest.count(b"\n", 0, offset) + 1
    rows: list[Cells] = []
    while offset < len(rest) and len(rows) < SAMPLE_ROWS:
        cells, offset, _ = start.dialect.split(rest, offset)
        rows.append(cells)

    width = least_width = headers.usual_width(rows)[0]
    if header:
        least_width = max((at + 1 for at, cell in enumerate(header) if filled([cell])), default=1)
        # Where every row ends in a separator, its empty last cell becomes a column without a name.
        is_extended = width > len(header) and mostly(lambda row: not filled(row[len(header) :]), rows)
        width = width if is_extended else len(header)
    if not 0 < width <= _MOST_COLUMNS:
        raise InputError(
            f"{source.name} has {width:,} columns. A log has one event on each line: check the file."
        )
    rows = [row for row in rows if least_width <= len(row) <= width]
    padded = _padded_columns(header, rows, width)
    reader = RowReader(source.name, start.dialect, width, least_width, first_line, frozenset(above))

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        report.pass_over("lines above the table", start.line)
        trimmed = [slot(at) for at in wanted if at in padded]
        if trimmed:
            report.note("the spaces that pad its columns were removed.", source.name)
        for chunk in reader.read(unescaped(text.blocks(report), separator, source, report), wanted, report):
            chunk = chunk.with_columns(pl.col(trimmed).str.strip_chars()) if trimmed else chunk
            yield headers.without_repeated_headers(chunk, header, source.name, report)

    return Table(
        source.name, column_names(header, width), read, start.has_header, rows=source.count(head, b"\n")
    )


def _padded_columns(header: Cells, rows: Sequence[Cells], width: int) -> list[int]:
    """Ids are kept exactly, so spaces are padding only where the column's name has them too."""

    def is_padded(cell: str) -> bool:
        return cell != cell.strip()

    padded = []
    for at in range(width):
        if header and not (at < len(header) and is_padded(header[at] or "")):
            continue
        cells = [cell for row in rows if at < len(row) and (cell := row[at])]
        if cells and sum(map(is_padded, cells)) >= len(cells) * (0.5 if header else 1):
            padded.append(at)
    return padded
