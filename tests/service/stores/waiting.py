import asyncio
from contextlib import suppress

from dht4rec.service.stores import StoreUnavailableError


async def eventually(call, *arguments):
    """Repeat a call until the store takes it, as a client that gets 503 would."""
    async with asyncio.timeout(60):
        while True:
            with suppress(StoreUnavailableError):
                return await call(*arguments)
            await asyncio.sleep(0.02)
