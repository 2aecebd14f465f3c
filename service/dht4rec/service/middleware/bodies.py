"""Reading a JSON body within the limits on size, time, nesting and list length."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import Any

from pydantic_core import from_json
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from dht4rec.service.refusals import Invalid, Overloaded, Refusal
from dht4rec.service.settings import Settings

HAS_ARRIVED = "dht4rec.has_arrived"
"""In the scope of a request whose body the server holds whole, so that reading it needs no timer."""
LARGE_BODY_BYTES = 64 * 1024
LARGE_BODIES_AT_ONCE = 4
"""The others wait unread in their sockets, which bounds memory."""
PAUSE_BEFORE_LARGE_BODY_SECONDS = 0.005


class BodyReader:
    def __init__(self, settings: Settings, max_bytes: int) -> None:
        self._settings = settings
        self._max_bytes = max_bytes
        self._large_slots = asyncio.Semaphore(LARGE_BODIES_AT_ONCE)
        self._turn = asyncio.Lock()

    async def read(self, scope: Scope, headers: Mapping[bytes, bytes], receive: Receive) -> bytes:
        """Return the body. A large one occupies a slot until `release`."""
        declared = headers.get(b"content-length", b"")
        if declared.isdigit():
            self._check_size(size := int(declared))
            if size <= LARGE_BODY_BYTES and HAS_ARRIVED in scope:
                return _piece(await receive())
        async with AsyncExitStack() as held:
            body = await self._wait_for(receive, held)
            held.pop_all()
        return body

    def release(self, body: bytes) -> None:
        if len(body) > LARGE_BODY_BYTES:
            self._large_slots.release()

    async def _wait_for(self, receive: Receive, held: AsyncExitStack) -> bytes:
        body = bytearray()
        large = waiting_for_slot = False
        try:
            async with asyncio.timeout(self._settings.body_timeout_seconds):
                while True:
                    message = await receive()
                    body += _piece(message)
                    self._check_size(len(body))
                    if len(body) > LARGE_BODY_BYTES and not large:
                        large = waiting_for_slot = True
                        await held.enter_async_context(self._large_slots)
                        waiting_for_slot = False
                    if not message.get("more_body"):
                        break
        except TimeoutError:
            if waiting_for_slot:
                raise Overloaded("waited_too_long") from None
            raise Refusal(408, "The body did not arrive in time.", {"Connection": "close"}) from None
        if large:
            # Parsing holds up the event loop, so small requests get a turn between two large ones.
            async with self._turn:
                await asyncio.sleep(PAUSE_BEFORE_LARGE_BODY_SECONDS)
        return bytes(body)

    def parse(self, headers: Mapping[bytes, bytes], body: bytes) -> Any:
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() != b"application/json":
            raise Invalid.at("header", "content-type", message="Send 'Content-Type: application/json'.")
        try:
            document = from_json(body, allow_inf_nan=False, cache_strings="keys")
        except ValueError as error:
            raise Invalid.at("body", message=f"The body is not JSON: {error}.", kind="json_invalid") from None
        if (type(document) is dict or type(document) is list) and self._could_be_too_much(body):
            self._check_shape(document, ("body",))
        return document

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise Refusal(413, f"The body is over {self._max_bytes:,} bytes. Send it in parts.")

    def _could_be_too_much(self, body: bytes) -> bool:
        """Most bodies have too few bytes for a list that is too long, and too few brackets to nest too deep."""
        settings = self._settings
        return (
            len(body) > 2 * settings.max_list_length
            or body.count(b"[") + body.count(b"{") > settings.max_json_depth
        )

    def _check_shape(self, container: list[Any] | dict[str, Any], location: tuple[str | int, ...]) -> None:
        max_depth, max_length = self._settings.max_json_depth, self._settings.max_list_length
        if len(location) > max_depth:
            raise Invalid.at(*location, message=f"The body nests over {max_depth} deep.", kind="too_deep")
        # A request's own few fields stay possible however low the limit is set.
        if len(container) > max_length and (isinstance(container, list) or len(container) > 100):
            message = f"There are {len(container):,} entries, and at most {max_length:,} fit in one call."
            raise Invalid.at(*location, message=message, kind="too_long")
        for key, value in container.items() if isinstance(container, dict) else enumerate(container):
            if type(value) is dict or type(value) is list:
                self._check_shape(value, (*location, key))


def _piece(message: Message) -> bytes:
    if message["type"] == "http.disconnect":
        raise ClientDisconnect
    piece: bytes = message.get("body", b"")
    return piece
