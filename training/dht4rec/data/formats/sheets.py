"""Workbooks. Each visible sheet is a table."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence

import fastexcel
import polars as pl

from dht4rec.data import limits
from dht4rec.data.formats import headers
from dht4rec.data.formats.sources import Source, check_document_size, check_unpacked_size, is_workbook
from dht4rec.data.options import ReadOptions
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, SAMPLE_ROWS, Table, column_names, slot
from dht4rec.model.errors import InputError

_DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) "
"""A cell that holds only a time of day comes with this date."""


def open_workbook(source: Source, options: ReadOptions) -> list[Table]:
    content = source.whole()
    try:
        if content.startswith(b"PK"):
            _check_size(source.name, content)
        book = fastexcel.read_excel(content)
        sheets = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        grids = {
            sheet.name: sheet.to_polars() for sheet in sheets if sheet.visible == "visible" and sheet.width
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{source.name} is not a workbook that can be read ({cause}). Save it again with no password, or as CSV."
        ) from error
    return [
        _table(source.name if len(grids) == 1 else f"{source.name} [{name}]", grid, options)
        for name, grid in grids.items()
    ]


def _check_size(name: str, content: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if not is_workbook(archive):
            raise InputError(f"{name} is an archive inside an archive. Unpack the outer one first.")
        size = sum(member.file_size for member in archive.infolist())
        check_unpacked_size(name, size, len(content))
        check_document_size(name, size)
        for member in archive.namelist():
            with archive.open(member) as part:
                extent = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if extent is None:
                continue
            # A sheet is loaded as a full grid, so one stray cell far away can ask for all memory.
            width = sum((letter - ord("@")) * 26**at for at, letter in enumerate(reversed(extent[1])))
            if width * int(extent[2]) > limits.SHEET_CELLS:
                raise InputError(
                    f"{name} has a sheet that reaches cell {(extent[1] + extent[2]).decode()}, past the limit "
                    f"of {limits.SHEET_CELLS:,} cells. Delete the stray cells, or save it as CSV."
                )


def _table(name: str, grid: pl.DataFrame, options: ReadOptions) -> Table:
    grid.columns = [slot(at) for at in range(grid.width)]
    top = grid.head(100).rows()
    named = headers.named_header(top, options)
    start, has_header = (named.row, True) if named else headers.first_row(top)
    header = top[start] if has_header else ()
    body = grid.with_row_index(LINE, 1).slice(start + has_header)
    rows = body.filter(pl.any_horizontal(pl.col(pl.String).str.strip_chars() != ""))
    rows = rows.with_columns(pl.col(pl.String).str.replace(_DAY_ZERO, ""))
    columns = column_names(header, grid.width)

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        report.pass_over("lines above the table", start)
        report.pass_over("blank lines", body.height - rows.height)
        for at in wanted:
            if _has_lost_digits(rows[slot(at)]):
                report.hint(
                    f"{columns[at]} holds numbers too long for a spreadsheet: different ids or times may have "
                    "become equal. Export it as text."
                )
        yield headers.without_repeated_headers(rows.select(*map(slot, wanted), LINE), header, name, report)

    return Table(name, columns, read, has_header, unit="row", rows=rows.height)


def _has_lost_digits(cells: pl.Series) -> bool:
    """Above 2^53 a float holds only some whole numbers. Ids that are kept as text are not all among those."""
    long = map(int, cells.filter(cells.str.contains(r"^[0-9]{16,40}$")).head(SAMPLE_ROWS))
    large = [number for number in long if number > 2**53]
    return bool(large) and all(float(number) == number for number in large)
