"""Splitting delimited text into rows.

polars is fast but names no line, and fills a short row with nulls. So it gets only the lines that a strict
pattern has shown to be whole rows. The others are split here one by one: quoted line breaks, stray quotes,
and rows that are really malformed.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain, pairwise

import polars as pl

from dht4rec.data import limits
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, Cells, filled, line_numbers, slot, text_frame

_DECORATION = re.compile(r"#(?!\w).*|[-=+|\s]+|\(\d+ rows?( affected)?\)|```\w*")
"""Comments, and the rules and row counts that database shells print."""


@cache
def _cell(separator: str, last: str) -> str:
    """A quoted cell or a bare one, and what ends it. Python and polars both read this pattern."""
    pad = "" if separator == " " else " *"
    return rf'(?:{pad}"([^"]*(?:""[^"]*)*)"{pad}|(.*?))(?:{pl.escape_regex(separator)}|{last})'


def split_records(text: bytes, separator: str) -> pl.Series:
    """Return the lines, less their ends. Those that a quoted cell spans stay together."""
    record = rf"(?:{_cell(separator, '(?m:$)')})*\n"
    records: pl.Series = pl.Series([text.decode()]).str.extract_all(record)[0]
    return records.str.strip_suffix("\n").alias("record")


def split_cells(record: str, separator: str) -> Cells:
    if '"' not in record:
        return [cell or None for cell in record.split(separator)]
    cells = re.findall(_cell(separator, "\n"), record + "\n")
    return [quoted.replace('""', '"') or bare or None for quoted, bare in cells]


@dataclass(frozen=True)
class RowReader:
    name: str
    separator: str
    width: int
    least_width: int
    """A row may leave out the unnamed columns at the end."""
    first_line: int
    titles: Sequence[bytes]
    """The lines above the header, which come again where exports were joined."""

    def read(
        self, blocks: Iterable[bytes], wanted: Sequence[int], report: ReadReport
    ) -> Iterator[pl.DataFrame]:
        number, carried = 1, b""
        for block, following in pairwise(chain(blocks, [b""])):
            text, carried = carried + block, b""
            while number < self.first_line and text:
                number, text = number + 1, text[text.index(b"\n") + 1 :]
            if (rows := self._plain_rows(text, wanted)) is not None:
                yield rows.with_columns(line_numbers(number, rows.height))
                number += rows.height
                continue
            # A quote is added to close any cell that runs on into the next block. Its record waits for that.
            may_run_on = bool(following) and len(text) - len(block) < limits.LINE_BYTES
            records = split_records(text + b'"\n' * may_run_on, self.separator)
            if may_run_on:
                records, carried = records[:-1], records[-1][:-1].encode()
            lines = records.str.count_matches("\n", literal=True) + 1
            yield self._rows(records, (lines.cum_sum() - lines + number).alias(LINE), wanted, report)
            number += int(lines.sum())

    @cached_property
    def _mark(self) -> str:
        """polars takes only a separator of one character."""
        return self.separator.replace("::", "\x1f")

    @cached_property
    def _whole_row(self) -> str:
        quoted = r'"(?:[^"\n]|"")*"' if self._mark == self.separator else ""
        cell = rf'(?:{quoted}|[^"\n{self._mark}]*)'
        return f"{cell}(?:[{self._mark}]{cell}){{{self.width - 1}}}"

    def _plain_rows(self, text: bytes, wanted: Sequence[int]) -> pl.DataFrame | None:
        """The usual case, in one pass: each line is a whole row. Without quotes, the separators alone show it."""
        if self._mark != self.separator:
            text = text.replace(b"::", self._mark.encode())
        row = self._mark.encode() * (self.width - 1) + b"\n"
        if b'"' in text:
            is_plain = pl.Series([text.decode()]).str.contains(rf"^(?:{self._whole_row}\n)*$").item()
        else:
            skeleton = text.translate(None, bytes(set(range(256)) - set(row)))
            is_plain = skeleton == row * (len(skeleton) // len(row))
        rows = self._parse(text, wanted) if is_plain else None
        has_blank = pl.all_horizontal(pl.all().str.len_bytes().fill_null(0) == 0).any()
        return None if rows is None or rows.select(has_blank).item() else rows

    def _rows(
        self, records: pl.Series, numbers: pl.Series, wanted: Sequence[int], report: ReadReport
    ) -> pl.DataFrame:
        lines = records if self._mark == self.separator else records.str.replace_all("::", self._mark)
        blank = lines.str.contains(rf'^\s*(?:"")?\s*(?:[{self._mark}]\s*(?:"")?\s*)*$')
        whole = lines.str.contains(f"^{self._whole_row}$") & ~blank
        report.pass_over("blank lines", int(blank.sum()))
        rows = self._parse(lines.filter(whole).str.join("\n").item().encode(), wanted)
        odd = dict(self._accepted(pl.DataFrame([numbers, records]).filter(~whole & ~blank), report))
        others = text_frame(odd.values(), wanted).with_columns(pl.Series(LINE, list(odd), pl.UInt32))
        return rows.with_columns(numbers.filter(whole)).merge_sorted(others, LINE)

    def _parse(self, text: bytes, wanted: Sequence[int]) -> pl.DataFrame:
        # With a header of our own in front, polars cannot take a first row for a mark or for compression.
        header = self._mark.join(map(slot, range(self.width))).encode() + b"\n"
        rows = pl.read_csv(header + text, separator=self._mark, infer_schema=False, columns=sorted(wanted))
        return rows.select(map(slot, wanted))

    def _accepted(self, records: pl.DataFrame, report: ReadReport) -> Iterator[tuple[int, Cells]]:
        for first, record in records.iter_rows():
            # Two stray quotes make valid CSV that swallows the rows between them. Each still looks like a row.
            lines = record.split("\n")
            are_rows = all(line.count(self.separator) == self.width - 1 for line in lines)
            for number, row in enumerate(lines if are_rows else [record], first):
                cells = split_cells(row, self.separator)
                if not (fault := self._fault(row, cells)):
                    yield number, cells
                elif row.encode() in self.titles or _DECORATION.fullmatch(row):
                    report.pass_over("titles and comments", 1)
                else:
                    report.bad_rows("malformed row", f"{self.name}, line {number}", fault)

    def _fault(self, row: str, cells: Cells) -> str | None:
        # Files with tabs, pipes or colons are seldom quoted, so there a lone quote is only a character.
        if self.separator in ",;" and any(cell.startswith('"') for cell in cells if cell):
            for _, bare in re.findall(_cell(self.separator, "\n"), row + "\n"):
                if bare.startswith('"') and bare.count('"') % 2:
                    return "a quote is never closed"
        fits = len(cells) >= self.least_width and not filled(cells[self.width :])
        return None if fits else f"expected {self.width} fields, found {len(cells)}"
