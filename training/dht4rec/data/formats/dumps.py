"""The strict reader of what `write_events` and `write_items` wrote. It repairs nothing and skips nothing."""

import io
import re
from collections.abc import Iterator, Sequence

import polars as pl

from dht4rec.data import limits
from dht4rec.data.formats.frames import parsing
from dht4rec.data.formats.sources import Source
from dht4rec.data.item_frames import FULL_ITEM_SCHEMA, as_items, stacked
from dht4rec.data.read_report import ReadReport, shown
from dht4rec.data.table import LINE, Table, line_numbers, slot
from dht4rec.data.writing import EXACT_MARK, EXACT_VERSION, as_json_text, undo_spreadsheet_safe
from dht4rec.model.errors import InputError

CSV_START = rb"(\xef\xbb\xbf)?(user|item)_id,[\w,]+,%b\r?\n" % EXACT_MARK.encode()
JSON_START = rb'\{"(user|item)_id":[^\n]*,"%b":\d+\}\r?\n' % EXACT_MARK.encode()


def open_text_dump(source: Source) -> Table | None:
    """Return None for a file that does not start as we write one."""
    first = source.head(2**16)
    is_csv = re.match(CSV_START, first) is not None
    if not is_csv and not re.match(JSON_START, first):
        return None
    header = first[: first.index(b"\n") + 1]
    names = (pl.read_csv(header) if is_csv else pl.read_ndjson(header)).columns
    schema = {name: pl.List(pl.String) if name == "categories" else pl.String() for name in names}

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        number = 1
        for block in _whole_records(source, is_csv):
            with parsing(source.name):
                if is_csv:
                    text = block if block.startswith(header) else header + block
                    rows = undo_spreadsheet_safe(pl.read_csv(text, infer_schema=False))
                else:
                    rows = pl.read_ndjson(io.BytesIO(block), schema=schema)
                    rows = rows.with_columns(
                        as_json_text(pl.col(name)).alias(name) for name in names if name == "categories"
                    )
            rows.columns = [slot(at) for at in range(len(names))]
            yield rows.select(*map(slot, wanted), line_numbers(number, rows.height))
            number += rows.height

    return Table(source.name, names, read, unit="row", rows=source.count(first, b"\n"), is_dump=True)


def _whole_records(source: Source, is_csv: bool) -> Iterator[bytes]:
    rest = b""
    for block in source.blocks():
        rest += block
        end = rest.rfind(b"\n") + 1
        quotes = rest.count(b'"', 0, end) if is_csv else 0
        # After an odd number of quotes, a line feed is inside a title.
        while quotes % 2:
            before = rest.rfind(b"\n", 0, end - 1) + 1
            quotes, end = quotes - rest.count(b'"', before, end), before
        if end:
            yield rest[:end]
        rest = rest[end:]
        if len(rest) > limits.LINE_BYTES:
            raise InputError(f"{source.name} is damaged: a row never ends. Dump or copy it again.")
    if rest:
        yield rest


def dumped_rows(table: Table) -> Iterator[pl.DataFrame]:
    """Yield a dump's rows as text under its own names, each checked to be whole and in a known format."""
    for chunk in table.read(range(len(table.columns)), ReadReport()):
        rows = chunk.rename({slot(at): name for at, name in enumerate(table.columns)})
        rows = rows.filter(~pl.all_horizontal(pl.exclude(LINE).is_null()))
        if len(odd := rows.filter(pl.col(EXACT_MARK).ne_missing(str(EXACT_VERSION)))):
            if (version := odd[EXACT_MARK][0]) and version.isdigit():
                raise InputError(
                    f"{table.name} is a dump in format {shown(version)}. Upgrade dht4rec to read it."
                )
            raise InputError(f"{table.name}, row {odd[LINE][0]}: the dump is damaged. Dump or copy it again.")
        # An empty dump in JSON Lines is one row of nulls.
        yield rows.filter(~pl.all_horizontal(pl.exclude(LINE, EXACT_MARK).is_null()))


def dumped_items(table: Table) -> pl.DataFrame:
    if "user_id" in table.columns:
        raise InputError(f"{table.name} is a dump of events, not of items. Give --items the other file.")
    typed = [
        (pl.col(name).str.to_lowercase() if kind == pl.Boolean else pl.col(name)).str.json_decode(kind)
        for name, kind in FULL_ITEM_SCHEMA.items()
        if name in table.columns and kind != pl.String
    ]
    with parsing(table.name):
        items = stacked([rows.with_columns(typed) for rows in dumped_rows(table)])
    try:
        if items["item_id"].has_nulls() or ("attributes" in items.columns and not as_items(items)):
            raise ValueError("an item has no id")
    except (ValueError, AttributeError) as error:
        raise InputError(f"{table.name} is damaged ({error}). Dump or copy it again.") from None
    return items
