"""From rows to histories: each user's events together, in order, each once."""

from collections.abc import Callable

import polars as pl

from dht4rec.data.cleaning.rows import TABLE
from dht4rec.data.parsing.interning import id_codes
from dht4rec.data.parsing.numerals import parse_numbers
from dht4rec.data.parsing.times import parse_times
from dht4rec.data.read_report import ReadReport
from dht4rec.model.events.times import MAX_TIMESTAMP_MS

_USER, _TIME = pl.col("user"), pl.col("stamp")


def order_values(texts: pl.Series, report: ReadReport) -> pl.Series:
    """Return what --order-column sorts by: numbers, or else times, or else text with its numbers in order."""
    readings: list[Callable[[], pl.Series]] = [
        lambda: texts.cast(pl.Int64, strict=False),
        lambda: parse_numbers(texts)[0],
        lambda: parse_times("2000-01-01 " + texts, None, ReadReport()),
        lambda: parse_times(texts, None, report),
    ]
    for reading in readings:
        if not (values := reading()).has_nulls():
            return values
    report.note("The order column is neither numbers nor times throughout, so it was sorted as text.")
    return texts.str.replace_all("([0-9]+)", "0" * 20 + "${1}").str.replace_all("0*([0-9]{20})", "${1}")


def into_histories(frames: list[pl.DataFrame], users: pl.Series, report: ReadReport) -> pl.DataFrame:
    """Each frame has user, item, type and TABLE, and may have stamp, order and others. The list is emptied.

    `users` is the distinct users, sorted. A log gets its stamps apart from the dumps beside it, so that it
    meets its own copy in them.
    """
    stamped = [_stamped(frames.pop(0), users) for _ in range(len(frames))]
    rows = pl.concat(stamped, how="diagonal")
    if len(stamped) > 1:
        rows = rows.sort("user", "stamp", TABLE, maintain_order=True)
    del stamped
    others = pl.exclude("user", "item", "stamp", "type", TABLE)
    user_ids = pl.lit(users).gather(_USER).alias("user_id")
    return _without_duplicates(rows, report).select(
        user_ids, pl.col("item").alias("item_id"), _TIME.alias("timestamp_ms"), "type", others
    )


def _stamped(rows: pl.DataFrame, users: pl.Series) -> pl.DataFrame:
    keys: list[str] = [key for key in ("stamp", "order") if key in rows.columns]
    # Sorting on the users' numbers is several times quicker than on their text.
    rows = _sorted(rows.with_columns(id_codes(rows["user"], users).cast(pl.UInt32)), keys, len(users))
    if "stamp" not in keys:
        rows = rows.with_columns(stamp=pl.int_range(1, pl.len() + 1).over("user"))
    elif "order" in keys:
        rows = _spread(rows)
    return rows.drop("order", "step", strict=False)


def _sorted(rows: pl.DataFrame, keys: list[str], users: int) -> pl.DataFrame:
    if keys == ["stamp"] and rows.height:
        # One key is quicker than two. With a century of times it has room for two million users.
        first, span = rows.select(_TIME.min(), span=_TIME.max() - _TIME.min() + 1).row(0)
        if span * users < 2**63:
            return rows.sort(_USER.cast(pl.Int64) * span + (_TIME - first), maintain_order=True)
    return rows.sort("user", *keys, maintain_order=True)


def _spread(rows: pl.DataFrame) -> pl.DataFrame:
    """Move each later step of one timestamp on by a millisecond, so that a store keeps it apart and in place."""
    step = pl.struct("user", "stamp", "order").rle_id().cast(pl.Int64)
    lag = (_TIME - pl.col("step")).cum_max().over("user")
    return rows.with_columns(step=step).with_columns(stamp=(lag + pl.col("step")).clip(0, MAX_TIMESTAMP_MS))


def _without_duplicates(rows: pl.DataFrame, report: ReadReport) -> pl.DataFrame:
    # Only rows that share their user and time with a neighbour can repeat, and in most logs they are few.
    follows = _USER.eq_missing(_USER.shift()) & _TIME.eq_missing(_TIME.shift())
    tied = rows.with_row_index().filter(follows | follows.shift(-1, fill_value=False))
    same = ("user", "stamp", "item", "type")
    tied = tied.filter(pl.struct(same).hash().is_duplicated())
    repeats = tied.filter(~pl.struct(same).is_first_distinct())["index"]
    report.skip("duplicate", len(repeats))
    if repeats.is_empty():
        return rows
    if "value" in rows.columns:
        # Lines of one basket add up. The same event in another file is a copy, and adds nothing.
        has_value = pl.col("value").is_not_null()
        values = pl.col("value").filter(
            has_value & (pl.col(TABLE) == pl.col(TABLE).filter(has_value).first())
        )
        totals = (
            tied.group_by(same).agg(pl.min("index"), values.sum(), len=values.len()).filter(pl.col("len") > 0)
        )
        rows = rows.with_columns(rows["value"].clone().scatter(totals["index"], totals["value"].round(6)))
        if (totals["len"] > 1).any():
            report.note(
                "Where a file repeats a user, item, time and type, the rows are one event and their values add up."
            )
    return rows.filter(pl.repeat(True, rows.height, eager=True).scatter(repeats, False))
