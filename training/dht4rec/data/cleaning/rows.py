"""The rows of some tables in one frame of text, each still knowing where it came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from dht4rec.data.parsing.interning import distinct_ids
from dht4rec.data.parsing.shapes import NULLS
from dht4rec.data.read_report import ReadReport, shown
from dht4rec.data.table import LINE, Table, slot

TABLE = "table"


def text_chunks(tables: Sequence[Table], report: ReadReport) -> Iterator[pl.DataFrame]:
    """Yield frames with a column for each role, null where a table lacks it, and TABLE and LINE."""
    names = list(dict.fromkeys(role for table in tables for role in table.roles))
    yield pl.DataFrame(schema={**dict.fromkeys(names, pl.String), TABLE: pl.UInt32, LINE: pl.UInt32})
    for number, table in enumerate(tables):
        if table.layout:
            report.note(f"read as {table.layout}.", table.name)
        elif not table.has_header:
            report.note("no header was found, so the first row is data.", table.name)
        found = {role: pl.col(slot(at)) for role, at in table.roles.items()}
        columns = [found.get(role, pl.lit(None, pl.String)).alias(role) for role in names]
        for chunk in table.read(sorted(set(table.roles.values())), report):
            yield chunk.select(*columns, pl.lit(number, pl.UInt32).alias(TABLE), LINE)


@dataclass
class TextRows:
    tables: Mapping[int, Table]
    """By their numbers in the column TABLE."""
    report: ReadReport
    frame: pl.DataFrame
    _distinct: dict[str, tuple[int, pl.Series]] = field(default_factory=dict)

    def __getitem__(self, role: str) -> pl.Series:
        return self.frame[role]

    def has(self, role: str) -> bool:
        return role in self.frame.columns

    def name(self, role: str) -> str:
        return next(table.columns[table.roles[role]] for table in self.tables.values() if role in table.roles)

    def put(self, role: str, values: pl.Series | pl.Expr) -> None:
        self.frame = self.frame.with_columns(values.alias(role))
        self._distinct.pop(role, None)

    def distinct(self, role: str) -> pl.Series:
        """Return a column's values once each, sorted. They are found anew only after the rows have changed."""
        if role not in self._distinct or self._distinct[role][0] != self.frame.height:
            self._distinct[role] = self.frame.height, distinct_ids(self[role])
        return self._distinct[role][1]

    def tidy(self, role: str) -> None:
        """Trim a column, and make it null where it is blank, says so, or is not there."""
        if self.has(role):
            trimmed = pl.col(role).str.strip_chars()
            self.put(role, pl.when(~trimmed.is_in(NULLS)).then(trimmed))
        else:
            self.put(role, pl.lit(None, pl.String))

    def skip(self, reason: str, unwanted: pl.Series | pl.Expr) -> None:
        mask = self._mask(unwanted)
        if count := int(mask.sum()):
            self.report.skip(reason, count)
            self.frame = self.frame.filter(~mask)

    def refuse(
        self, reason: str, bad: pl.Series | pl.Expr, role: str, fault: str, remedy: str = "Mend it"
    ) -> None:
        """Treat rows as malformed. In `fault`, VALUE stands for the first one's value."""
        mask = self._mask(bad)
        if count := int(mask.sum()):
            row = self.frame.row(int(mask.arg_max() or 0), named=True)
            table = self.tables[row[TABLE]]
            place = f"{table.name}, {table.unit} {row[LINE]}"
            self.report.bad_rows(reason, place, fault.replace("VALUE", shown(row[role]), 1), count, remedy)
            self.frame = self.frame.filter(~mask)

    def _mask(self, test: pl.Series | pl.Expr) -> pl.Series:
        mask = test if isinstance(test, pl.Series) else self.frame.select(test).to_series()
        return mask.fill_null(False)
