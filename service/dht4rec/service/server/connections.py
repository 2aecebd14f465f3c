"""uvicorn's HTTP connection, with what it lacks: bounds on a head, declining an upgrade, and one write a reply."""

import asyncio
import re

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from dht4rec.service.middleware.bodies import HAS_ARRIVED
from dht4rec.service.middleware.gateway import IS_ALONE

MAX_HEAD_BYTES = 64 * 1024
_FINAL_HEAD = re.compile(rb"HTTP/1\.1 [2-5]")
"""Any but 100 Continue, which the client waits for."""


class _ReplyWriter:
    """Holds back a reply's head for its body. Apart, each would cost a system call and wake the client."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._head = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if not self._head and _FINAL_HEAD.match(data):
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def flush(self) -> None:
        if self._head:
            self.write(b"")

    def close(self) -> None:
        self.flush()
        self._transport.close()


class BoundedConnection(HttpToolsProtocol):
    """A head that never ends would take memory, and one that never comes a socket, before any key is asked for."""

    _head_bytes: int | None = None
    """What has come of an unfinished head, after the piece in which it began."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._writer = _ReplyWriter(transport)
        self._close_when_idle()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        self._unset_keepalive_if_required()
        self._parse(data)
        if self._head_bytes is None or self.transport.is_closing():
            return
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response("The request's line and headers are too long.")
        elif self.cycle is None or self.cycle.response_complete:
            self._close_when_idle()

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        if not self.parser.should_upgrade():
            self.scope[IS_ALONE] = all(map(asyncio.Task.done, self.tasks))  # type: ignore[literal-required]
            super().on_headers_complete()
            self.cycle.transport = self._writer  # type: ignore[assignment]

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self.scope[HAS_ARRIVED] = True  # type: ignore[literal-required]
            super().on_message_complete()

    def on_response_complete(self) -> None:
        self._writer.flush()
        super().on_response_complete()

    def _parse(self, data: bytes) -> None:
        """Java's default client offers an upgrade to HTTP/2, and the parser skips the body of such a request.

        So the request is parsed again, without the offer.
        """
        while True:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserError:
                break
            except httptools.HttpParserUpgrade as upgrade:
                if self.parser.get_method() == b"CONNECT":
                    break
                data = self._head_without_upgrade() + data[upgrade.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
        self.send_400_response("This is not an HTTP/1.1 request that the service can read.")

    def _head_without_upgrade(self) -> bytes:
        line = b"%s %s HTTP/%s" % (
            self.parser.get_method(),
            self.url,
            self.parser.get_http_version().encode(),
        )
        headers = (b"%s: %s" % header for header in self.headers if header[0] != b"upgrade")
        return b"\r\n".join([line, *headers, b"", b""])

    def _close_when_idle(self) -> None:
        self.timeout_keep_alive_task = self.loop.call_later(
            self.timeout_keep_alive, self.timeout_keep_alive_handler
        )
