"""A user's ledger: the experiments that they are in, and the conversions that a return could take back."""

import json
import secrets
from collections.abc import Container
from dataclasses import dataclass, field

from dht4rec.model.events.times import DAY_MS
from dht4rec.service.experiments.experiment import Outcome
from dht4rec.service.experiments.matching import Action
from dht4rec.service.experiments.totals import Changes, without_dust
from dht4rec.service.stores import ServedList

LIFETIME_MS = 90 * DAY_MS
MAX_SALES = 500
MAX_RETURNS = 20
_NEWS_SPREADS_MS = 60_000
"""An experiment that a user joined so lately may be unknown to this replica and still be running."""


@dataclass
class Membership:
    id: str
    experiment_id: str
    arm: int
    joined_ms: int
    clicks: float = 0
    conversions: float = 0
    revenue: float = 0

    def add(self, outcome: Outcome, amount: float, changes: Changes) -> None:
        old = getattr(self, outcome)
        setattr(self, outcome, old + amount)
        changes.change_member(self.experiment_id, self.arm, outcome, old, old + amount)


@dataclass
class Line:
    """A sale or a return."""

    item_id: str
    order: list[int]
    """The time, then what breaks ties."""
    value: float | None
    """What is left of it."""
    scenario: str = ""
    membership_ids: list[str] = field(default_factory=list)


@dataclass
class Ledger:
    memberships: list[Membership] = field(default_factory=list)
    """After a merge, one experiment may have several. Only the first gains anything."""
    sales: list[Line] = field(default_factory=list)
    returns: list[Line] = field(default_factory=list)
    """These are kept because a sale can be credited after its return, by another replica."""
    merged_into: str | None = None

    def encode(self) -> bytes:
        tables = [
            [[*vars(row).values()] for row in rows] for rows in (self.memberships, self.sales, self.returns)
        ]
        return (
            json.dumps([*tables, self.merged_into], separators=(",", ":")).encode()
            if self != Ledger()
            else b""
        )

    @classmethod
    def decode(cls, encoded: bytes) -> "Ledger":
        if not encoded:
            return cls()
        memberships, sales, returns, merged_into = json.loads(encoded)
        return cls(
            [Membership(*row) for row in memberships],
            [Line(*row) for row in sales],
            [Line(*row) for row in returns],
            merged_into,
        )

    def membership_of(self, experiment_id: str) -> Membership | None:
        return next((member for member in self.memberships if member.experiment_id == experiment_id), None)

    def join(self, experiment_id: str, arm: int, served_ms: int, changes: Changes) -> None:
        if member := self.membership_of(experiment_id):
            member.joined_ms = min(member.joined_ms, served_ms)
        else:
            self.memberships.append(Membership(secrets.token_hex(4), experiment_id, arm, served_ms))
            changes.add_to_arm(experiment_id, arm, "users", 1)

    def credit(self, action: Action, source: ServedList | None, changes: Changes) -> None:
        """Count one event, which came from the list `source`, or from none."""
        line = Line(action.item_id, [action.time_ms, action.arrived_ms, action.position], action.value)
        if action.effect == "click":
            self._click(action, source, changes)
        elif action.effect == "conversion":
            self._sell(line, action, source, changes)
        elif action.effect == "return":
            line.value = None if line.value is None else abs(line.value)
            self.returns.append(line)
            self._apply_returns(line.item_id, changes)
        else:
            for sale in self._sales_before(line):
                if not sale.value:
                    self._take_back(sale, None, changes)

    def absorb(self, other: "Ledger") -> None:
        """Take over a merged user's ledger. Doing it twice changes nothing.

        The user stays in the arm that they joined first, even if their new id is served another. Any rule that
        looked at the arms would favour one of them when their shares differ.
        """
        self.merged_into = None
        known = {member.id for member in self.memberships}
        self.memberships += [member for member in other.memberships if member.id not in known]
        for ours, theirs in ((self.sales, other.sales), (self.returns, other.returns)):
            present = [(line.item_id, line.order) for line in ours]
            ours += [line for line in theirs if (line.item_id, line.order) not in present]

    def prune(self, running_ids: Container[str], now_ms: int) -> None:
        self.memberships = [
            member
            for member in self.memberships
            if member.experiment_id in running_ids or member.joined_ms > now_ms - _NEWS_SPREADS_MS
        ]
        self.sales = [sale for sale in self.sales[-MAX_SALES:] if sale.order[0] > now_ms - LIFETIME_MS]
        self.returns = [line for line in self.returns[-MAX_RETURNS:] if line.order[1] > now_ms - DAY_MS]

    def _click(self, action: Action, source: ServedList | None, changes: Changes) -> None:
        if source is not None and source.scenario:
            changes.add_to_scenario(source.scenario, action.time_ms // DAY_MS, "clicks", 1)
            if member := self.membership_of(source.experiment_id):
                member.add("clicks", 1, changes)

    def _sell(self, sale: Line, action: Action, source: ServedList | None, changes: Changes) -> None:
        sale.scenario = source.scenario if source else ""
        sale.membership_ids = [
            member.id
            for member in self.memberships
            if member is self.membership_of(member.experiment_id)
            and (
                action.follows(member.joined_ms) or (source and source.experiment_id == member.experiment_id)
            )
        ]
        if sale.scenario or sale.membership_ids:
            self.sales.append(sale)
            self._count(sale, 1, sale.value or 0, changes)
            self._apply_returns(sale.item_id, changes)

    def _apply_returns(self, item_id: str, changes: Changes) -> None:
        """A return takes back its value: from a sale of just that value, or else from the newest one on.

        Without a value it takes back every sale before it.
        """
        for undo in [line for line in self.returns if line.item_id == item_id]:
            for sale in self._sales_before(undo):
                taken = self._take_back(sale, undo.value, changes)
                if undo.value is not None:
                    undo.value = without_dust(undo.value - taken)
                    if undo.value <= 0:
                        self.returns.remove(undo)
                        break

    def _sales_before(self, undo: Line) -> list[Line]:
        earlier = [sale for sale in self.sales if sale.item_id == undo.item_id and sale.order < undo.order]
        return sorted(earlier, key=lambda sale: (sale.value == undo.value, sale.order), reverse=True)

    def _take_back(self, sale: Line, most: float | None, changes: Changes) -> float:
        """Return the money taken. The conversion itself goes only with the last of its money."""
        value = sale.value or 0
        if most is not None and without_dust(value - most) > 0:
            sale.value = value - most
            self._count(sale, 0, -most, changes)
            return most
        self.sales.remove(sale)
        self._count(sale, -1, -value, changes)
        return value

    def _count(self, sale: Line, conversions: int, revenue: float, changes: Changes) -> None:
        if sale.scenario:
            changes.add_to_scenario(sale.scenario, sale.order[0] // DAY_MS, "conversions", conversions)
            changes.add_to_scenario(sale.scenario, sale.order[0] // DAY_MS, "revenue", revenue)
        for member in self.memberships:
            if member.id in sale.membership_ids:
                member.add("conversions", conversions, changes)
                member.add("revenue", revenue, changes)
