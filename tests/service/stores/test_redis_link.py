"""A connection against servers that misbehave as no real Redis can be made to."""

import asyncio
from contextlib import asynccontextmanager

import pytest
from redis import exceptions

from dht4rec.service.stores.redis.connecting import Connector
from dht4rec.service.stores.redis.link import Link

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def link_to_a_server_that_says(*pieces, hangs_up=False):
    async def answer(reader, writer):
        await reader.read(1024)
        for piece in pieces:
            writer.write(piece)
            await asyncio.sleep(0.002)
        if not hangs_up:
            await reader.read()
        writer.close()
        done.set()

    done = asyncio.Event()
    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        link = Link(await Connector(server.sockets[0].getsockname(), {}, None, []).connect())
        try:
            yield link
        finally:
            await link.close()
            await done.wait()


async def test_replies_may_come_in_any_pieces_and_an_error_takes_its_replys_place():
    async with link_to_a_server_that_says(b"$3\r\no", b"ne\r\n:0\r\n$-1\r", b"\n-ERR no\r\n") as link:
        *replies, error = await link.ask([("GET", "key")] * 4, 30)
        assert replies == [b"one", 0, None]
        assert isinstance(error, exceptions.ResponseError)
        assert not link.is_closed()


@pytest.mark.parametrize("pieces", [[b"+OK\r\n+more\r\n"], [b"+OK\r\n", b"+more\r\n"]])
async def test_a_reply_that_nobody_asked_for_never_answers_the_next_command(pieces):
    async with link_to_a_server_that_says(*pieces) as link:
        assert await link.ask([("PING",)], 30) == [b"OK"]
        async with asyncio.timeout(30):
            while not link.is_closed():
                await asyncio.sleep(0.001)
        with pytest.raises(exceptions.ConnectionError):
            link.ask([("PING",)], 30)


@pytest.mark.parametrize(
    ("said", "hangs_up", "seconds", "fault"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n", False, 30, exceptions.InvalidResponse),
        (b"$3\r\non", True, 30, exceptions.ConnectionError),
        (b"$3\r\non", False, 0.02, TimeoutError),
    ],
)
async def test_an_answer_that_cannot_be_whole_is_a_fault(said, hangs_up, seconds, fault):
    async with link_to_a_server_that_says(said, hangs_up=hangs_up) as link:
        with pytest.raises(fault):
            await link.ask([("GET", "key")], seconds)
