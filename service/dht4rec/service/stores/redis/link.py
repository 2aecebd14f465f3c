"""One open connection to Redis."""

import asyncio
from collections.abc import Sequence
from typing import Any, cast

import hiredis
from redis import exceptions
from redis.asyncio.connection import Connection, DefaultParser

from dht4rec.service.stores.redis.deadline import Countdown

Command = tuple[str | bytes | int, ...]

_CLOSED = "The connection was closed."


class Link(asyncio.Protocol):
    """redis-py connects and logs in. Then hiredis gets the bytes directly, without the streams between the two."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._transport = cast(asyncio.StreamWriter, connection._writer).transport
        self._transport.set_protocol(self)
        self._reader = hiredis.Reader(exceptions.InvalidResponse, DefaultParser.parse_error)
        self._countdown = Countdown(lambda: self._fail(TimeoutError()))
        self._loop = asyncio.get_running_loop()
        self._answer: asyncio.Future[list[Any]] | None = None
        self._replies: list[Any] = []
        self._expected = 0
        self.is_closed = self._transport.is_closing

    def ask(self, commands: Sequence[Command], seconds: float) -> "asyncio.Future[list[Any]]":
        """An error that Redis answers takes the place of its reply. Close the link unless all replies came."""
        if self.is_closed():
            raise exceptions.ConnectionError(_CLOSED)
        self._transport.write(b"".join(map(hiredis.pack_command, commands)))  # type: ignore[arg-type]
        self._countdown.start(seconds)
        self._expected, self._answer = len(commands), self._loop.create_future()
        return self._answer

    async def close(self) -> None:
        self._countdown.stop()
        await self._connection.disconnect(nowait=True)

    def data_received(self, data: bytes) -> None:
        if self._answer is None or self._answer.done():
            self._transport.abort()
            return
        self._reader.feed(data)
        try:
            while len(self._replies) < self._expected:
                if (reply := self._reader.gets()) is False:
                    return
                self._replies.append(reply)
        except exceptions.InvalidResponse as error:
            self._fail(error)
            return
        self._countdown.stop()
        self._answer.set_result(self._replies)
        self._answer, self._replies = None, []
        if self._reader.has_data():
            self._transport.abort()

    def connection_lost(self, cause: Exception | None) -> None:
        error = exceptions.ConnectionError(_CLOSED)
        error.__cause__ = cause
        self._fail(error)

    def _fail(self, error: Exception) -> None:
        answer, self._answer = self._answer, None
        if answer is not None and not answer.done():
            answer.set_exception(error)
