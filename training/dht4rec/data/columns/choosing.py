"""Which column is which. A flag decides, or else the best name among the columns whose values fit.

A tie stops the read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dht4rec.data.columns.names import name_key, role_rank, usual_names
from dht4rec.data.columns.profile import Profile
from dht4rec.data.read_report import ReadReport, counted, listing, shown
from dht4rec.data.table import Table
from dht4rec.model.errors import InputError

ATTRIBUTE = "attribute:"
"""An attribute's role is this and its name."""

STOCK_ROLES = ("available", "status", "published", "hidden")
"""An item is available unless one of these says otherwise."""

FLAGS = {
    "user": "--user-column",
    "item": "--item-column",
    "time": "--time-column",
    "order": "--order-column",
    "type": "--type-column",
    "value": "--value-column",
    "title": "--title-column",
    "categories": "--category-column",
}
PAIRS = {"time": ("+", "clock"), "value": ("*", "factor")}
"""The roles whose flag may name two columns: the sign between them, and the second one's role."""


def find_column(table: Table, asked: str) -> int | None:
    """Find a column by its name, then by its name loosely, then by its position from 1."""
    for same in (str.__eq__, lambda name, asked: name_key(name) == name_key(asked) != ""):
        found = [at for at, name in enumerate(table.columns) if same(name, asked)]
        if len(found) > 1:
            places = " and ".join(str(at + 1) for at in found)
            raise InputError(
                f"{table.name} has columns {places} named {shown(asked)}. Give a position instead."
            )
        if found:
            return found[0]
    return next((at for at in range(len(table.columns)) if asked.lstrip("0") == str(at + 1)), None)


def require_column(table: Table, asked: str, flag: str) -> int:
    position = find_column(table, asked)
    if position is None:
        raise InputError(f"{table.name} has no column {shown(asked)}, which {flag} names. {offer(table)}")
    return position


def offer(table: Table) -> str:
    if table.has_header or table.layout:
        return f"Its columns are: {listing([shown(name) for name in table.columns])}."
    cells = table.sample.row(0)[: len(table.columns)] if table.sample.height else ()
    return f"Its first row is: {listing([f'{at + 1} = {shown(cell)}' for at, cell in enumerate(cells)])}."


@dataclass
class ColumnChooser:
    table: Table
    report: ReadReport
    roles: dict[str, int] = field(default_factory=dict)

    @cached_property
    def profile(self) -> Profile:
        return Profile(self.table)

    @property
    def free(self) -> list[int]:
        return [at for at in range(len(self.table.columns)) if at not in self.roles.values()]

    def take(self, role: str, asked: str | None) -> None:
        if asked is None or self.declines(asked):
            return
        sign, second = PAIRS.get(role, ("", ""))
        if sign and sign in asked and asked not in self.table.columns:
            asked, more = map(str.strip, asked.split(sign, 1))
            self.roles[second] = require_column(self.table, more, FLAGS[role])
        position = require_column(self.table, asked, FLAGS[role])
        other = next((other for other, at in self.roles.items() if at == position), None)
        if other in ("user", "item") and role in ("user", "item", "time"):
            raise InputError(f"{FLAGS[role]} and {FLAGS[other]} name the same column. Give each its own.")
        self.roles[role] = position

    def declines(self, asked: str) -> bool:
        return asked.lower() == "none" and asked not in self.table.columns

    def rank(self, role: str, position: int) -> float | None:
        return role_rank(role, usual_names(tuple(self.table.columns))[position])

    def fitting(self, role: str, among: list[int] | None = None) -> list[int]:
        """Return the columns whose names fit a role, the best first."""
        ranks = {at: self.rank(role, at) for at in (self.free if among is None else among)}
        return [at for _, at in sorted((rank, at) for at, rank in ranks.items() if rank is not None)]

    def best(self, role: str, among: list[int] | None = None) -> list[int]:
        """Return the best named columns, less any that is at most half as full as a rival. Two are a tie."""
        fitting = self.fitting(role, among)
        if len(fitting) > 1:
            filled = {at: self.profile.filled(at, self.roles.get("item")) for at in fitting}
            fullest = max(fitting, key=filled.__getitem__)
            # Between ids of equal names, which one the application will send is not ours to say.
            rivals = [
                at
                for at in fitting
                if role in ("user", "item") and self.rank(role, at) == self.rank(role, fullest)
            ]
            is_last_resort = role == "title" and "desc" in name_key(self.table.columns[fullest])
            for at in fitting[: fitting.index(fullest)] + rivals:
                is_spared = filled[at] and (at in rivals or is_last_resort)
                if at in fitting and filled[at] <= filled[fullest] / 2 > 0 and not is_spared:
                    self.pass_over(at, role, "is mostly empty")
                    fitting.remove(at)
        return [at for at in fitting if self.rank(role, at) == self.rank(role, fitting[0])]

    def pass_over(self, position: int, role: str, why: str) -> None:
        name = shown(self.table.columns[position])
        remedy = f"{FLAGS[role]} can name it." if role in FLAGS else ""
        self.report.note(f"{name} {why}, so it was not taken as the {role}. {remedy}".rstrip())

    def settle(self, role: str, candidates: list[int]) -> None:
        if len(candidates) > 1:
            raise InputError(
                f"{self.table.name} has more than one possible {role} column: "
                f"{', '.join(self._sketch(at) for at in candidates)}. Choose with {FLAGS[role]}."
            )
        if candidates:
            self.roles[role] = candidates[0]

    def _sketch(self, position: int) -> str:
        values = self.table.sampled(position)
        example = f", like {shown(max(values, key=values.count))}" if values else ""
        return (
            f"{shown(self.table.columns[position])} (column {position + 1}: "
            f"{counted(len(set(values)), 'distinct value')} in the first "
            f"{counted(self.table.sample.height, 'row')}{example})"
        )

    def describe(self, role: str, asked: str | None, among: list[int] | None = None) -> None:
        """Choose a title or category column. A wrong one spoils no event, so the first of a tie is taken."""
        if asked is None:
            self.settle(role, self.best(role, among)[:1])
        else:
            self.take(role, asked)

    def take_attributes(self, names: Sequence[str], *, required: bool) -> None:
        for name in names:
            if not self.declines(name) and (required or find_column(self.table, name) is not None):
                position = require_column(self.table, name, "--attributes")
                self.roles[ATTRIBUTE + self.table.columns[position]] = position


def role_names(table: Table) -> dict[str, str | None]:
    names: dict[str, str | None] = {
        role: table.columns[table.roles[role]] for role in (*FLAGS, *STOCK_ROLES) if role in table.roles
    }
    for first, (sign, second) in PAIRS.items():
        if second in table.roles:
            names[first] = f"{names[first]}{sign}{table.columns[table.roles[second]]}"
    return names


def unused_columns(table: Table) -> list[str]:
    used = [at for role, at in table.roles.items() if role != "quantity"]
    unused = [] if table.is_dump else [at for at in range(len(table.columns)) if at not in used]
    return [table.columns[at] for at in unused if table.sampled(at)]
