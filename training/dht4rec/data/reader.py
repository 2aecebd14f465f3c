"""Reading logs."""

import gzip
import json
from pathlib import Path
from typing import Any

import polars as pl

from dht4rec.data.log import EVENT_SCHEMA, ITEM_SCHEMA, EventLog, Summary
from dht4rec.data.options import ReadOptions
from dht4rec.model.errors import InputError

_NAMES = {
    "user_id": ["userid", "customerid", "sessionid"],
    "item_id": ["itemid", "movieid", "stockcode"],
    "time": ["timestamp", "timestampms", "invoicedate", "eventdate"],
    "type": ["type", "eventtype"],
    "title": ["title", "description"],
    "categories": ["categories", "genres", "genre"],
    "available": ["available"],
}
_GENRES = "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical Mystery Romance Sci-Fi Thriller War Western".split()


def _table(path: Any) -> pl.DataFrame:
    if not isinstance(path, pl.DataFrame):
        path = Path(path)
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if path.is_dir():
            return pl.concat([_table(file) for file in sorted(path.iterdir())])
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if path.name == "u.data":
            path = pl.read_csv(
                raw,
                separator="\t",
                has_header=False,
                infer_schema=False,
                new_columns=["user_id", "item_id", "rating", "timestamp"],
            )
        elif path.name == "u.item":
            rows = [line.split("|") for line in raw.decode("cp1252").splitlines()]
            path = pl.DataFrame(
                [
                    (r[0], r[1], "|".join(g for g, f in zip(_GENRES, r[5:], strict=True) if f == "1"))
                    for r in rows
                ],
                ["item_id", "title", "genres"],
                orient="row",
            )
        elif path.name == "movies.dat":
            path = pl.DataFrame(
                [line.split("::") for line in raw.decode("cp1252").splitlines()],
                ["item_id", "title", "genres"],
                orient="row",
            )
        elif path.suffix == ".json":
            path = pl.DataFrame(
                [(k, "|".join(map(str, v))) for k, v in json.loads(raw).items()],
                ["item_id", "genres"],
                orient="row",
            )
        elif path.suffix == ".txt":
            rows = [line.split() for line in raw.decode().splitlines()]
            path = pl.DataFrame(
                [(r[0], i) for r in rows for i in r[1:]], ["user_id", "item_id"], orient="row"
            )
        elif path.suffix == ".parquet":
            path = pl.read_parquet(raw)
        else:
            path = pl.read_csv(raw, infer_schema=False, separator=";" if b";" in raw[:20] else ",")
    return path


def _roles(frame: pl.DataFrame) -> pl.DataFrame:
    keys = {name.lower().replace("_", ""): name for name in frame.columns}
    return frame.with_columns(
        next((pl.col(keys[k]) for k in names if k in keys), pl.lit(None)).cast(pl.String).alias(role)
        for role, names in _NAMES.items()
    )


def _items(frame: pl.DataFrame) -> pl.DataFrame:
    return (
        frame.select(
            "item_id",
            pl.col("title").str.strip_chars(),
            pl.col("categories").str.split("|"),
            available=pl.col("available") == "true",
        )
        .unique("item_id", keep="first", maintain_order=True)
        .cast(ITEM_SCHEMA)
    )


def read_items(path: Any) -> pl.DataFrame:
    return _items(_roles(_table(path)))


def read_events(
    source: Any, *, items: Any = None, options: ReadOptions | None = None, **option_fields: Any
) -> EventLog:
    options = (options or ReadOptions()).with_fields(option_fields)
    frame = _roles(pl.concat([_table(s) for s in (source if isinstance(source, list | tuple) else [source])]))
    rows = frame.height
    for condition in options.where:
        name, value = condition.split(">")
        number = pl.col(name).cast(pl.Float64)
        frame = frame.filter(number >= float(value[1:]) if value[0] == "=" else number > float(value))
    if options.event_types:
        frame = frame.filter(pl.col("type").is_null() | pl.col("type").is_in(options.event_types))
    frame = frame.drop_nulls(["user_id", "item_id"]).with_columns(pl.col("user_id").str.strip_suffix(".0"))
    has_times = frame["time"].null_count() < frame.height
    number = pl.col("time").cast(pl.Int64, strict=False)
    if not has_times:
        stamp = pl.int_range(1, pl.len() + 1).over("user_id")
    elif frame["time"][0].isdigit():
        stamp = pl.when(number >= 10**11).then(number).otherwise(number * 1000)
    else:
        stamp = pl.col("time").str.to_datetime(time_zone="UTC").dt.epoch("ms")
    events = (
        frame.with_columns(timestamp_ms=stamp)
        .select(EVENT_SCHEMA.names())
        .unique(keep="first", maintain_order=True)
        .sort("user_id", "timestamp_ms", maintain_order=True)
    )
    catalogue = _items(frame.drop_nulls("title")) if items is None else read_items(items)
    stamps = events["timestamp_ms"].to_numpy()
    summary = Summary(
        rows,
        events.height,
        events["user_id"].n_unique(),
        events["item_id"].n_unique(),
        {"left out": rows - events.height} if rows > events.height else {},
        {"user": "user", "item": "item"},
        int(stamps.min()) if has_times else None,
        int(stamps.max()) if has_times else None,
        files=("the log",),
    )
    return EventLog(events, catalogue, has_times, options, summary)
