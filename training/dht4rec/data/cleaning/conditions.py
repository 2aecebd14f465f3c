"""--where and --undo-where: one column compared with one value. The text is parsed, never evaluated."""

import re
from collections.abc import Callable
from operator import ge, gt, le, lt
from typing import Any

import polars as pl

from dht4rec.data.cleaning.ids import PLACEHOLDER
from dht4rec.data.cleaning.rows import TextRows
from dht4rec.data.columns.choosing import find_column, require_column
from dht4rec.data.columns.names import fits, name_key
from dht4rec.data.options import ReadOptions
from dht4rec.data.parsing.numerals import parse_numbers
from dht4rec.data.parsing.shapes import NO_NUMBER
from dht4rec.data.parsing.times import parse_times
from dht4rec.data.read_report import ReadReport
from dht4rec.data.table import Table
from dht4rec.model.errors import InputError
from dht4rec.model.events.times import parse_timestamp

_FORM = re.compile(r"\s*([^<>=!]+?)\s*(<=|>=|==|!=|<>|=|<|>)\s*(?![<>=])(.*?)\s*", re.DOTALL)
_ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {"<": lt, "<=": le, ">": gt, ">=": ge}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class Condition:
    def __init__(self, text: str, role: str, user_column: str | None) -> None:
        self.text, self.role, self.undoes = text, role, role == "undo"
        self.flag, example = ("--undo-where", "Quantity<0") if self.undoes else ("--where", "Quantity>0")
        form = _FORM.fullmatch(text)
        column, self.sign, written = form.groups() if form else ("", "", "")
        self.column, self.value = _unquoted(column), _unquoted(written)
        is_quoted, orders = self.value != written, self.sign in _ORDERINGS
        if form is None or (not is_quoted and re.search(r"(?i)(\s(and|or)\s|[&|]).*[<>=]", written)):
            raise InputError(
                f"{self.flag} {text!r} is not one comparison. Write a column, one of = != < <= > >=, and a value, "
                f"in quotes for the shell: {self.flag} '{example}'. Repeat --where for more."
            )
        is_number = _NUMBER.fullmatch(self.value) and (orders or not is_quoted)
        self.number = float(self.value) if is_number else None
        try:
            self.moment_ms = parse_timestamp(self.value) if orders and self.number is None else None
        except InputError:
            raise InputError(
                f"{self.flag} {text!r}: {self.sign} needs a number, or a date like 2026-01-05."
            ) from None
        # A column that is given by its position may be the user's.
        is_chosen_user = name_key(self.column) == name_key(user_column or "")
        of_users = is_chosen_user or self.column.isdigit() or fits("user", self.column)
        is_private = of_users and not orders and self.value and not re.match(PLACEHOLDER, self.value)
        self.shown = f"{self.column}{self.sign}..." if is_private else text
        """The text, less a user's id: reports and manifests outlive an erasure."""

    def position(self, table: Table, report: ReadReport) -> int | None:
        if table.is_dump and find_column(table, self.column) is None:
            report.note(f"{self.flag} {self.shown!r} does not apply to a dump, which has no such column.")
            return None
        return require_column(table, self.column, self.flag)

    def passes(self, rows: TextRows, time_format: str | None) -> pl.Series:
        """Return which rows pass, once those that cannot be judged are refused."""
        roles = [table.roles for table in rows.tables.values()]
        same = [r for r in ("user", "item", "time") if all(c.get(r) == c.get(self.role) for c in roles)]
        is_id = bool(same) and same != ["time"]
        cells = rows[same[0] if is_id else self.role].str.strip_chars().fill_null("")
        if self.sign not in _ORDERINGS:
            return self._equals(cells, is_id) == (self.sign in ("=", "=="))
        compare = _ORDERINGS[self.sign]
        cells = cells.set(cells.str.contains(NO_NUMBER), None)
        if cells.has_nulls():
            rows.report.note(f"Some rows have no {self.column}, which fails {self.flag} {self.text!r}.")
        if self.moment_ms is None:
            passes, otherwise = (compare(numbers, self.number) for numbers in parse_numbers(cells))
        else:
            times = rows["stamp"] if same == ["time"] else parse_times(cells, time_format, rows.report)
            passes = otherwise = compare(times, self.moment_ms)
        rows.put("passes", passes.fill_null(False))
        kind = "number" if self.moment_ms is None else "date"
        fault = f"VALUE is not clearly a {kind}, as {self.flag} {self.text!r} needs"
        is_unclear = cells.is_not_null() & (passes != otherwise).fill_null(True)
        rows.refuse(f"unreadable {kind}", is_unclear, self.role, fault)
        return rows["passes"]

    def _equals(self, cells: pl.Series, is_id: bool) -> pl.Series:
        if self.value.lower() in ("true", "false"):
            return cells.str.to_lowercase() == self.value.lower()
        same = cells == self.value
        # A rating of 5.0 is 5, but the id 007 is not 7.
        if self.number is None or is_id:
            return same
        return same | (parse_numbers(cells)[0] == self.number).fill_null(False)


def conditions_of(options: ReadOptions, user_column: str | None = None) -> list[Condition]:
    texts = {f"where{number}": text for number, text in enumerate(options.where)}
    if options.undo_where is not None:
        texts["undo"] = options.undo_where
    return [Condition(text, role, user_column) for role, text in texts.items() if text != "none"]


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) >= 2 and text[0] == text[-1] and text[0] in "'\"`" else text
