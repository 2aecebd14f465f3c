"""What every format is turned into: named columns of text, read a chunk at a time."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from dht4rec.data.read_report import ReadReport

LINE = "line"
SAMPLE_ROWS = 200

Cells = Sequence[str | None]
ChunkReader = Callable[[Sequence[int], ReadReport], Iterator[pl.DataFrame]]
"""Given positions from 0, yields frames of those columns (see `slot`) and of LINE."""


@dataclass(frozen=True, eq=False)
class Table:
    name: str
    columns: Sequence[str]
    read: ChunkReader
    has_header: bool = True
    unit: str = "line"
    """What LINE counts, as the user would find it."""
    layout: str | None = None
    """The known layout that gave the columns their names."""
    rows: int = 0
    """About how many there are."""
    is_dump: bool = False
    copies: frozenset[str] = frozenset()
    """The columns that hold the same as another."""
    roles: Mapping[str, int] = field(default_factory=dict)
    """The position of each role's column, once they are chosen. A role that has none is absent."""

    def first_rows(self, positions: Sequence[int], count: int) -> pl.DataFrame:
        chunks = [text_frame([], positions)]
        for chunk in self.read(positions, ReadReport(skip_bad_rows=True)):
            chunks.append(chunk.drop(LINE))
            if sum(map(len, chunks)) >= count:
                break
        return pl.concat(chunks).head(count)

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The first rows, by which the columns' roles are told."""
        return self.first_rows(range(len(self.columns)), SAMPLE_ROWS)

    def sampled(self, position: int) -> list[str]:
        """Return the sample's values in one column, less the empty ones."""
        return filled(self.sample[slot(position)].to_list())

    def computing(self, formulas: Mapping[int, pl.Expr], **changes: Any) -> "Table":
        """Return a table whose columns at these positions are worked out from this one's."""

        def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
            columns = [formulas.get(at, pl.col(slot(at))).alias(slot(at)) for at in wanted]
            needed = {name for column in columns for name in column.meta.root_names()}
            for chunk in self.read(
                [at for at in range(len(self.columns)) if slot(at) in needed] or [0], report
            ):
                yield chunk.select(*columns, LINE)

        return replace(self, read=read, **changes) if formulas else self


def joined_with_alike(tables: Sequence[Table]) -> list[Table]:
    """For each table, return one that reads all with its header. They are judged together, and once."""
    keys = [(t.is_dump, *t.columns) if t.has_header else t for t in tables]
    groups: dict[object, list[Table]] = {}
    for key, table in zip(keys, tables, strict=True):
        groups.setdefault(key, []).append(table)

    def joined(group: list[Table]) -> Table:
        return replace(group[0], read=lambda *asked: (rows for table in group for rows in table.read(*asked)))

    judged = {key: joined(group) for key, group in groups.items()}
    return [judged[key] for key in keys]


def slot(position: int) -> str:
    """Name a column by its position: a user's names may repeat, be empty or look like patterns to polars."""
    return f"c{position}"


def filled(cells: Iterable[str | None]) -> list[str]:
    return [cell.strip() for cell in cells if cell and not cell.isspace()]


def text_frame(rows: Iterable[Cells], positions: Sequence[int]) -> pl.DataFrame:
    listed = list(rows)
    return pl.DataFrame(
        [
            pl.Series(slot(at), [row[at] if at < len(row) else None for row in listed], pl.String)
            for at in positions
        ]
    )


def line_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True).alias(LINE)


def column_names(header: Cells, width: int) -> list[str]:
    cells = [*header, *[None] * (width - len(header))]
    return [" ".join((cell or "").split()) or f"column {at + 1}" for at, cell in enumerate(cells)]
