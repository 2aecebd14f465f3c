"""What a value looks like. These tell headers from data, and times from other columns."""

import re
from collections.abc import Callable, Sequence
from itertools import filterfalse, islice
from typing import Any

MONTH = r"(?:JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)[A-Z]*"

NULLS = ("", "\\N", "NULL", "null", "NaN", "nan", "<NA>", "#N/A", "(not set)", "(null)", "[NULL]")
"""What databases and data frames write for no value. An id is kept as written even so."""
NO_NUMBER = r"(?i)^(?:n/?a|#n/a|nan|null|none|\\N|-)?$"

is_date = re.compile(
    rf"(?:[A-Z]{{3,9}},? )?(?:\d{{4}}[-/.年]\d\d?[-/.月]\d\d?|\d\d?([-/])\d\d?\1\d\d(?:\d\d)?|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d?[-/ ]{MONTH}[-/, ]+\d\d(?:\d\d)?|{MONTH} \d\d?,? (?:\d{{4}}|\d\d(?=:)))(?![\d./-])",
    re.IGNORECASE,
).match
COMPACT_DATE = r"^(?:199|20[0-9])[0-9](?:0[1-9]|1[0-2])[0-3][0-9](?:[0-9]{2}){0,3}$"
is_compact_date = re.compile(COMPACT_DATE).match
is_clock = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?\s?([AP]M|Z|UTC|[+-][\d:]+)?", re.IGNORECASE).fullmatch
is_unix_time = re.compile(r"([6-9]\d{8}|1\d{9})(\d{3}){0,3}(\.\d+)?").fullmatch
"""From 1989 to 2033, in any unit."""
has_digit = re.compile(r"\d").search
is_number = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?").fullmatch


def is_number_or_time(value: str) -> bool:
    return bool(is_number(value) or is_date(value) or is_clock(value))


def mostly(test: Callable[[Any], object], values: Sequence[object]) -> bool:
    """Tell whether there are values, and two thirds pass: a few bad rows must not change a column's role."""
    spare = len(values) // 3
    return bool(values) and len(list(islice(filterfalse(test, values), spare + 1))) <= spare
