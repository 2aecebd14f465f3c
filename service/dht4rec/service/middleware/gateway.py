"""What every request passes first: its id, access, admission, the body's limits, the metric and the log.

This is one pure ASGI layer because each further layer costs every request time, and because a refusal
under overload has to be far cheaper than an answer.
"""

import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import count
from time import perf_counter
from typing import Any

from fastapi.routing import APIRoute
from pydantic_core import to_json
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dht4rec.service.access.identity import Identities
from dht4rec.service.access.rules import STAFF_ALONE, Caller, Clearance, Rule, rule_of
from dht4rec.service.access.tokens import Tokens
from dht4rec.service.middleware import browsers
from dht4rec.service.middleware.bodies import BodyReader
from dht4rec.service.middleware.parameters import QueryParameters
from dht4rec.service.monitoring import logs
from dht4rec.service.refusals import Overloaded, Refusal, as_refusal
from dht4rec.service.serving.service import Service
from dht4rec.service.settings import Settings

logger = logging.getLogger(__name__)

Shortcut = Callable[[Service, Any], Awaitable[bytes]]
"""Answers a parsed POST body with JSON, without passing through FastAPI."""

IS_ALONE = "dht4rec.is_alone"
"""In the scope: whether the server had no other request when this one came."""
CLIENT_LEFT = 499
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})
_POSTED_READS = frozenset({"/recommend", "/page"})
_PAGE_PATHS = frozenset({"/", "/docs", "/openapi.json", "/favicon.ico"})
"""With /static/, these are the console's and the documentation's own files, which are no routes of the API."""
_OPEN = Rule(Clearance.ANYONE)
_USABLE_REQUEST_ID = re.compile(rb"[A-Za-z0-9_.:=/+-]{1,128}")


class _Reply:
    """Sends one reply, with the request's id and the time that it took."""

    __slots__ = ("_request_id", "_send", "began", "headers", "status")

    def __init__(self, send: Send, request_id: bytes) -> None:
        self._send = send
        self._request_id = request_id
        self.began = perf_counter()
        self.status = 0
        self.headers: list[tuple[bytes, bytes]] = []

    def send(self, message: Message) -> Awaitable[None]:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = [
                *message.get("headers", ()),
                (b"x-request-id", self._request_id),
                (b"server-timing", b"app;dur=%.2f" % ((perf_counter() - self.began) * 1000)),
                *self.headers,
            ]
        return self._send(message)

    async def send_json(self, status: int, body: bytes, extra: Mapping[str, str] | None = None) -> None:
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        if extra:
            headers += [(name.lower().encode(), value.encode()) for name, value in extra.items()]
        await self.send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def send_preflight(self) -> None:
        await self.send({"type": "http.response.start", "status": 204, "headers": browsers.PREFLIGHT_HEADERS})
        await self._send({"type": "http.response.body"})


class _Lane:
    """Reads, writes and browsers each have their own places, so that a flood of one turns no other away."""

    __slots__ = ("bodies", "pending")

    def __init__(self, settings: Settings, max_body_bytes: int | None = None) -> None:
        self.bodies = BodyReader(settings, max_body_bytes or settings.max_body_bytes)
        self.pending = 0


