"""Finding the header among the first rows of a file or sheet, and dropping its repeats."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from dht4rec.data.account import Account
from dht4rec.data.formats.table import LINE, Cells, filled, slot
from dht4rec.data.names import key, role_of
from dht4rec.data.options import ReadOptions
from dht4rec.data.shapes import has_digit, is_number_or_time, mostly
from dht4rec.model.errors import InputError

SEARCHED_ROWS = 50


def named_header(rows: Sequence[Cells], options: ReadOptions) -> tuple[int, int] | None:
    """Return the first row that names the most roles, at least two, and how many it names."""
    asked = {key(value) for name, value in vars(options).items() if name.endswith("_column") and value}
    best: tuple[int, int] | None = None
    rows_of_data = 0
    for index, row in enumerate(rows[:SEARCHED_ROWS]):
        cells = filled(row)
        words = [cell for cell in cells if len(cell) <= 80 and not is_number_or_time(cell)]
        roles = {key(word) if key(word) in asked else role_of(word) for word in words} - {None}
        # A header with a year or two among its names is still a header. Words like "user" in data are not.
        if len(roles) >= 2 and len(words) > len(cells) * 0.7 and (best is None or len(roles) > best[1]):
            best = index, len(roles)
        elif best is not None and len(words) < len(cells):
            rows_of_data += 1
        if rows_of_data == 3:
            break
    return best


def usual_width(rows: Sequence[Cells]) -> tuple[int, float]:
    """Return the commonest number of cells, and the share of the rows that have it."""
    widths = Counter(len(row) for row in rows if filled(row))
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
    return start, words_over_codes or words_over_numbers or any(map(role_of, cells))


def without_repeated_headers(rows: pl.DataFrame, header: Cells, name: str, account: Account) -> pl.DataFrame:
    names = {slot(at): cell for at, cell in enumerate(header) if cell and slot(at) in rows.columns}
    if len(names) < 2:
        return rows
    spellings = list({form for cell in filled(header) for form in (cell, cell.lower(), cell.upper())})
    spellings += list(names.values())
    suspects = rows
    for column in names:
        suspects = suspects.filter(pl.col(column).is_in(spellings))
    for row in suspects.unique(list(names), keep="first", maintain_order=True).iter_rows(named=True):
        if any(key(row[column]) != key(cell) for column, cell in names.items()):
            raise InputError(
                f"{name}, line {row[LINE]}: the header comes again with its columns in another order. "
                "Pass the parts as separate files."
            )
    account.pass_over("repeated headers", suspects.height)
    return rows.filter(~pl.col(LINE).is_in(suspects[LINE].implode())) if suspects.height else rows
