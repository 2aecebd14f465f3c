"""The loop of a job that runs for as long as its worker does."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

logger = logging.getLogger(__name__)


async def repeat(
    step: Callable[[], Awaitable[None]], pause_seconds: float, when: asyncio.Event | None = None
) -> None:
    """With `when`, each step waits for that event. A step that fails does not end the job."""
    while True:
        if when is not None:
            await when.wait()
            when.clear()
        try:
            await step()
        except Exception:
            logger.exception("%s failed, and will be tried again.", step.__qualname__)
        await asyncio.sleep(pause_seconds)
