"""Typed tables: Parquet, and polars and pandas frames."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from dht4rec.data import limits
from dht4rec.data.columns.names import opens_as_rows
from dht4rec.data.formats.sources import Source, reading
from dht4rec.data.options import ReadOptions
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import LINE, Table, column_names, slot
from dht4rec.data.writing import EXACT_MARK, as_json_text
from dht4rec.model.errors import InputError

_FIRST_PART_ROWS = 5_000
_EXACT_UP_TO = {pl.Float32: 2**24, pl.Float64: 2**53}


def open_parquet(source: Source, options: ReadOptions) -> list[Table]:
    with reading(source.name):
        is_plain = source.path is not None and source.plain_name == source.path.name.lower()
        frame = pl.scan_parquet(source.path if is_plain and source.path else source.whole(), glob=False)
        if frame.select(pl.len()).collect().item() > limits.PARQUET_ROWS:
            raise InputError(f"{source.name} is past the limit of {limits.PARQUET_ROWS:,} rows. Export less.")
        return [_table(source.name, frame, options.item_column)]


def is_frame(value: object) -> bool:
    is_pandas = any(kind.__module__.startswith("pandas") for kind in type(value).__mro__)
    return isinstance(value, pl.DataFrame | pl.LazyFrame) or (is_pandas and hasattr(value, "columns"))


def open_frame(frame: Any, options: ReadOptions) -> Table:
    with reading("the frame"):
        rows = frame.lazy() if isinstance(frame, pl.DataFrame | pl.LazyFrame) else _from_pandas(frame)
        return _table("the frame", rows, options.item_column)


def _from_pandas(frame: Any) -> pl.LazyFrame:
    """polars' own conversion needs pyarrow, and refuses a column that mixes numbers and text."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for name, column in frame.items():
        if getattr(column.dtype, "tz", None) is not None:
            column = column.dt.tz_convert("UTC").dt.tz_localize(None)
        if column.dtype.kind == "M":
            series = pl.Series(column.to_numpy().astype("datetime64[ms]"))
        elif type(column.dtype).__module__.startswith("numpy") and column.dtype.kind in "biuf":
            series = pl.Series(column.to_numpy())
        else:
            cells = zip(column.tolist(), column.isna().tolist(), strict=True)
            series = pl.Series(
                [None if missing else _cell_text(cell) for cell, missing in cells], dtype=pl.String
            )
        columns.append(series.alias(str(name)))
    return pl.LazyFrame(columns)


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if not isinstance(cell, str | dict) and hasattr(cell, "__len__"):
        return str(pl.select(as_json_text(pl.lit([str(part) for part in cell], pl.List(pl.String)))).item())
    return str(cell)


def _table(name: str, frame: pl.LazyFrame, item_column: str | None) -> Table:
    size = frame.select(pl.len()).collect().item()
    names = frame.collect_schema().names()
    frame = frame.rename({name: slot(at) for at, name in enumerate(names)})
    kinds = frame.collect_schema().dtypes()
    columns = [
        leaf for at, column in enumerate(names) for leaf in _leaves(column, pl.col(slot(at)), kinds[at])
    ]
    baskets = [
        (not (item_column or "").startswith(f"{path}."), at, kind.inner)
        for at, (path, _, kind) in enumerate(columns)
        if isinstance(kind, pl.List) and kind.inner == pl.Struct and opens_as_rows(path, item_column)
    ]
    if baskets:
        _, at, line = min(baskets)
        frame = frame.with_columns(basket=columns[at][1])
        columns[at : at + 1] = _leaves(columns[at][0], pl.col("basket"), line)

    def part(start: int, end: int) -> pl.LazyFrame:
        rows = frame.slice(start, end - start).with_row_index(LINE, start + 1)
        return rows.explode("basket", empty_as_null=True) if baskets else rows

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        texts = [_as_text(*columns[at][1:]).alias(slot(at)) for at in wanted]
        with reading(name):
            for start, end in pairwise([0, *range(_FIRST_PART_ROWS, size, limits.PART_ROWS), size]):
                yield part(start, end).select(*texts, LINE).collect()
            for column, values, kind in (columns[at] for at in wanted):
                bound = next((bound for real, bound in _EXACT_UP_TO.items() if kind == real), None)
                if bound and part(0, size).select((values.fill_nan(0).abs() > bound).any()).collect().item():
                    report.hint(
                        f"{column} is stored as {kind}, too coarse for numbers this large: different ids or "
                        "times may have become equal. Export it as integers or text."
                    )

    # pandas numbers the columns of a frame that has no names for them.
    has_header = not all(column.isdigit() for column in names)
    header = column_names([column for column, _, _ in columns] if has_header else [], len(columns))
    return Table(name, header, read, has_header, unit="row", rows=size, is_dump=EXACT_MARK in names)


def _leaves(name: str, values: pl.Expr, kind: Any) -> list[tuple[str, pl.Expr, pl.DataType]]:
    if not isinstance(kind, pl.Struct):
        return [(name, values, kind)]
    return [
        leaf
        for at, field in enumerate(kind.fields)
        for leaf in _leaves(f"{name}.{field.name}", values.struct[at], field.dtype)
    ]


def _as_text(values: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.Datetime):
        return values.dt.epoch("ms").cast(pl.Datetime("ms")).cast(pl.String)
    if kind.is_float():
        return values.cast(pl.Float64).fill_nan(None).cast(pl.String)
    if kind == pl.Binary:
        return values.map_batches(_binary_as_text, pl.String)
    if kind == pl.Object:
        return values.map_elements(str, pl.String)
    if kind == pl.Duration:
        return values.dt.total_milliseconds().cast(pl.String)
    if isinstance(kind, pl.List | pl.Array):
        is_plain = kind.inner not in (pl.Struct, pl.Binary, pl.Object)
        return as_json_text(values) if is_plain else pl.lit(None, pl.String)
    return values.cast(pl.String)


def _binary_as_text(values: pl.Series) -> pl.Series:
    """Older writers store text as bytes. Bytes that are not text, such as UUIDs, become hexadecimal."""
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        return values.bin.encode("hex")
