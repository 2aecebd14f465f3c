"""A timeout that does not blame the other side for the time in which our own process could not listen."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from time import monotonic

_TICKS = 10


class Countdown:
    """Calls back when its time is up, which it counts in ticks, of which a late one counts as a single tick.

    When the event loop is held up past a plain timeout, the timer wins over a reply that came long before.
    That would mark a healthy store as down, just when the service is busiest.

    It can be started again. Quick uses then share one timer, which is most of their cost.
    """

    def __init__(self, on_end: Callable[[], None]) -> None:
        self._on_end = on_end
        self._is_running = False
        self._timer: asyncio.TimerHandle | None = None
        self._tick = 0.0

    def start(self, seconds: float) -> None:
        if self._timer and seconds / _TICKS < self._tick:
            self._timer.cancel()
            self._timer = None
        self._left, self._tick, self._since, self._is_running = seconds, seconds / _TICKS, monotonic(), True
        if not self._timer:
            self._wait()

    def stop(self) -> None:
        self._is_running = False

    def end_now(self) -> None:
        if self._is_running:
            self.stop()
            self._on_end()

    def _wait(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(min(self._tick, self._left), self._count)

    def _count(self) -> None:
        self._timer = None
        elapsed = monotonic() - self._since
        self._since += elapsed
        self._left -= elapsed if elapsed < 2 * self._tick else self._tick
        if self._is_running and self._left > 0.001:
            self._wait()
        else:
            self.end_now()


@asynccontextmanager
async def deadline(seconds: float) -> AsyncIterator[Countdown]:
    """Like `asyncio.timeout`, by such a count."""
    async with asyncio.timeout(None) as timeout:
        countdown = Countdown(lambda: timeout.reschedule(0))
        countdown.start(seconds)
        try:
            yield countdown
        finally:
            countdown.stop()
