"""Columns of text as typed attributes: numbers, booleans, lists or text."""

import json
import re
import sys
from collections.abc import Mapping

import polars as pl

from dht4rec.data.item_frames import as_object
from dht4rec.data.parsing.lists import list_separator, split_lists
from dht4rec.data.parsing.numerals import clear_numbers
from dht4rec.data.parsing.shapes import NO_NUMBER
from dht4rec.data.read_report import ReadReport, counted, listing, shown
from dht4rec.data.writing import as_json_text
from dht4rec.model.catalogue import item as bounds

_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_CODE = r"^'?[+0][0-9]|^[^.,]*[0-9]{16}|[0-9][^\S\xa0\u202f]+(?:[0-9]{1,2}|[0-9]{4,})\b|^[0-9]+[eE][0-9]+$"
"""Barcodes, postcodes and phone numbers would lose something as numbers."""


def typed_attributes(columns: Mapping[str, pl.Series], report: ReadReport) -> pl.Series:
    """Return each row's attributes as a JSON object, or null if it has none."""
    members: list[pl.Expr] = []
    kinds = []
    for name, texts in columns.items():
        kind, values = _typed(name, texts, report)
        name = re.sub(r"^attributes\.|^g:|:(token|float)(_seq)?$", "", name)
        if fault := _past_limits(name, values, len(members)):
            report.hint(f"The column {shown(name)} is no attribute: {fault}.")
        else:
            members.append(pl.lit(json.dumps(name, ensure_ascii=False) + ":") + as_json_text(pl.lit(values)))
            kinds.append(f"{shown(name)} ({kind})")
    if not members:
        return pl.Series("attributes", [None] * max(map(len, columns.values())), pl.String)
    report.note(f"Attributes: {listing(kinds)}.")
    return pl.select(as_object(pl.concat_str(members, separator=",", ignore_nulls=True))).to_series()


def _typed(name: str, texts: pl.Series, report: ReadReport) -> tuple[str, pl.Series]:
    given = texts.set(texts.str.contains(NO_NUMBER), None)
    truths = given.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    if truths.count() == given.count() > 0:
        return "boolean", truths
    # Most columns of text show it at once, and are not parsed.
    if (
        given.str.contains(r"^\W*[A-Za-z]{0,3}\W*[0-9]").sum() > given.count() / 2
        and not given.str.contains(_CODE).any()
    ):
        numbers = clear_numbers(given, sys.float_info.max)
        strays = given.filter(numbers.is_null()).drop_nulls()
        is_number = len(strays) <= given.count() / 100
        if 0 < len(strays) < given.count() / 2:
            outcome = f"is missing for {counted(len(strays), 'item')}" if is_number else "is text"
            report.hint(
                f"The attribute {shown(name)} {outcome}, since {shown(strays[0])} is not clearly a number."
            )
        if is_number:
            is_whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
            return "number", numbers.cast(pl.Int64) if is_whole else numbers
    # Prose and addresses have bars and commas too.
    is_prose = texts.str.contains(r"://|[^|,;]{80}").any()
    separator = " " if name.endswith(":token_seq") else None if is_prose else list_separator(texts)
    if separator or texts.str.contains(r"(?s)^(\[.*\]|\{[^:]*\})$").sum() > texts.count() / 2:
        return "list", split_lists(texts, separator)
    return "text", texts.str.normalize("NFC")


def _past_limits(name: str, values: pl.Series, taken: int) -> str | None:
    if name in bounds.RESERVED_NAMES or not 0 < len(name) <= bounds.MAX_NAME_LENGTH or not name.isprintable():
        return "that name is not allowed"
    if taken == bounds.MAX_ATTRIBUTES:
        return f"a catalogue has at most {taken}. Choose them with --attributes"
    if values.dtype == pl.List:
        if (values.list.len() > bounds.MAX_LIST_LENGTH).any():
            return f"it has a list of more than {bounds.MAX_LIST_LENGTH} values"
        values = values.explode(empty_as_null=True)
    if values.dtype == pl.String and (values.str.len_chars() > bounds.MAX_TEXT_LENGTH).any():
        return f"it has text of more than {bounds.MAX_TEXT_LENGTH:,} characters"
    return None
