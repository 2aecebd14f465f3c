"""Public layouts that have no header: MovieLens, Yoochoose, and `user item item ...` sequences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import polars as pl

from dht4rec.data.formats.headers import usual_width
from dht4rec.data.formats.text import Text
from dht4rec.data.parsing.shapes import has_digit, is_date, is_unix_time, mostly
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, Table, line_numbers, slot

SEQUENCES = "`user item item ...` sequences"

_RATINGS = "MovieLens ratings", ("user_id", "item_id", "rating", "timestamp")
_MOVIES = "MovieLens films", ("item_id", "title", "genres")
_GENRES = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror "
    "Musical Mystery Romance Sci-Fi Thriller War Western"
)
_FIRST_GENRE = 5
_is_rating = re.compile(r"[0-5](\.\d+)?").fullmatch
_BY_NAME = {
    r"u\.data|u[1-5ab]\.(base|test)|ratings\.dat": _RATINGS,
    r"movies\.dat": _MOVIES,
    r"yoochoose-(clicks|test)\.dat": ("Yoochoose clicks", ("session_id", "timestamp", "item_id", "context")),
    r"yoochoose-buys\.dat": ("Yoochoose buys", ("session_id", "timestamp", "item_id", "price", "quantity")),
}
_BY_SHAPE = (
    # The separator, and a pattern for each column. Tabs are common, so there the times must fit as well.
    ("::", (r"\d+", r"\d+", r"[0-5](\.[05])?", r"\d{9,10}"), _RATINGS),
    ("\t", (r"\d+", r"\d+", r"[0-5](\.[05])?", r"8[7-9]\d{7}"), _RATINGS),
    ("::", (r".+", r".*\(\d{4}\).*", None), _MOVIES),
)


def name_columns(table: Table, file_name: str, separator: str) -> Table:
    """Give a table without a header the column names of its layout, if that is known."""
    width = len(table.columns)
    for pattern, (layout, columns) in _BY_NAME.items():
        fits = width >= len(columns) and not any(table.sampled(at) for at in range(len(columns), width))
        if re.fullmatch(pattern, file_name) and fits:
            return replace(table, columns=[*columns, *table.columns[len(columns) :]], layout=layout)
    for mark, shapes, (layout, columns) in _BY_SHAPE:
        tests = (
            mostly(re.compile(shape).fullmatch, table.sampled(at)) for at, shape in enumerate(shapes) if shape
        )
        if (separator, width) == (mark, len(shapes)) and all(tests):
            return replace(table, columns=columns, layout=layout)
    # MovieLens-100k has a column of ones and zeros for each genre.
    flags = dict(enumerate(_GENRES.split(), _FIRST_GENRE))
    if width == max(flags) + 1 and all(set(table.sampled(at)) <= {"0", "1"} for at in flags):
        named = [pl.when(pl.col(slot(at)) == "1").then(pl.lit(genre)) for at, genre in flags.items()]
        genres = pl.concat_str(named, separator="|", ignore_nulls=True)
        return table.computing({2: genres}, layout=_MOVIES[0], columns=_MOVIES[1])
    return table


def are_sequences(lines: Sequence[str]) -> bool:
    """Tell sequences from a table with spaces or tabs between its columns, and from prose."""
    rows = [row for line in lines if (row := line.split())]
    items = [item for row in rows for item in row[1:]]
    width, share = usual_width(rows)
    columns = [[row[at] for row in rows if at < len(row)] for at in range(1, min(width, 8))]
    if not items or any(mostly(is_date, column) for column in columns):
        return False
    if width > 2 and sum(mostly(is_unix_time, column) for column in columns) == 1:
        return False
    if share >= 0.8 and any(all(map(_is_rating, column)) for column in columns[1:]):
        return False
    are_codes = mostly(has_digit, items)
    starts_with_header = are_codes and not any(map(has_digit, rows[0]))
    is_prose = not are_codes and len(set(items)) > len(items) * 0.7
    if starts_with_header or is_prose:
        return False
    if any("\t" in line for line in lines):
        # A table whose text has spaces in it has lines of many lengths too, but each with the same tabs.
        tabs, even = usual_width([line.split("\t") for line in lines])
        return share < 0.8 and (tabs == 2 or even < 0.8)
    users = [row[0] for row in rows]
    # One `user item` pair a line, user by user, is the same layout with a sequence over many lines.
    turns = len(list(groupby(users)) if width == 2 else users)
    return share < 0.8 or turns == len(set(users))


def open_sequences(text: Text) -> Table:
    source = text.source

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        first = 1
        for block in text.blocks(report):
            words = pl.Series("words", block[:-1].decode().split("\n")).str.extract_all(r"\S+")
            lines = pl.DataFrame([words, line_numbers(first, len(words))]).filter(words.list.len() > 0)
            first += len(words)
            report.pass_over("blank lines", len(words) - lines.height)
            user, items = pl.col("words").list.first(), pl.col("words").list.slice(1)
            rows = lines.select(user.alias(slot(0)), items.alias(slot(1)), LINE)
            yield rows.explode(slot(1), empty_as_null=True).select(*map(slot, wanted), LINE)

    size = source.count(source.head(2**16), b" ", b"\t")
    return Table(source.name, ("user_id", "item_id"), read, has_header=False, layout=SEQUENCES, rows=size)
