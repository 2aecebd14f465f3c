"""Lets concurrent requests share one piece of work, with no wait for company."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from time import perf_counter
from typing import Generic, TypeVar

from dht4rec.service.refusals import Overloaded

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class Batcher(Generic[Question, Answer]):
    """A batch is whatever queued up while the previous one ran.

    `work` gets the questions and how long the first of them waited, and returns an answer or an exception for
    each. The queue needs no bound of its own: the gateway bounds the requests that can be in it. Under load,
    the event loop gets `turns_between` turns between two batches.
    """

    def __init__(
        self,
        work: Callable[[list[Question], float], Awaitable[Sequence[Answer | Exception]]],
        *,
        max_size: int,
        max_wait_seconds: float,
        turns_between: int = 1,
    ) -> None:
        self._work = work
        self._max_size = max_size
        self._max_wait_seconds = max_wait_seconds
        self._turns_between = turns_between
        self._queue: deque[tuple[float, Question, asyncio.Future[Answer]]] = deque()
        self._arrival: asyncio.Future[None] | None = None

    def __len__(self) -> int:
        return len(self._queue)

    def submit(self, question: Question) -> "asyncio.Future[Answer]":
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._queue.append((perf_counter(), question, future))
        if self._arrival is not None and not self._arrival.done():
            self._arrival.set_result(None)
        return future

    def longest_wait_seconds(self) -> float:
        return perf_counter() - self._queue[0][0] if self._queue else 0.0

    async def run(self) -> None:
        while True:
            while self._queue:
                had_company = len(self._queue) > 1
                await self._run_batch()
                if self._queue or had_company:
                    await self._give_way()
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival

    async def _give_way(self) -> None:
        """Let the answers be sent, which work that never waits would hold up, and questions on their way arrive."""
        for _ in range(self._turns_between):
            await asyncio.sleep(0)
            if len(self._queue) >= self._max_size:
                return

    async def _run_batch(self) -> None:
        now = perf_counter()
        questions: list[Question] = []
        futures: list[asyncio.Future[Answer]] = []
        longest_wait = 0.0
        while self._queue and len(questions) < self._max_size:
            since, question, future = self._queue.popleft()
            if future.cancelled():
                continue
            if now - since > self._max_wait_seconds:
                future.set_exception(Overloaded("waited_too_long"))
                continue
            if not questions:
                longest_wait = now - since
            questions.append(question)
            futures.append(future)
        if not questions:
            return
        try:
            answers = await self._work(questions, longest_wait)
        except Exception as error:
            answers = [error] * len(questions)
        for future, answer in zip(futures, answers, strict=True):
            if future.cancelled():
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)
