"""The one record of the lists that users were lately served, for attribution, `rotate` and live quality."""

import asyncio
import math
import secrets
from collections.abc import Sequence
from itertools import count, islice

from dht4rec.service.monitoring.metrics import Metrics
from dht4rec.service.serving.background import repeat
from dht4rec.service.serving.batcher import Batcher
from dht4rec.service.settings import Settings
from dht4rec.service.stores import ServedList, Store, StoreUnavailableError
from dht4rec.service.stores.base import now_ms

MAX_ITEMS_PER_LIST = 100
MAX_UNWRITTEN_LISTS = 20_000
USERS_PER_STEP = 200
"""A step holds the store for a few milliseconds, which is as long as a read waits behind it."""
PAUSE_BETWEEN_WRITES_SECONDS = 0.05


class ServedRecord:
    """Lists go through the store, because the user's next request or event may reach another replica.

    Recording never delays or fails a request. Lists are written in batches, and dropped if the store is down.
    """

    def __init__(self, settings: Settings, store: Store, metrics: Metrics) -> None:
        self.window_ms = round(settings.attribution_window_seconds * 1000)
        self._store = store
        self._metrics = metrics
        self._id_prefix, self._id_numbers = secrets.token_hex(6), count()
        self._unwritten: dict[str, list[ServedList]] = {}
        self._unwritten_count = 0
        self._being_written: dict[str, list[ServedList]] = {}
        self._writing = asyncio.Lock()
        self._arrival = asyncio.Event()
        self._reads = Batcher(self._read_batch, max_size=USERS_PER_STEP, max_wait_seconds=math.inf)

    def new_id(self) -> str:
        return f"{self._id_prefix}{next(self._id_numbers):04x}"

    def add(self, user_id: str, served: ServedList) -> None:
        if self._unwritten_count >= MAX_UNWRITTEN_LISTS:
            self._metrics.unrecorded.labels("list").inc()
            return
        self._unwritten.setdefault(user_id, []).append(served)
        self._unwritten_count += 1
        self._arrival.set()

    async def recent(self, user_id: str) -> list[ServedList]:
        """Return the user's lists within the window, oldest first. With the store down there are none."""
        since_ms = now_ms() - self.window_ms
        return [served for served in await self._reads.submit(user_id) or () if served.served_ms >= since_ms]

    async def read(self, user_ids: Sequence[str]) -> list[list[ServedList] | None]:
        """Return all lists of each user, oldest first, or None if the store could not be read."""
        # Ours are noted first: one that is written during the read would otherwise be in neither place.
        ours = [[*self._being_written.get(user, ()), *self._unwritten.get(user, ())] for user in user_ids]
        stored = await self._store.read_served(user_ids)
        return [
            None if some is None else _united(some, more) for some, more in zip(stored, ours, strict=True)
        ]

    async def forget(self, user_id: str) -> None:
        """See to it that this worker writes no list of the user after their erasure."""
        self._unwritten.pop(user_id, None)
        if self._being_written.pop(user_id, None):
            async with self._writing:
                pass

    async def write(self) -> None:
        async with self._writing:
            self._being_written, self._unwritten, self._unwritten_count = self._unwritten, {}, 0
            while step := dict(islice(self._being_written.items(), USERS_PER_STEP)):
                try:
                    await self._store.add_served(step, self.window_ms)
                except StoreUnavailableError:
                    self._metrics.unrecorded.labels("list").inc(sum(map(len, step.values())))
                for user_id in step:
                    self._being_written.pop(user_id, None)

    async def run(self) -> None:
        writing = repeat(self.write, PAUSE_BETWEEN_WRITES_SECONDS, when=self._arrival)
        await asyncio.gather(self._reads.run(), writing)

    async def _read_batch(self, user_ids: list[str], _waited: float) -> list[list[ServedList] | None]:
        return await self.read(user_ids)


def _united(stored: list[ServedList], ours: list[ServedList]) -> list[ServedList]:
    by_id = {served.recommendation_id: served for served in (*stored, *ours)}
    return sorted(by_id.values(), key=lambda served: served.served_ms)
