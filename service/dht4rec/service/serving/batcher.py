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
    each. The queue needs no bound of its own: the gateway bounds the requests that can be in it.
    """

    def __init__(
        self,
        work: Callable[[list[Question], float], Awaitable[Sequence[Answer | Exception]]],
        *,
        max_size: int,
        max_wait_seconds: float,
    ) -> None:
        self._work = work
        self._max_size = max_size
        self._max_wait_seconds = max_wait_seconds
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
                await self._run_batch()
                if self._queue:
                    # Work that never waits would otherwise keep the answers from being sent.
                    await asyncio.sleep(0)
            self._arrival = asyncio.get_running_loop().create_future()
            await self._arrival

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
