"""One Redis server: a bounded pool of connections, and the knowledge that it is down.

redis-py's client and pool are not used. With retries off they too never resend a write, but they take about a
third more CPU to read a history, and would still need the breaker and the connections kept for reads.
"""

import asyncio
import logging
from collections.abc import Sequence
from typing import Any

from redis.exceptions import RedisError, ResponseError

from dht4rec.service.stores.base import StoreOptions, StoreUnavailableError
from dht4rec.service.stores.redis.connecting import Connector
from dht4rec.service.stores.redis.deadline import Countdown, deadline
from dht4rec.service.stores.redis.errors import code_of, translate
from dht4rec.service.stores.redis.link import Command, Link
from dht4rec.service.stores.redis.url import Address

logger = logging.getLogger(__name__)

_FAULTS = (RedisError, OSError)
_PROBE_INTERVAL_SECONDS = 0.1
_SHORTEST_PROBE_SECONDS = 1.0
"""A probe keeps no request waiting, so it can afford to be patient."""
_WRITE_QUEUE_TIMEOUTS = 10
"""A write is worth waiting for, whereas a read has a fallback."""


class Server:
    def __init__(self, address: Address, connector: Connector, options: StoreOptions) -> None:
        host, port = address
        self.name = f"{host}:{port}"
        self._connector = connector
        self._connect_seconds = max(options.connect_timeout_seconds, options.timeout_seconds)
        self._connecting: set[Countdown] = set()
        self._timeout_seconds = options.timeout_seconds
        self._writers = asyncio.Semaphore(options.pool_size // 2)
        self._readers = asyncio.Semaphore(options.pool_size - options.pool_size // 2)
        self._idle: list[Link] = []
        self._outage: StoreUnavailableError | None = None
        self._recovery: asyncio.Task[None] | None = None
        self._has_answered = False
        self._closed = False

    async def exchange(self, commands: Sequence[Command], *, write: bool = False) -> list[Any]:
        """Send commands in one round trip, and never twice.

        An error takes the place of a reply: the command's own ResponseError, or a StoreUnavailableError.
        """
        slots = self._writers if write else self._readers
        try:
            if slots.locked():
                self._refuse_if_down()
                await self._queue_for(slots, self._timeout_seconds * (_WRITE_QUEUE_TIMEOUTS if write else 1))
            else:
                await slots.acquire()
            try:
                self._refuse_if_down()
                return await self._round_trip(commands, self._timeout_seconds)
            finally:
                slots.release()
        except StoreUnavailableError as error:
            return [error.with_traceback(None)] * len(commands)
        except _FAULTS as error:
            outage = translate(error, self.name)
            self._mark_down(outage)
            return [outage] * len(commands)

    def settle(self, reply: Any) -> Any:
        """Turn a command's own error, once nobody needs its kind, into a StoreUnavailableError."""
        return translate(reply, self.name) if isinstance(reply, ResponseError) else reply

    async def close(self) -> None:
        self._closed = True
        if self._recovery is not None:
            self._recovery.cancel()
            await asyncio.wait([self._recovery])
        await self._drop_idle()

    def _refuse_if_down(self) -> None:
        if self._outage is not None:
            # A new error each time: one that is raised again and again grows its traceback without end.
            raise type(self._outage)(*self._outage.args)

    async def _queue_for(self, slots: asyncio.Semaphore, seconds: float) -> None:
        try:
            async with deadline(seconds + (self._connect_seconds if self._connecting else 0)):
                await slots.acquire()
        except TimeoutError:
            raise StoreUnavailableError(f"Every connection to Redis at {self.name} is busy. Retry.") from None

    async def _round_trip(self, commands: Sequence[Command], seconds: float) -> list[Any]:
        link = await self._take_idle() or await self._connect()
        is_reusable = False
        try:
            replies = await link.ask(commands, seconds)
            is_replica = False
            for reply in replies:
                if isinstance(reply, ResponseError):
                    is_replica |= code_of(reply) == "READONLY"
                elif isinstance(reply, RedisError):
                    raise reply
            is_reusable = not (is_replica or self._closed)
        finally:
            # A connection with a reply still to come would hand it to the next caller. And hosted
            # Redis fails over by pointing its name at another server, which only a new connection finds.
            if is_reusable:
                self._idle.append(link)
                self._has_answered = True
            else:
                await link.close()
        return replies

    async def _connect(self) -> Link:
        async with deadline(self._connect_seconds) as countdown:
            self._connecting.add(countdown)
            try:
                return Link(await self._connector.connect())
            finally:
                self._connecting.remove(countdown)

    async def _take_idle(self) -> Link | None:
        """Skip connections that the server has closed meanwhile, as it does to idle ones."""
        while self._idle:
            if not (link := self._idle.pop()).is_closed():
                return link
            await link.close()
        return None

    async def _drop_idle(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    def _mark_down(self, outage: StoreUnavailableError) -> None:
        if self._outage is None and not self._closed:
            # A server that never answered is reported by whoever tried to start on it.
            logger.log(logging.WARNING if self._has_answered else logging.INFO, "%s", outage)
            self._outage = type(outage)(*outage.args)
            # Another call has found out in a single round trip what these would wait far longer to learn.
            for countdown in self._connecting:
                countdown.end_now()
            self._recovery = asyncio.create_task(self._recover())

    async def _recover(self) -> None:
        await self._drop_idle()
        while True:
            try:
                # Not PING, which Redis refuses when its disk is full, although it still serves reads.
                await self._round_trip([("DBSIZE",)], max(self._timeout_seconds, _SHORTEST_PROBE_SECONDS))
            except _FAULTS as error:
                self._outage = translate(error, self.name)
                await asyncio.sleep(_PROBE_INTERVAL_SECONDS)
            else:
                logger.info("Redis at %s answers again.", self.name)
                self._outage = None
                return
