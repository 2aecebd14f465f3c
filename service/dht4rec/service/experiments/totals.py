"""The running sums that results are read from: a sheet for each day, and one for each experiment."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from dht4rec.service.experiments.experiment import Outcome
from dht4rec.service.experiments.statistics import Sample

DAYS_KEPT = 400
_DECIMALS = 6
"""Amounts are added and taken back as floats, which leaves dust beyond this."""

Sheet = Mapping[str, float]


class Changes:
    """Amounts to add to the store's totals."""

    def __init__(self) -> None:
        self.sheets: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        self.of_scenarios: list[tuple[str, str, float]] = []
        """Each scenario, figure and amount, for the metrics: these count gains and losses apart."""

    def add_to_scenario(self, scenario: str, day: int, figure: str, amount: float) -> None:
        self.sheets[day_sheet(day)][f"{scenario}:{figure}"] += amount
        self.of_scenarios.append((scenario, figure, amount))

    def add_to_arm(self, experiment_id: str, arm: int, figure: str, amount: float) -> None:
        self.sheets[experiment_sheet(experiment_id)][f"{arm}:{figure}"] += amount

    def change_member(self, experiment_id: str, arm: int, outcome: Outcome, old: float, new: float) -> None:
        """One user's figure changed. With the sum of squares kept too, no variance needs a scan of users."""
        self.add_to_arm(experiment_id, arm, outcome, new - old)
        self.add_to_arm(experiment_id, arm, f"{outcome}_squared", (new - old) * (new + old))

    def include(self, other: "Changes") -> None:
        for name, sheet in other.sheets.items():
            for entry, amount in sheet.items():
                self.sheets[name][entry] += amount


def date_of(day: int) -> str:
    """A day is counted from 1970, in UTC."""
    return (date(1970, 1, 1) + timedelta(day)).isoformat()


def day_sheet(day: int) -> str:
    return f"day:{date_of(day)}"


def experiment_sheet(experiment_id: str) -> str:
    return f"experiment:{experiment_id}"


def scenario_figures(sheet: Sheet) -> Iterator[tuple[str, str, float]]:
    """Give each scenario, figure and amount of a day."""
    for entry, amount in sheet.items():
        scenario, _, figure = entry.rpartition(":")
        yield scenario, figure, amount


def arm_figure(sheet: Sheet, arm: int, figure: str) -> float:
    return without_dust(sheet.get(f"{arm}:{figure}", 0))


def arm_sample(sheet: Sheet, arm: int, outcome: Outcome) -> Sample:
    return Sample(*(arm_figure(sheet, arm, figure) for figure in ("users", outcome, f"{outcome}_squared")))


def without_dust(amount: float) -> float:
    return round(amount, _DECIMALS) + 0.0  # The sum turns -0.0 into 0.0.
