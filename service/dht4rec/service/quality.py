"""Live quality: for a sample of users, was their next event in the last list that they were served?"""

import asyncio
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress

from dht4rec.model.query import ScoredItem
from dht4rec.model.values import Event
from dht4rec.service.metrics import Metrics
from dht4rec.service.stores import ServedList, Store, StoreUnavailableError

MAX_UNWRITTEN_LISTS = 1000
PAUSE_BETWEEN_WRITES_SECONDS = 0.05


class LiveQuality:
    """Served lists go through the store, because the next event may reach another replica.

    This is a measurement, so it never delays a recommendation or fails a request: it drops samples instead.
    """

    def __init__(self, sample_rate: float, store: Store, metrics: Metrics) -> None:
        self._threshold = sample_rate * 2**32
        self._store = store
        self._metrics = metrics
        self._unwritten: dict[str, ServedList] = {}
        self._arrival = asyncio.Event()

    def served(self, user_id: str, model_version: str, items: Sequence[ScoredItem]) -> None:
        if items and self._is_sampled(user_id) and len(self._unwritten) < MAX_UNWRITTEN_LISTS:
            self._unwritten[user_id] = ServedList(model_version, [item.item_id for item in items])
            self._arrival.set()

    def forget(self, user_id: str) -> None:
        self._unwritten.pop(user_id, None)

    async def score(self, events: Mapping[str, Sequence[Event]]) -> None:
        """Compare each sampled user's first event with their last list."""
        sampled = list(filter(self._is_sampled, events))
        if not sampled:
            return
        newer = [self._unwritten.pop(user_id, None) for user_id in sampled]
        try:
            stored = await self._store.take_served(sampled)
        except StoreUnavailableError:
            return
        for user_id, unwritten, written in zip(sampled, newer, stored, strict=True):
            if served := unwritten or written:
                hit = events[user_id][0].item_id in served.item_ids
                self._metrics.quality_checks.labels(served.model_version).inc()
                self._metrics.quality_hits.labels(served.model_version).inc(hit)

    async def run(self) -> None:
        while True:
            await self._arrival.wait()
            self._arrival.clear()
            lists, self._unwritten = self._unwritten, {}
            with suppress(StoreUnavailableError):
                await self._store.remember_served(lists)
            await asyncio.sleep(PAUSE_BETWEEN_WRITES_SECONDS)

    def _is_sampled(self, user_id: str) -> bool:
        # A hash of the id, so that every replica picks the same users.
        return zlib.crc32(user_id.encode()) < self._threshold
