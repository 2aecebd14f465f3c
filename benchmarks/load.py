"""Sends HTTP requests to a loopback server at a fixed rate, whether or not earlier ones have been answered.

wrk waits for each reply, so it slows down with the server and can never overload it.
"""

import asyncio
import gc
import itertools
import json
import math
from collections import Counter, deque
from dataclasses import dataclass, field
from time import perf_counter
from typing import NamedTuple
from urllib.parse import urlsplit

import httptools
import uvloop

NO_REPLY = 0
"""The status of a request whose connection failed, or that was still unanswered at the end."""


class Reply(NamedTuple):
    sent_at: float
    """On the clock of `time.perf_counter`."""
    seconds: float
    """Any wait for a free connection counts."""
    status: int
    degraded: bool
    body: bytes | None
    """Only with `keep_bodies`."""


@dataclass
class Outcome:
    replies: list[Reply] = field(default_factory=list)
    seconds: float = 0.0
    worst_lateness_seconds: float = 0.0
    """How far the generator itself fell behind its schedule."""

    def statuses(self):
        return Counter(reply.status for reply in self.replies)

    def degraded(self):
        return sum(reply.degraded for reply in self.replies)

    def rate(self, status=200):
        return self.statuses()[status] / self.seconds

    def latency_ms(self, quantile, status=200):
        times = sorted(reply.seconds for reply in self.replies if reply.status == status)
        return 1000 * times[max(0, math.ceil(quantile * len(times)) - 1)] if times else math.nan


def http_request(method, path, body=None):
    content = b"" if body is None else json.dumps(body).encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(content)}\r\n\r\n".encode() + content


def run_load(url, requests, *, rate, seconds, stop=None, connections=1000, keep_bodies=False):
    """Send `requests` (from `http_request`) round and round for `seconds`, or until the event `stop` is set.

    This blocks, and has an event loop of its own: run it in a thread to do something else meanwhile.
    """
    generator = _Generator(urlsplit(url), connections, keep_bodies)
    # A collection here would pause the reading of replies, and count as the server's latency.
    gc.disable()
    try:
        return uvloop.run(generator.run(itertools.cycle(requests), rate, seconds, stop))
    finally:
        gc.enable()


class _Generator:
    def __init__(self, address, max_connections, keep_bodies):
        self.address = address
        self.max_connections = max_connections
        self.keep_bodies = keep_bodies
        self.outcome = Outcome()
        self.waiting = deque()
        self.idle = []
        self.open = set()
        self.connecting = set()

    async def run(self, requests, rate, seconds, stop):
        began, sent = perf_counter(), 0
        while (now := perf_counter()) - began < seconds and not (stop and stop.is_set()):
            lateness = now - (began + sent / rate)
            self.outcome.worst_lateness_seconds = max(self.outcome.worst_lateness_seconds, lateness)
            while sent <= (now - began) * rate:
                self.waiting.append((now, next(requests)))
                sent += 1
            self.dispatch()
            await asyncio.sleep(max(0.001, began + sent / rate - perf_counter()))
        self.outcome.seconds = perf_counter() - began

        deadline = perf_counter() + 15
        while len(self.outcome.replies) < sent and perf_counter() < deadline:
            await asyncio.sleep(0.01)
        while self.waiting:
            self.record(self.waiting.popleft()[0], NO_REPLY)
        for connection in list(self.open):
            connection.transport.close()
        await asyncio.sleep(0.01)
        return self.outcome

    def dispatch(self):
        while self.waiting and self.idle:
            self.idle.pop().send(*self.waiting.popleft())
        while self.waiting and len(self.open) + len(self.connecting) < self.max_connections:
            self.connecting.add(asyncio.create_task(self.connect(*self.waiting.popleft())))

    async def connect(self, sent_at, request):
        try:
            _, connection = await asyncio.get_running_loop().create_connection(
                lambda: _Connection(self), self.address.hostname, self.address.port
            )
            connection.send(sent_at, request)
        except (OSError, RuntimeError):
            self.record(sent_at, NO_REPLY)
        finally:
            self.connecting.discard(asyncio.current_task())

    def record(self, sent_at, status, body=b""):
        degraded = b'"degraded":true' in body
        kept = body if self.keep_bodies else None
        self.outcome.replies.append(Reply(sent_at, perf_counter() - sent_at, status, degraded, kept))


class _Connection(asyncio.Protocol):
    def __init__(self, generator):
        self.generator = generator
        self.parser = httptools.HttpResponseParser(self)
        self.transport = None
        self.sent_at = None
        self.body = b""

    def send(self, sent_at, request):
        self.transport.write(request)
        self.sent_at, self.body = sent_at, b""

    def connection_made(self, transport):
        self.transport = transport
        self.generator.open.add(self)

    def data_received(self, data):
        self.parser.feed_data(data)

    def on_body(self, body):
        self.body += body

    def on_message_complete(self):
        self.generator.record(self.sent_at, self.parser.get_status_code(), self.body)
        self.sent_at = None
        if self.parser.should_keep_alive():
            self.generator.idle.append(self)
            self.generator.dispatch()
        else:
            self.transport.close()

    def connection_lost(self, _error):
        self.generator.open.discard(self)
        if self in self.generator.idle:
            self.generator.idle.remove(self)
        if self.sent_at is not None:
            self.generator.record(self.sent_at, NO_REPLY)
        self.generator.dispatch()
