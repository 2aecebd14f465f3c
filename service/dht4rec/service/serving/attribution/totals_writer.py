"""A worker's additions to the totals, on their way to the store and the metrics."""

import secrets
from contextlib import suppress

from dht4rec.model.events.times import DAY_MS
from dht4rec.service.experiments.totals import DAYS_KEPT, Changes, day_sheet
from dht4rec.service.monitoring.metrics import Metrics
from dht4rec.service.stores import Store, StoreUnavailableError
from dht4rec.service.stores.base import now_ms

MAX_SCENARIO_LABELS = 100
OTHER_SCENARIOS = "(other)"


class TotalsWriter:
    """While the store is down the amounts wait here. They are sums, so they do not grow with the traffic."""

    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._name, self._number = secrets.token_hex(8), 1
        self._unsent = Changes()
        self._unconfirmed = Changes()
        self._labels: set[str] = set()
        self._tidied_day = 0

    @property
    def is_idle(self) -> bool:
        return not (self._unsent.sheets or self._unconfirmed.sheets)

    def add(self, changes: Changes) -> None:
        self._unsent.include(changes)
        for scenario, figure, amount in changes.of_scenarios:
            if len(self._labels) < MAX_SCENARIO_LABELS:
                self._labels.add(scenario)
            counters = self._metrics.scenario_losses if amount < 0 else self._metrics.scenario_gains
            counters[figure].labels(scenario if scenario in self._labels else OTHER_SCENARIOS).inc(
                abs(amount)
            )

    async def write(self) -> None:
        with suppress(StoreUnavailableError):
            while not self.is_idle:
                # A failed addition is sent again unchanged, so that the store can tell if it has it already.
                if not self._unconfirmed.sheets:
                    self._unconfirmed, self._unsent = self._unsent, Changes()
                await self._store.add_totals(self._unconfirmed.sheets, self._name, self._number)
                self._unconfirmed, self._number = Changes(), self._number + 1
                await self._drop_old_days()

    async def _drop_old_days(self) -> None:
        if (today := now_ms() // DAY_MS) != self._tidied_day:
            old_days = range(today - 2 * DAYS_KEPT, today - DAYS_KEPT)
            await self._store.delete_totals([day_sheet(day) for day in old_days])
            self._tidied_day = today
