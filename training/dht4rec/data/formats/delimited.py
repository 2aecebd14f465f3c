"""CSV and its kin: find the separator and the header, then read the rows."""

from collections.abc import Iterator, Sequence

import polars as pl

from dht4rec.data.formats import headers, layouts
from dht4rec.data.formats.backslashes import unescaped
from dht4rec.data.formats.records import RowReader, split_cells, split_records
from dht4rec.data.formats.text import Text
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.shapes import mostly
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import SAMPLE_ROWS, Cells, Table, column_names, filled, slot
from dht4rec.model.errors import InputError

_SEPARATORS = ("\t", "::", ";", ",", "|", "\x01", " ")
_MOST_COLUMNS = 5_000


def open_delimited(text: Text, options: ReadOptions) -> list[Table]:
    head = text.head()
    if not head.strip():
        return []
    lines = head.decode().split("\n", SAMPLE_ROWS)[:-1]
    if named := _named_header(lines, options):
        return [_table(text, head, *named, has_header=True)]
    separator = _even_separator(lines)
    if (
        separator in " \t"
        and not (options.user_column or options.item_column)
        and layouts.are_sequences(lines)
    ):
        return [layouts.open_sequences(text)]
    start, has_header = headers.first_row([split_cells(line, separator) for line in lines[:100]])
    table = _table(text, head, separator, start, has_header=has_header)
    return [table if has_header else layouts.name_columns(table, text.source.plain_name, separator)]


def _named_header(lines: Sequence[str], options: ReadOptions) -> tuple[str, int] | None:
    """Return the separator that gives the likeliest header, and that header's line from 0."""
    found: dict[str, headers.Header] = {}
    for separator in _SEPARATORS:
        # Any sentence can be split at its spaces, so they count only where nothing else does.
        if separator == " " and (found or _even_separator(lines) != " "):
            break
        rows = [
            split_cells(line, separator) if separator in line else []
            for line in lines[: headers.SEARCHED_ROWS]
        ]
        if any(rows) and (header := headers.named_header(rows, options)):
            found[separator] = header
    best = max(found, key=found.__getitem__, default=None)
    return (best, found[best].row) if best else None


def _even_separator(lines: Sequence[str]) -> str:
    """Take the separator that splits the most lines alike. On a tie, the one less likely to be in a value."""
    shares = {}
    for separator in _SEPARATORS[:-1]:
        width, share = headers.usual_width([split_cells(line, separator) for line in lines[:100]])
        shares[separator] = share if width > 1 else 0
    separator = max(shares, key=lambda separator: round(shares[separator], 1))
    return separator if shares[separator] else " "


def _table(text: Text, head: bytes, separator: str, start: int, *, has_header: bool) -> Table:
    source = text.source
    (head,) = unescaped([head], separator, source, ReadReport())
    *above, rest = head.split(b"\n", start)
    records = split_records(rest, separator).head(SAMPLE_ROWS + has_header)
    rows = [split_cells(record, separator) for record in records]
    header, first_line = (rows.pop(0), start + records[0].count("\n") + 2) if has_header else ([], start + 1)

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
    padded = [at for at in range(width) if _is_padded(header, rows, at)]
    reader = RowReader(source.name, separator, width, least_width, first_line, above)

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        report.pass_over("lines above the table", start)
        trimmed = [slot(at) for at in wanted if at in padded]
        if trimmed:
            report.note("the spaces that pad its columns were removed.", source.name)
        for chunk in reader.read(unescaped(text.blocks(report), separator, source, report), wanted, report):
            chunk = chunk.with_columns(pl.col(trimmed).str.strip_chars()) if trimmed else chunk
            yield headers.without_repeated_headers(chunk, header, source.name, report)

    return Table(source.name, column_names(header, width), read, has_header, rows=source.count(head, b"\n"))


def _is_padded(header: Cells, rows: Sequence[Cells], at: int) -> bool:
    """Ids are kept exactly, so spaces are padding only where the column's name has them too."""

    def spaced(rows: Sequence[Cells]) -> list[bool]:
        return [cell != cell.strip() for row in rows if at < len(row) and (cell := row[at])]

    cells = spaced(rows) if not header or any(spaced([header])) else []
    return any(cells) and sum(cells) >= len(cells) * (0.5 if header else 1)
