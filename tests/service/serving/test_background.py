import asyncio

import pytest

from dht4rec.service.serving.background import repeat


@pytest.mark.anyio
async def test_a_job_waits_for_its_event_and_outlives_a_failed_step(caplog):
    arrival, steps = asyncio.Event(), asyncio.Queue()

    async def failing():
        steps.put_nowait(arrival.is_set())
        raise ValueError

    job = asyncio.create_task(repeat(failing, 0, when=arrival))
    for _ in range(2):
        await asyncio.sleep(0.01)
        assert steps.empty()
        arrival.set()
        assert await steps.get() is False
    job.cancel()
    assert caplog.text.count("failing failed") == 2
