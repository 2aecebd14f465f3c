"""Lists in a cell: as JSON, Python, NumPy, Postgres or Spark write them, or as names between separators."""

import ast
import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

_NO_NAME = ("", "(no genres listed)", "NULL", "null", "None", "nan", "NA", "N/A")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\{([^{}:]*)\}|\(('.*)\)|(?:List|\w*Array\w*)\((.*)\)")


def list_separator(texts: pl.Series) -> str | None:
    """Return what parts the names in this column's cells. "Home, Garden & Tools" is one name, so a comma
    counts only where the parts recur on their own: as a whole cell, in different places, or each in other company.
    Prose and numbers have a space or a digit after it. Where none has, one part that recurs is enough."""
    cells = [
        cell for cell in texts.drop_nulls().unique(maintain_order=True) if not cell.startswith(("[", "{"))
    ]
    if any("|" in cell for cell in cells):
        return "|"
    for separator in ";,":
        lists = [[part.strip() for part in cell.split(separator)] for cell in cells if separator in cell]
        recurring = set(cells) | ({parts[0] for parts in lists} & {p for parts in lists for p in parts[1:]})
        seen = Counter(part for parts in lists for part in parts)
        is_prose = any(re.search(rf"{separator}[\s\d]", cell) for cell in cells)
        enough = min if is_prose else max
        apart = [
            not recurring.isdisjoint(parts) or enough(map(seen.__getitem__, parts)) > 1 for parts in lists
        ]
        if 2 * sum(apart) > len(lists):
            return separator
    return None


def split_lists(texts: pl.Series, separator: str | None) -> pl.Series:
    """Return a list of names for each cell. Each distinct cell is parsed once."""

    def split(text: str) -> list[str]:
        names = _bracketed(text)
        if names is None and separator == ",":
            # WooCommerce writes a comma inside a name after a backslash.
            names = [name.replace("\\,", ",") for name in re.split(r"(?<!\\),", text)]
        elif names is None:
            names = text.split(separator) if separator else [text]
        # macOS writes an accent as a character of its own, which would make one name two.
        names = [unicodedata.normalize("NFC", name.strip()) for name in names]
        return list(dict.fromkeys(name for name in names if name not in _NO_NAME))

    distinct = texts.drop_nulls().unique()
    lists = pl.Series("names", [json.dumps(split(text)) for text in distinct], pl.String)
    parsed = pl.DataFrame([distinct.alias("text"), lists.str.json_decode(pl.List(pl.String))])
    return texts.to_frame("text").join(parsed, on="text", how="left", maintain_order="left")["names"]


def _bracketed(text: str) -> list[str] | None:
    if text.startswith("["):
        with suppress(ValueError, RecursionError):
            return list(_leaves(json.loads(text, parse_int=str, parse_float=str)))
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if "\\" not in text.replace("\\'", ""):
                # NumPy prints no commas, and Python would join the texts.
                return list(
                    _leaves(ast.literal_eval(re.sub(r"""(?<=[^\s,\[])(['"])\s+(?=['"])""", r"\1,", text)))
                )
    if match := _BRACKETED.fullmatch(text):
        inside = match[match.lastindex or 0]
        quote = "'" if inside.startswith("'") else '"'
        with suppress(csv.Error):
            return next(csv.reader([inside], quotechar=quote, escapechar="\\", skipinitialspace=True))
    return None


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, list | tuple):
        for part in value:
            yield from _leaves(part)
    elif isinstance(value, dict):
        yield from _leaves(value.get("name"))
    elif value is not None:
        yield str(value).encode(errors="replace").decode()
