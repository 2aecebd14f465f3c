"""Splitting delimited text into rows.

polars is fast but names no line, and fills a short row with nulls. So it gets only the lines that a strict
pattern has shown to be whole rows. The others are split here one by one: quoted line breaks, stray quotes,
and rows that are really malformed.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from dht4rec.data import limits
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, Cells, filled, line_numbers, slot, text_frame

_UNIT_SEPARATOR = "\x1f"
_DECORATION = re.compile(r"#(?!\w).*|[-=+|\s]+|\(\d+ rows?( affected)?\)|```\w*")
"""Comments, and the rules and row counts that database shells print."""


@dataclass(frozen=True)
class Dialect:
    separator: str

    @cached_property
    def _cell(self) -> re.Pattern[bytes]:
        end = re.escape(self.separator)
        pad = "" if self.separator == " " else " *+"
        bare = rf"[^{end}\n]*+" if len(self.separator) == 1 else rf"(?:(?!{end})[^\n])*+"
        return re.compile(rf'(?:{pad}"((?:[^"]++|"")*+)"{pad}|({bare}))({end}|\n)'.encode())

    def split(self, text: bytes, start: int) -> tuple[list[str | None], int, bool]:
        """Return the cells of the record at `start`, its end, and whether a quote in it is left open."""
        line = text[start : text.index(b"\n", start)]
        if b'"' not in line:
            return (
                [cell or None for cell in line.decode().split(self.separator)],
                start + len(line) + 1,
                False,
            )
        cells: list[str | None] = []
        left_open = False
        while match := self._cell.match(text, start):
            quoted, bare, ending = match.groups()
            if quoted is not None:
                cells.append(quoted.replace(b'""', b'"').decode())
            else:
                cells.append(bare.decode() or None)
                left_open |= bare.startswith(b'"') and bare.count(b'"') % 2 == 1
            start = match.end()
            if ending == b"\n":
                break
        return cells, start, left_open

    def split_line(self, line: bytes) -> list[str | None]:
        return self.split(line + b"\n", 0)[0]

    def row_pattern(self, width: int) -> str:
        if len(self.separator) > 1:
            cell = rf'[^"{_UNIT_SEPARATOR}]*'
            return rf"^{cell}(?:{_UNIT_SEPARATOR}{cell}){{{width - 1}}}$"
        end = rf"\x{ord(self.separator):02x}"
        cell = rf'(?:"(?:[^"]|"")*"|[^"{end}]*)'
        return rf"^{cell}(?:{end}{cell}){{{width - 1}}}$"


@dataclass(frozen=True)
class RowReader:
    name: str
    dialect: Dialect
    width: int
    least_width: int
    """A row may leave out the unnamed columns at the end."""
    first_line: int
    titles: frozenset[bytes] = frozenset()
    """The lines above the header, which come again where exports were joined."""

    def read(
        self, blocks: Iterable[bytes], wanted: Sequence[int], report: ReadReport
    ) -> Iterator[pl.DataFrame]:
        number, carried = 1, b""
        blocks = iter(blocks)
        block = next(blocks, None)
        while block is not None:
            text, block = carried + block, next(blocks, None)
            while number < self.first_line and text:
                number, text = number + 1, text[text.index(b"\n") + 1 :]
            carried = b""
            if text:
                rows, used, carried = self._rows(text, number, block is None, wanted, report)
                number += used
                yield rows

    def _rows(
        self, text: bytes, first: int, is_last: bool, wanted: Sequence[int], report: ReadReport
    ) -> tuple[pl.DataFrame, int, bytes]:
        """Return a block's rows, the number of lines used, and an unfinished record for the next block."""
        if self._is_plain(text):
            rows = self._parse(text, self.dialect.separator, wanted)
            if not rows.select(pl.all_horizontal(pl.all().is_null()).any()).item():
                return rows.with_columns(line_numbers(first, rows.height)), rows.height, b""
        lines = split_lines(text)
        sizes = lines.str.len_bytes() + 1
        separator = self.dialect.separator
        if len(separator) > 1:
            lines, separator = (
                lines.str.replace_all(separator, _UNIT_SEPARATOR, literal=True),
                _UNIT_SEPARATOR,
            )
        blank = lines.str.contains(rf'^\s*(?:"")?\s*(?:\x{ord(separator):02x}\s*(?:"")?\s*)*$')
        whole = lines.str.contains(self.dialect.row_pattern(self.width)) & ~blank
        numbers = line_numbers(first, len(lines))
        if whole.all() and separator == self.dialect.separator:
            return self._parse(text, separator, wanted).with_columns(numbers), len(lines), b""

        odd = (~whole & ~blank).arg_true()
        starts = (sizes.cum_sum() - sizes).gather(odd)
        is_whole, is_blank = whole.to_numpy().copy(), blank.to_numpy().copy()
        records: dict[int, Cells] = {}
        used, carried, end = len(lines), b"", 0
        for index, start in zip(odd.to_list(), starts.to_list(), strict=True):
            if start < end:
                continue
            cells, end, left_open = self.dialect.split(text, start)
            is_misshapen = left_open or len(cells) != self.width
            if is_misshapen and not is_last and _runs_on(text, start, self.dialect.separator):
                used, carried = index, text[start:]
                break
            if self._is_stray_quote(text[start:end]):
                end = text.index(b"\n", start) + 1
                cells, _, left_open = self.dialect.split(text[start:end], 0)
            span = slice(index, index + text.count(b"\n", start, end))
            is_whole[span] = is_blank[span] = False
            if self._accept(cells, left_open, text[start : end - 1], first + index, report):
                records[first + index] = cells
        is_whole[used:] = is_blank[used:] = False
        report.pass_over("blank lines", int(is_blank.sum()))

        rows = text_frame(records.values(), wanted).with_columns(pl.Series(LINE, list(records), pl.UInt32))
        if is_whole.any():
            keep = pl.Series(is_whole)
            joined = (lines.filter(keep).str.join("\n").item() + "\n").encode()
            rows = pl.concat(
                [rows, self._parse(joined, separator, wanted).with_columns(numbers.filter(keep))]
            )
        return rows.sort(LINE), used, carried

    def _is_plain(self, text: bytes) -> bool:
        """Tell in one quick pass that there is no quote, and that each line has the right separators."""
        row = self.dialect.separator.encode() * (self.width - 1) + b"\n"
        skeleton = text.translate(None, bytes(set(range(256)) - set(row + b'"')))
        return len(self.dialect.separator) == 1 and skeleton == row * (len(skeleton) // len(row))

    def _parse(self, text: bytes, separator: str, wanted: Sequence[int]) -> pl.DataFrame:
        # With a header of our own in front, polars cannot take a first row for a mark or for compression.
        header = separator.join(map(slot, range(self.width))).encode() + b"\n"
        rows = pl.read_csv(header + text, separator=separator, infer_schema=False, columns=sorted(wanted))
        return rows.select(map(slot, wanted))

    def _is_stray_quote(self, record: bytes) -> bool:
        """Two stray quotes make valid CSV that swallows the rows between them. Each still looks like a row."""
        lines = record.split(b"\n")[:-1]
        separator = self.dialect.separator.encode()
        looks_whole = (line.count(separator) == self.width - 1 for line in lines)
        return len(lines) > 1 and all(looks_whole)

    def _accept(self, cells: Cells, left_open: bool, record: bytes, number: int, report: ReadReport) -> bool:
        fits = len(cells) >= self.least_width and not filled(cells[self.width :])
        # Files with tabs, pipes or colons are seldom quoted, so there a lone quote is only a character.
        unclosed = left_open and self.dialect.separator in ",;"
        if fits and not unclosed:
            return True
        if record in self.titles or _DECORATION.fullmatch(record.decode()):
            report.pass_over("titles and comments", 1)
        else:
            fault = (
                "a quote is never closed" if unclosed else f"expected {self.width} fields, found {len(cells)}"
            )
            report.bad_rows("malformed row", f"{self.name}, line {number}", fault)
        return False


def _runs_on(text: bytes, start: int, separator: str) -> bool:
    """Tell whether the record at `start` is inside a quoted cell when the block ends."""
    if len(text) - start > limits.LINE_BYTES:
        return False
    end = re.escape(separator)
    inside = r' *+"(?:[^"]++|"")*+'
    pattern = rf'(?:(?:{inside}" *+|(?! *")(?:(?!{end})[^\n])*+){end})*+{inside}\Z'
    return re.compile(pattern.encode()).match(text, start) is not None


def split_lines(text: bytes) -> pl.Series:
    return pl.Series([text[:-1].decode()]).str.split("\n")[0]  # type: ignore[no-any-return]