class Gateway:
    def __init__(
        self,
        app: ASGIApp,
        service: Service,
        tokens: Tokens,
        routes: Sequence[APIRoute],
        shortcuts: Mapping[str, Shortcut],
    ) -> None:
        self._app = app
        self._service = service
        self._routes = routes
        self._takes_body = {
            (method, route.path) for route in routes if route.body_field for method in route.methods or ()
        }
        self._fixed_paths = {route.path for route in routes if not route.param_convertors}
        self._shortcuts = shortcuts
        self._rules = {
            (method, route.path): rule_of(route.endpoint)
            for route in routes
            for method in route.methods or ()
        }
        self._open_paths = _PAGE_PATHS | {path for (_, path), rule in self._rules.items() if rule == _OPEN}
        self._browser_routes = {
            path
            for (_, path), rule in self._rules.items()
            if rule.clearance in (Clearance.PAGES, Clearance.TOKENS)
        }
        settings = service.settings
        self._identities = Identities(settings, tokens)
        self._browsers = browsers.Browsers(service)
        self._reads, self._writes = _Lane(settings), _Lane(settings)
        self._from_browsers = _Lane(settings, min(settings.max_body_bytes, browsers.MAX_BODY_BYTES))
        self._parameters = QueryParameters(routes)
        self._id_prefix = secrets.token_hex(6).encode()
        self._id_numbers = count(1)
        self._failure_lines = logs.LineLimiter(per_second=10)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id")
        if request_id is None or not _USABLE_REQUEST_ID.fullmatch(request_id):
            request_id = b"%s-%x" % (self._id_prefix, next(self._id_numbers))
        logs.request_id.set(request_id.decode())
        reply = _Reply(send, request_id)
        # Routing goes by the path as it was sent, so that an encoded slash stays inside its id.
        path = scope["path"] = scope["raw_path"].decode("latin-1")
        route, method = self._route_of(path), scope["method"]
        if method == "HEAD":
            # Some load balancers probe with HEAD. The server leaves the body out by its own copy of the scope.
            scope = {**scope, "method": "GET"}
        query = scope["query_string"]
        if query and (warning := self._parameters.warning(scope["method"], route, query)):
            reply.headers.append((b"warning", warning))
        cors = self._browsers.cors_headers(headers) if route in self._browser_routes else None
        reply.headers += cors or ()
        caller = None
        try:
            if cors and method == "OPTIONS":
                await reply.send_preflight()
            else:
                rule = self._rule_for(scope["method"], path, route)
                caller = scope["dht4rec.caller"] = self._identities.admit(path, headers, rule.clearance)
                if rule.clearance == Clearance.ANYONE:
                    await self._app(scope, receive, reply.send)
                else:
                    await self._admit(scope, route, caller, rule, headers, receive, reply)
        except ClientDisconnect:
            reply.status = CLIENT_LEFT
        except Exception as error:
            await self._refuse(
                browsers.without_secrets(error) if caller and caller.is_browser else error, reply
            )
        self._record(route, method, reply)

    def _rule_for(self, method: str, path: str, route: str) -> Rule:
        if (rule := self._rules.get((method, route))) is not None:
            return rule
        return _OPEN if path in self._open_paths or path.startswith("/static/") else STAFF_ALONE

    async def _admit(
        self,
        scope: Scope,
        route: str,
        caller: Caller,
        rule: Rule,
        headers: Mapping[bytes, bytes],
        receive: Receive,
        reply: _Reply,
    ) -> None:
        service = self._service
        lane = self._reads if scope["method"] == "GET" or route in _POSTED_READS else self._writes
        if caller.is_browser:
            self._browsers.count_request(caller, rule, scope)
            lane = self._from_browsers
        if lane.pending >= service.settings.max_pending_requests:
            raise Overloaded("queue_full")
        shortcut = self._shortcuts.get(route)
        if route in _POSTED_READS and service.queues.is_behind():
            raise Overloaded("waited_too_long")
        lane.pending += 1
        service.queues.are_skipped = scope.get(IS_ALONE, False)
        try:
            if service.poller.note_request():
                await service.poller.catch_up()
            if (scope["method"], route) not in self._takes_body:
                await self._app(scope, receive, reply.send)
                return
            body = sent = await lane.bodies.read(scope, headers, receive)
            try:
                document = lane.bodies.parse(headers, body)
                if lane is self._from_browsers:
                    self._browsers.confine(caller, rule, document)
                    # The route must read what was checked, and not make its own sense of the same bytes.
                    body = to_json(document)
                if shortcut is not None:
                    await reply.send_json(200, await shortcut(service, document))
                else:
                    del document  # FastAPI parses the body again, and a large one should not be held twice.
                    await self._app(scope, _replay(body, receive), reply.send)
            finally:
                lane.bodies.release(sent)
        finally:
            lane.pending -= 1

    async def _refuse(self, error: Exception, reply: _Reply) -> None:
        refusal = as_refusal(error)
        if refusal is None:
            logger.error("A request failed.", exc_info=error)
            refusal = Refusal(500, "The service failed. Its log has the cause, under this request's id.")
        elif isinstance(refusal, Overloaded):
            self._service.metrics.overload.labels(refusal.reason).inc()
        if not reply.status:
            await reply.send_json(refusal.status, to_json({"detail": refusal.detail}), refusal.headers)

    def _route_of(self, path: str) -> str:
        """Return the route's template, which stands in for the path in logs and metrics."""
        if path in self._fixed_paths:
            return path
        return next((route.path for route in self._routes if route.path_regex.match(path)), "other")

    def _record(self, route: str, method: str, reply: _Reply) -> None:
        seconds = perf_counter() - reply.began
        method = method if method in _METHODS else "other"
        self._service.metrics.request_duration(route, method, reply.status).observe(seconds)
        if self._service.settings.access_log or (reply.status >= 400 and self._failure_lines.take()):
            logger.log(
                logging.WARNING if reply.status >= 500 else logging.INFO,
                "request",
                extra=logs.fields(
                    method=method, route=route, status=reply.status, duration_ms=round(seconds * 1000, 2)
                ),
            )


def _replay(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def replayed() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await receive()

    return replayed
