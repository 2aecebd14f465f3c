"""Runs one worker on a socket that is already listening."""

import asyncio
import gc
import socket
import sys
from collections.abc import Callable
from types import FrameType

import uvicorn

from dht4rec.service.app import create_app
from dht4rec.service.server.connections import BoundedConnection
from dht4rec.service.server.signals import handling_exit
from dht4rec.service.serving.service import Service
from dht4rec.service.settings import Settings

READY_POLL_SECONDS = 0.01
ACCEPTS_PER_TURN = 16
OBJECTS_PER_COLLECTION = 5000
"""At Python's own 700, every batch would have its requests' objects walked while they are still in use."""
COLLECTION_SECONDS = 1.0
"""An error can leave a cycle of few objects that holds a large body or a retired model, so time counts too."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._service.draining = True
        super().handle_exit(sig, frame)


async def _collect_young_objects() -> None:
    while True:
        await asyncio.sleep(COLLECTION_SECONDS)
        gc.collect(1)


def _handles_of(listener: socket.socket, workers: int) -> list[socket.socket]:
    """libuv accepts one connection a turn on each handle. Under overload, a probe would so wait for seconds.

    One of several workers could take a whole burst of connections and keep them, and uvloop does not run on Windows.
    """
    if workers > 1 or sys.platform == "win32":
        return [listener]
    return [listener, *(listener.dup() for _ in range(ACCEPTS_PER_TURN - 1))]


def run_worker(settings: Settings, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Serve until SIGINT or SIGTERM, then drain and return."""
    app = create_app(settings)
    service: Service = app.state.service
    config = uvicorn.Config(
        app,
        # The service is started below, so that a wrong model or store is an exception and not a log line.
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        http=BoundedConnection,
        ws="none",
        timeout_keep_alive=settings.keep_alive_seconds,
        timeout_lame_duck=settings.shutdown_delay_seconds,
        timeout_graceful_shutdown=settings.shutdown_timeout_seconds,
    )
    config.load()
    server = _Server(config, service)

    async def announce() -> None:
        while not (server.started and service.shared.has_been_read):
            await asyncio.sleep(
                READY_POLL_SECONDS if service.shared.store_is_up else settings.catalogue_poll_seconds
            )
        on_ready()

    async def main() -> None:
        async with service.running():
            gc.freeze()
            gc.set_threshold(OBJECTS_PER_COLLECTION)
            gc.enable()
            tasks = asyncio.create_task(announce()), asyncio.create_task(_collect_young_objects())
            await server.serve(_handles_of(listener, settings.workers))
            for task in tasks:
                task.cancel()

    # Collections would walk every imported module and posted item: a third of a large catalogue's start,
    # and pauses later on.
    gc.disable()
    # uvicorn raises the signal again once it has drained. Our handler then lets the store close in peace.
    with handling_exit(server.handle_exit), asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(main())
