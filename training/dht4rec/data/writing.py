"""Writing events and items so that the reader gives them back exactly, and CSV that a spreadsheet can open."""

import gzip
import os
import signal
import sys
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

import polars as pl

from dht4rec.data.item_frames import FULL_ITEM_SCHEMA, ITEM_SCHEMA
from dht4rec.data.log import EVENT_SCHEMA
from dht4rec.model.errors import InputError

EXACT_MARK = "dht4rec_format"
"""A column that holds the format version. It tells the reader that no value needs repair."""
EXACT_VERSION = 1

# A formula behind apostrophes gets one more, which makes the escape reversible.
_FORMULA = r"^'*(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_SIGNED_NUMBER = r"^'*[+-][0-9]+(\.[0-9]+)?$"
_FORMATS = {".csv": "csv", ".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"}

Frames = pl.DataFrame | Iterable[pl.DataFrame]


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before any text that a spreadsheet would run as a formula. For CSV output only.

    >>> spreadsheet_safe(pl.DataFrame({"title": ["=1+1"]})).item()
    "'=1+1"
    """
    return _change_formulas(frame, lambda text: "'" + text)


def undo_spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    return _change_formulas(frame, lambda text: text.str.strip_prefix("'"))


def _change_formulas(frame: pl.DataFrame, change: Callable[[pl.Expr], pl.Expr]) -> pl.DataFrame:
    def changed(text: pl.Expr) -> pl.Expr:
        is_formula = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
        return pl.when(is_formula).then(change(text)).otherwise(text)

    names = [name for name, kind in frame.schema.items() if kind == pl.String]
    return frame.with_columns(changed(pl.nth(frame.get_column_index(name))).alias(name) for name in names)


def write_events(path: str | Path, chunks: Frames) -> int:
    """Write frames of EVENT_SCHEMA, all with `value` or all without, in order, and return the number of rows.

    >>> log = read_events("events.csv")
    >>> write_events("copy.parquet", [log.events]) == log.summary.events
    True
    """
    moment = pl.col("timestamp_ms").cast(pl.Datetime("ms")).dt.replace_time_zone("UTC")
    value = pl.col("^value$").cast(pl.Float64)
    columns = [pl.col("user_id", "item_id"), moment.alias("timestamp"), pl.col("type"), value]
    return _write_exact(Path(path), chunks, EVENT_SCHEMA, columns)


def write_items(path: str | Path, chunks: Frames) -> int:
    """Write frames of ITEM_SCHEMA, in order, and return the number of rows.

    >>> write_items("catalogue.jsonl", [items_frame([Item("sku-7", "Blue teacup")])])
    1
    """
    columns = {name: pl.col(f"^{name}$").cast(kind) for name, kind in FULL_ITEM_SCHEMA.items()}
    if output_format(Path(path)) == "csv":
        # A JSON list keeps a category that holds "|", and tells an empty list from none.
        columns["categories"] = as_json_text(pl.col("categories")).alias("categories")
    return _write_exact(Path(path), chunks, ITEM_SCHEMA, list(columns.values()))


def as_json_text(lists: pl.Expr) -> pl.Expr:
    # polars encodes only structs, so the list is wrapped in one and then cut out of it.
    text = pl.struct(c=lists).struct.json_encode().str.strip_prefix('{"c":').str.strip_suffix("}")
    return pl.when(lists.is_not_null()).then(text)


def _write_exact(path: Path, chunks: Frames, schema: pl.Schema, columns: Sequence[pl.Expr]) -> int:
    rows = 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal rows
        for frame in filter(len, [chunks] if isinstance(chunks, pl.DataFrame) else chunks):
            rows += frame.height
            yield frame.cast(schema)
        if not rows:
            # JSON Lines has no header. One row of nulls tells an empty dump from a failed export.
            yield schema.to_frame().clear(int(output_format(path) == "jsonl"))

    mark = pl.lit(EXACT_VERSION, pl.Int8).alias(EXACT_MARK)
    write_table(path, (frame.select(*columns, mark) for frame in frames()))
    return rows


def output_format(path: Path) -> str:
    """Return "csv", "parquet" or "jsonl" by the file's name, or say which names are possible."""
    name = path.name.lower()
    kind = _FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    if kind is None or (kind == "parquet" and name.endswith(".gz")):
        raise InputError(
            f"The name {path.name} gives no format. End it in .csv, .csv.gz, .jsonl, .jsonl.gz or .parquet."
        )
    return kind


def write_table(path: str | Path, chunks: Iterable[pl.DataFrame]) -> int:
    """Write one or more frames of one schema, a frame at a time, and return the number of rows.

    The file appears whole or not at all. Text in CSV is made safe for spreadsheets.

    >>> write_table("lists.csv.gz", [pl.DataFrame({"user_id": ["ann"], "item_id": ["sku-7"]})])
    1
    """
    path = Path(path)
    kind = output_format(path)
    rows = 0
    with replacing(path) as file, ExitStack() as stack:
        if kind == "parquet":
            # Parquet cannot be appended to, so the chunks wait on disk and are then streamed into one file.
            parts = Path(stack.enter_context(TemporaryDirectory(dir=path.parent, prefix=".parts-")))
        elif path.suffix.lower() == ".gz":
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", 6, file, mtime=0)))
        for number, chunk in enumerate(chunks):
            rows += chunk.height
            if kind == "parquet":
                chunk.write_parquet(parts / f"{number:09}", compression="lz4")
                continue
            chunk = chunk.with_columns(pl.col(pl.Datetime).dt.strftime("%Y-%m-%dT%H:%M:%S%.3fZ"))
            if kind == "csv":
                file.write(spreadsheet_safe(chunk).write_csv(include_header=number == 0).encode())
            else:
                file.write(chunk.write_ndjson().encode())
        if kind == "parquet":
            pl.scan_parquet(sorted(parts.iterdir()), glob=False).sink_parquet(file)
    return rows


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a hidden file that takes the place of `path` if the block ends well."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = draft.open("xb")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    # SIGTERM's default would end the process at once, and leave the hidden file of users' data behind.
    is_ours = (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    )
    try:
        if is_ours:
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        with file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except (OSError, pl.exceptions.ComputeError) as error:
        if isinstance(error, ConnectionError | TimeoutError):
            raise
        raise InputError(f"Cannot write {path}: {error}. Make room, or choose another place.") from error
    finally:
        draft.unlink(missing_ok=True)
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
