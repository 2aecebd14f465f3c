"""One worker's resources and background tasks, which every use case is given."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager

from dht4rec.model.recommender import Recommender
from dht4rec.service.monitoring.metrics import OBSERVE_EVERY_SECONDS, Metrics
from dht4rec.service.refusals import Unavailable
from dht4rec.service.serving.attribution.attribution import Attribution
from dht4rec.service.serving.background import repeat
from dht4rec.service.serving.counting import VoteCounter
from dht4rec.service.serving.loaded_models import LoadedModels
from dht4rec.service.serving.polling import Poller
from dht4rec.service.serving.quality import LiveQuality
from dht4rec.service.serving.queues import Queues
from dht4rec.service.serving.running_experiments import Experiments
from dht4rec.service.serving.served import ServedRecord
from dht4rec.service.serving.shared_state import SharedState
from dht4rec.service.settings import Settings
from dht4rec.service.stores import DEFAULT_STORE_URL, open_store


class Service:
    """Making one does no I/O. It works inside `running`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.metrics = Metrics()
        self.store = open_store(settings.store or DEFAULT_STORE_URL, settings.store_options())
        self.shared = SharedState(self.store, self.metrics)
        self.poller = Poller(settings, self.store, self.shared, self.metrics)
        self.experiments = Experiments(self.shared)
        self.models = LoadedModels(settings, self.shared, self.experiments, self.metrics)
        self._ranking_thread = ThreadPoolExecutor(1, thread_name_prefix="ranking")
        self.queues = Queues(settings, self.store, self.metrics, self._ranking_thread)
        self.served = ServedRecord(settings, self.store, self.metrics)
        self.quality = LiveQuality(settings.quality_sample_rate, self.served, self.metrics)
        self.attribution = Attribution(self.store, self.shared, self.served, self.experiments, self.metrics)
        self.votes = VoteCounter(self.store, self.shared)
        self.draining = False

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Start, or raise if the model or the store is wrong. A store that is only down is waited for."""
        async with AsyncExitStack() as resources:
            resources.enter_context(self._ranking_thread)
            resources.push_async_callback(self.store.close)
            await self.models.start()
            await self.shared.start()
            await self.models.follow_experiments()
            jobs = (
                self.queues.histories.run(),
                self.queues.rankings.run(),
                self.served.run(),
                self.attribution.run(),
                self.votes.run(),
                self.poller.run(),
                repeat(self.metrics.catch_up, OBSERVE_EVERY_SECONDS),
                repeat(self.models.follow_experiments, self.settings.model_poll_seconds),
                repeat(self.models.check_gpu, self.settings.model_poll_seconds),
                repeat(self.models.follow, self.settings.model_poll_seconds),
            )
            tasks = [asyncio.create_task(job) for job in jobs]
            try:
                yield
                await self.served.write()
                await self.attribution.settle()
                await self.votes.write()
                await self.metrics.catch_up()
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def require_alive(self) -> None:
        if self.models.gpu_has_failed:
            raise Unavailable("The GPU has failed. Restart the service.")

    def require_ready(self) -> Recommender:
        """Return the current model. Without the catalogue, its lists could hold unavailable items."""
        if not self.shared.has_been_read:
            raise Unavailable("The catalogue has not been read yet. Check that the store is reachable.")
        return self.models.current
