"""The strict reader of what `write_events` and `write_items` wrote. It repairs nothing and skips nothing."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from dht4rec.data.formats.sources import Source, reading
from dht4rec.data.formats.text import whole_lines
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
    lists = [as_json_text(pl.col(name)).alias(name) for name in names if name == "categories"]

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        number, blocks = 1, whole_lines(source.name, source.blocks())
        # A title may hold a line feed, so items in CSV are not cut at one.
        for block in [b"".join(blocks)] if is_csv and "title" in names else blocks:
            with reading(source.name):
                if is_csv:
                    text = block if block.startswith(header) else header + block
                    rows = undo_spreadsheet_safe(pl.read_csv(text, infer_schema=False))
                else:
                    rows = pl.read_ndjson(io.BytesIO(block), schema=schema).with_columns(lists)
            rows.columns = [slot(at) for at in range(len(names))]
            yield rows.select(*map(slot, wanted), line_numbers(number, rows.height))
            number += rows.height

    return Table(source.name, names, read, unit="row", rows=source.count(first, b"\n"), is_dump=True)


def checked(table: Table) -> Table:
    """Return a dump whose reader checks that each row is whole and in a known format."""
    name, mark = table.name, slot(table.columns.index(EXACT_MARK))

    def read(wanted: Sequence[int], report: ReadReport) -> Iterator[pl.DataFrame]:
        for chunk in table.read(range(len(table.columns)), report):
            rows = chunk.filter(~pl.all_horizontal(pl.exclude(LINE).is_null()))
            if len(odd := rows.filter(pl.col(mark).ne_missing(str(EXACT_VERSION)))):
                if (version := odd[mark][0] or "").isdigit():
                    raise InputError(
                        f"{name} is a dump in format {shown(version)}. Upgrade dht4rec to read it."
                    )
                raise InputError(f"{name}, row {odd[LINE][0]}: the dump is damaged. Dump or copy it again.")
            # An empty dump in JSON Lines is one row of nulls.
            rows = rows.filter(~pl.all_horizontal(pl.exclude(LINE, mark).is_null()))
            yield rows.select(*map(slot, wanted), LINE)

    return replace(table, read=read)


def dumped_items(table: Table) -> pl.DataFrame:
    if "user_id" in table.columns:
        raise InputError(f"{table.name} is a dump of events, not of items. Give --items the other file.")
    typed = [
        (pl.col(name).str.to_lowercase() if kind == pl.Boolean else pl.col(name)).str.json_decode(kind)
        for name, kind in FULL_ITEM_SCHEMA.items()
        if name in table.columns and kind != pl.String
    ]
    with reading(table.name):
        rows = pl.concat(table.read(range(len(table.columns)), ReadReport())).drop(LINE)
        rows.columns = list(table.columns)
        items = stacked([rows.with_columns(typed)])
    try:
        if items["item_id"].has_nulls() or ("attributes" in items.columns and not as_items(items)):
            raise ValueError("an item has no id")
    except (ValueError, AttributeError) as error:
        raise InputError(f"{table.name} is damaged ({error}). Dump or copy it again.") from None
    return items
