"""Finding the header among the first rows of a file or sheet, and dropping its repeats."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from dht4rec.data.columns.names import name_key, role_of, role_rank
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.shapes import has_digit, is_number_or_time, mostly
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, Cells, filled, slot
from dht4rec.model.errors import InputError

SEARCHED_ROWS = 50
_SEARCHED_CELLS = 500


class Header(NamedTuple):
    """A row that may be the header. Of two, the greater is the likelier."""

    spans_the_rows_below: bool
    roles: float
    """How many roles it names. The user and the item together outweigh any number."""
    earliness: int

    @property
    def row(self) -> int:
        return -self.earliness


def named_header(rows: Sequence[Cells], options: ReadOptions) -> Header | None:
    """Find the header by its names, of which at least two must be usual ones or given by a flag."""
    asked = {
        name_key(value): name.removesuffix("_column")
        for name, value in vars(options).items()
        if name.endswith("_column") and value
    }
    best: Header | None = None
    for index, row in enumerate(rows[:SEARCHED_ROWS]):
        words = [
            cell for cell in filled(row[:_SEARCHED_CELLS]) if len(cell) <= 80 and not is_number_or_time(cell)
        ]
        roles = {asked.get(name_key(word)) or role_of(word) for word in words} - {None}
        width = len(filled(row))
        names_both_ids = {"user", "item"} <= roles
        if not names_both_ids and (len(roles) < 2 or len(words) < min(width, _SEARCHED_CELLS)):
            continue
        below = sorted(len(cells) for cells in map(filled, rows[index + 1 : index + 10]) if cells) or [0]
        # An index column has no name, so a header may be one short.
        spans = width + (not row[0]) >= below[len(below) // 2]
        found = Header(spans, math.inf if names_both_ids else len(roles), -index)
        best = max(best or found, found)
        following = filled(rows[index + 1]) if index + 1 < len(rows) else []
        if spans and (names_both_ids or any(map(has_digit, following))):
            break
    return best


def usual_width(rows: Sequence[Cells]) -> tuple[int, float]:
    """Return the commonest number of cells, and the share of the rows that have it."""
    widths = Counter(len(row) for row in rows if any(cell and not cell.isspace() for cell in row))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def first_row(rows: Sequence[Cells]) -> tuple[int, bool]:
    """With no known names to go by, return where the table starts and whether it starts with a header."""
    start = next((index for index, row in enumerate(rows[:SEARCHED_ROWS]) if len(filled(row)) > 1), 0)
    cells = filled(rows[start])
    if any(map(is_number_or_time, cells)):
        return start, False
    below = [filled(row[at] for row in rows[start + 1 :] if at < len(row)) for at in range(len(rows[start]))]
    words_over_codes = not any(map(has_digit, cells)) and any(mostly(has_digit, column) for column in below)
    words_over_numbers = any(
        cell and mostly(is_number_or_time, column) for cell, column in zip(rows[start], below, strict=True)
    )
    # "book" or "event" may be a value in the first row, but hardly "customer" or "sku".
    names_an_id = any(role_rank("user", cell) == 0 or role_rank("item", cell) == 1 for cell in cells)
    return start, words_over_codes or words_over_numbers or names_an_id


def without_repeated_headers(
    rows: pl.DataFrame, header: Cells, name: str, report: ReadReport
) -> pl.DataFrame:
    names = {slot(at): cell for at, cell in enumerate(header) if cell and slot(at) in rows.columns}
    if len(names) < 2:
        return rows
    spellings = list({form for cell in filled(header) for form in (cell, cell.lower(), cell.upper())})
    spellings += list(names.values())
    suspects = rows
    for column in names:
        suspects = suspects.filter(suspects[column].is_in(spellings))
        if suspects.is_empty():
            return rows
    for row in suspects.unique(list(names), keep="first", maintain_order=True).iter_rows(named=True):
        if any(name_key(row[column]) != name_key(cell) for column, cell in names.items()):
            raise InputError(
                f"{name}, line {row[LINE]}: the header comes again with its columns in another order. "
                "Pass the parts as separate files."
            )
    report.pass_over("repeated headers", suspects.height)
    return rows.filter(~pl.col(LINE).is_in(suspects[LINE].implode()))
