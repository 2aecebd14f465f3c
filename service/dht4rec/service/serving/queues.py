"""The two queues that a recommendation passes, each worked off in batches: histories, then rankings."""

import asyncio
import math
from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import chain
from time import perf_counter, thread_time

from dht4rec.model.events.history import History
from dht4rec.model.query import Query, Recommendation
from dht4rec.model.recommender import Recommender
from dht4rec.service.monitoring.metrics import Metrics
from dht4rec.service.serving.batcher import Batcher
from dht4rec.service.settings import Settings
from dht4rec.service.stores import Store

MAX_USERS_PER_READ = 128
MAX_SECONDS_ON_LOOP = 0.025
"""A batch that should be this quick stays out of the thread, which would vie with the loop for Python's lock."""
COST_DECAY = 0.9
TURNS_TO_ARRIVE = 12
"""In so many turns of the event loop, a request gets from its socket to the rankings. Larger batches cost less."""

Page = Sequence[Query]
"""Queries whose lists share no item. Most pages have one."""


class Queues:
    def __init__(self, settings: Settings, store: Store, metrics: Metrics, thread: Executor) -> None:
        self._store = store
        self._metrics = metrics
        self._thread = thread
        self._max_wait_seconds = settings.max_wait_seconds
        self._seconds_per_query = MAX_SECONDS_ON_LOOP
        self.are_skipped = False
        """True while a request has the worker to itself. It has no batch to join, and a queue would only delay it."""
        # The store has a timeout of its own, whose outcome is a degraded answer and not a refusal.
        self.histories: Batcher[str, History | None] = Batcher(
            self._read, max_size=MAX_USERS_PER_READ, max_wait_seconds=math.inf
        )
        self.rankings: Batcher[tuple[Recommender, Page], list[Recommendation]] = Batcher(
            self._rank,
            max_size=settings.max_batch_size,
            max_wait_seconds=settings.max_wait_seconds,
            turns_between=TURNS_TO_ARRIVE,
        )

    async def read_history(self, user_id: str) -> History | None:
        if self.are_skipped:
            return (await self._read([user_id], 0))[0]
        return await self.histories.submit(user_id)

    async def rank(self, recommender: Recommender, page: Page) -> list[Recommendation]:
        if not (self.are_skipped and self._is_quick(size := _size_of([page]))):
            return await self.rankings.submit((recommender, page))
        (answer,) = self._rank_timed(recommender, [page], size)
        if isinstance(answer, Exception):
            raise answer
        # By then the reply is on its way.
        asyncio.get_running_loop().call_soon(self._count, answer, 0)
        return answer

    def is_behind(self) -> bool:
        """Say whether a new request risks expiring in the queue, so that it is better refused unread."""
        return self.rankings.longest_wait_seconds() > self._max_wait_seconds / 2

    async def _read(self, user_ids: list[str], _waited: float) -> list[History | None]:
        began = perf_counter()
        histories = await self._store.read_histories(user_ids)
        self._metrics.stage_duration("store").observe(perf_counter() - began)
        return histories

    async def _rank(
        self, batch: list[tuple[Recommender, Page]], waited: float
    ) -> list[list[Recommendation] | Exception]:
        pages_by_model: dict[Recommender, list[Page]] = {}
        for recommender, page in batch:
            pages_by_model.setdefault(recommender, []).append(page)
        answers = {}
        for recommender, pages in pages_by_model.items():
            answers[recommender] = iter(await self._rank_with(recommender, pages, waited))
        return [next(answers[model]) for model, _ in batch]

    async def _rank_with(
        self, recommender: Recommender, pages: list[Page], waited: float
    ) -> list[list[Recommendation] | Exception]:
        if self._is_quick(size := _size_of(pages)):
            answers = self._rank_timed(recommender, pages, size)
        else:
            loop = asyncio.get_running_loop()
            answers = await loop.run_in_executor(self._thread, self._rank_timed, recommender, pages, size)
        self._count([row for answer in answers if isinstance(answer, list) for row in answer], waited)
        return answers

    def _is_quick(self, size: float) -> bool:
        return size * self._seconds_per_query < MAX_SECONDS_ON_LOOP

    def _rank_timed(
        self, recommender: Recommender, pages: list[Page], size: float
    ) -> list[list[Recommendation] | Exception]:
        # Processor time: by the clock, a busy machine would send every batch the dearer way.
        began = thread_time()
        answers = _rank_each_if_need_be(recommender, pages)
        # The estimate rises at once and falls slowly, because a slow batch on the loop holds up everything.
        cost = (thread_time() - began) / size
        self._seconds_per_query = max(cost, self._seconds_per_query * COST_DECAY)
        return answers

    def _count(self, recommendations: list[Recommendation], waited: float) -> None:
        if not recommendations:
            return
        metrics = self._metrics
        metrics.batch_size.observe(len(recommendations))
        metrics.stage_duration("queue").observe(waited)
        for stage, seconds in recommendations[0].stage_seconds.items():
            metrics.stage_duration(stage).observe(seconds)
        rows = hits = 0
        for recommendation in recommendations:
            rows += recommendation.ran_network
            hits += recommendation.was_cached
        if rows:
            metrics.model_rows.inc(rows)
        if hits:
            metrics.cache_hits.inc(hits)


def _size_of(pages: list[Page]) -> float:
    # A batch itself costs as much as a query. Otherwise a lone one would make the next batch look slow.
    return 1 + sum(map(_size_in_plain_queries, chain.from_iterable(pages)))


def _size_in_plain_queries(query: Query) -> float:
    listed = len(query.candidates or ()) + len(query.exclude_items) + len(query.earlier_items)
    rules = len(query.boosts) + len(query.max_per or ()) + bool(query.explore)
    return (3 if query.include_tree else 1 + query.explain) + listed / 1000 + rules * (1 + query.k / 50) / 2


def _rank_each_if_need_be(
    recommender: Recommender, pages: list[Page]
) -> list[list[Recommendation] | Exception]:
    """Rank as one batch. Should that fail, rank one by one, so that a query fails nobody but itself."""
    try:
        return list(recommender.recommend_pages(pages))
    except Exception as error:
        if len(pages) == 1:
            return [error]
    return [answer for page in pages for answer in _rank_each_if_need_be(recommender, [page])]
