"""Ids are text and stay as written. This drops the missing, refuses the impossible and flags the doubtful."""

import shlex

import polars as pl

from dht4rec.data.cleaning.rows import TABLE, TextRows
from dht4rec.data.read_report import SO_MANY, ReadReport
from dht4rec.model.events.ids import MAX_ID_LENGTH

_WHOLE_WITH_POINT = r"^-?[0-9]+\.0$"
_ROUNDED = r"^[0-9](?:[.,][0-9]+)?[eE]\+[0-9]+$"
_FORMATTED = r'^(?:-?[0-9]+(?:,0+|\.00+)|="[^"]*"|\x27[0-9]+)$'
_TOTALS = r"(?i)^(?:(?:grand |sub)?totals?|summe|gesamt):?$"
PLACEHOLDER = (
    r"(?i)^(?:n/?a|#n/a|nan|null|none|nil|\\N|<na>|undefined|\(not set\)|unknown|-1?|0|0{8}[-0]+"
    r"|(?:guest|gast|anon|anonymous|walk.?in|no.?email)(?:.?(?:user|customer|checkout)|@.+)?)$"
)


def clean_ids(rows: TextRows, role: str) -> None:
    # Each test runs on the distinct ids, and reaches the rows only if it finds something.
    distinct = rows.distinct(role)
    blank = distinct.filter(distinct.str.strip_chars() == "")
    column = pl.col(role)
    if len(blank) or distinct.has_nulls():
        rows.skip(f"no {role}", column.is_null() | column.is_in(blank.implode()))
    refuse_unstorable(rows, role, distinct, f"{role} id")
    if distinct.str.contains(_WHOLE_WITH_POINT).any():
        _undo_spreadsheet_points(rows, role)


def refuse_unstorable(rows: TextRows, role: str, distinct: pl.Series, what: str) -> None:
    faults = {
        "holds a control character": distinct.str.contains(r"[\x00-\x1f\x7f-\x9f]"),
        f"is longer than {MAX_ID_LENGTH} characters": distinct.str.len_chars() > MAX_ID_LENGTH,
    }
    for fault, is_bad in faults.items():
        if is_bad.any():
            bad = pl.col(role).is_in(distinct.filter(is_bad).implode())
            rows.refuse(f"invalid {what}", bad, role, f"the {what} VALUE {fault}")


def _undo_spreadsheet_points(rows: TextRows, role: str) -> None:
    """File by file: an export writes 17850.0 on days when some id is missing, and 17850 on the others."""
    column = pl.col(role)
    by_table = rows.frame.group_by(TABLE).agg(
        damaged=column.str.contains(_WHOLE_WITH_POINT).all(),
        dotted=column.str.contains(".", literal=True).any(),
    )
    damaged = by_table.filter("damaged")[TABLE]
    if damaged.is_empty() or by_table.filter(~pl.col("damaged"))["dotted"].any():
        return
    is_damaged = pl.col(TABLE).is_in(damaged.implode())
    rows.put(role, pl.when(is_damaged).then(column.str.strip_suffix(".0")).otherwise(column))
    for number in damaged.sort():
        rows.report.note(
            f"every {role} id ended in .0, as spreadsheets write numbers; the .0 was removed.",
            rows.tables[number].name,
        )


def point_at_placeholders(
    ids: pl.Series, distinct: pl.Series, role: str, column: str, report: ReadReport
) -> None:
    for placeholder in distinct.filter(distinct.str.contains(PLACEHOLDER)):
        count = int((ids == placeholder).sum())
        # 0 is an ordinary id in many logs, and "guest" only where it stands for far more than one user.
        share, usual = count / len(ids), (len(ids) - count) / max(1, len(distinct) - 1)
        is_outsized = count > 50 * usual or (share >= 0.2 and count >= max(5, 1.5 * usual))
        if placeholder != "0" or (role == "user" and is_outsized):
            report.hint(
                f"The {role} id {placeholder!r}, in {SO_MANY}, is kept as one {role}. If it "
                f"means that there is none, pass --where {shlex.quote(f'{column}!={placeholder}')}.",
                count,
                "event",
            )


def point_at_odd_ids(distinct: pl.Series, role: str, report: ReadReport) -> None:
    """Hint at ids that were kept as written, but may not be meant so."""
    whole = distinct.filter(distinct.str.contains(_WHOLE_WITH_POINT)).str.strip_suffix(".0")
    faults = {
        "look like numbers that a spreadsheet rounded (1.23E+15), so several may have become one. "
        "Export the column as text": distinct.str.contains(_ROUNDED),
        "begin or end with a space, which is kept as part of the id": distinct != distinct.str.strip_chars(),
        "differ from another only in case or in how an accent is stored, and are kept apart": _twins(
            distinct
        ),
        "carry a spreadsheet's formatting (17850,0, 17850.00, '17850 or =\"17850\"), which is kept in the id. "
        "Export the column as text": distinct.str.contains(_FORMATTED),
        "look like lists of other ids, and each is kept as one. Give each a row of its own": _lists(distinct),
        "look like the name of a row of totals, and are kept": distinct.str.contains(_TOTALS),
        "come both with and without .0, and are kept apart": whole.is_in(distinct.implode()),
    }
    for fault, found in faults.items():
        report.hint(f"Some {role} ids ({SO_MANY}) {fault}.", int(found.sum()), "id")


def _twins(distinct: pl.Series) -> pl.Series:
    # One of two twins has a capital or an accent, and the ids of most logs have neither.
    if not distinct.str.contains(r"[A-Z[:^ascii:]]").any():
        return pl.Series([False])
    return distinct.str.normalize("NFC").str.to_lowercase().is_duplicated()


def _lists(distinct: pl.Series) -> pl.Series:
    """Titles have commas too, so a list is told by parts that are all ids themselves."""
    parts = distinct.filter(distinct.str.contains("[,;|]")).str.extract_all(r"[^,;|\s](?:[^,;|]*[^,;|\s])?")
    known = parts.list.eval(pl.element().is_in(distinct.implode())).list.all()
    return known & (parts.list.len() > 1)
