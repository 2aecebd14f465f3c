"""What attribution costs: throughput and CPU for an unchanged history, and Redis memory for each user.

    python -m benchmarks.attribution [memory] [cost] [--model MODELS] [--sqlite] [--rounds 8]

Two services, one with attribution and one without, take turns under wrk. The CPU is that of the service and
its Redis together, so it means something on a busy machine too. The throughput does not.
"""

import argparse
import asyncio
import os
import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from benchmarks.machine import print_machine
from benchmarks.serving.comparison import fill_cache
from benchmarks.serving.rig import BUSY_CONNECTIONS, CLIENT_CORE, Traffic, print_table, start_service, wrk
from benchmarks.stores import PATIENT, SHORT_IDS, fill, short_user_id
from dht4rec.model.events.times import DAY_MS
from dht4rec.model.recommender import Recommender
from dht4rec.service.experiments.ledger import LIFETIME_MS, Ledger
from dht4rec.service.experiments.matching import Action
from dht4rec.service.experiments.totals import Changes
from dht4rec.service.serving.attribution.bookkeeper import replacing
from dht4rec.service.stores import ServedList, open_store
from dht4rec.service.stores.base import now_ms
from dht4rec.service.stores.ledgers import StoredLedger
from tests.support.models import write_model
from tests.support.redis import RedisServer

USERS = 2000
SECONDS = 1
ARMS = [{"name": "a", "share": 0.5}, {"name": "b", "share": 0.5}]


async def add_lists(store, user_ids, count):
    def served():
        item_ids = random.sample(SHORT_IDS, 10)
        return ServedList(
            "0" * 16, now_ms(), item_ids, "20260105-100000-000", scenario="home", history_ms=now_ms()
        )

    await store.add_served({user_id: [served() for _ in range(count)] for user_id in user_ids}, DAY_MS)


async def add_ledgers(store, user_ids, purchases):
    ledger, source = Ledger(), ServedList("", now_ms(), [], scenario="home")
    ledger.join("0" * 8, 0, now_ms(), Changes())
    for item_id in SHORT_IDS[:purchases]:
        ledger.credit(Action("conversion", item_id, now_ms(), now_ms(), 0, 24.99), source, Changes())
    await store.write_ledgers(
        [replacing(user, StoredLedger(), ledger.encode(), LIFETIME_MS) for user in user_ids]
    )


def measure_memory(folder):
    async def bytes_per_user(redis, add, count):
        async with open_store(redis.url, PATIENT) as store:
            await fill(redis.url, USERS, 10)
            with redis.client() as client:
                before = client.info("memory")["used_memory"]
                for first in range(0, USERS, 100):
                    await add(store, [*map(short_user_id, range(first, first + 100))], count)
                return (client.info("memory")["used_memory"] - before) / USERS

    rows = []
    for name, add, count in [
        ("1 list of 10 items", add_lists, 1),
        ("10 lists", add_lists, 10),
        ("50 lists", add_lists, 50),
        ("A place in an experiment", add_ledgers, 0),
        ("That, and 10 purchases", add_ledgers, 10),
    ]:
        with RedisServer(folder / "memory") as redis:
            rows.append((name, f"{asyncio.run(bytes_per_user(redis, add, count)):,.0f}"))
    print_table(("with ids of 10 characters", "bytes a user"), rows)


def cpu_seconds(processes):
    times = [Path(f"/proc/{process.pid}/stat").read_text().split()[13:15] for process in processes]
    return sum(int(ticks) for pair in times for ticks in pair) / os.sysconf("SC_CLK_TCK")


def measure_cost(folder, model, sqlite, rounds):
    item_ids = [item.item_id for item in Recommender.load(model).recommend([], 100).items]
    with ExitStack() as running:
        sides = []
        for is_on in (False, True):
            redis = running.enter_context(RedisServer(folder / f"redis-{is_on}"))
            url = f"sqlite:///{folder / f'{is_on}.db'}" if sqlite else redis.url
            asyncio.run(fill(url, USERS, 20, item_ids=item_ids))
            settings = {"attribution": is_on, "store_timeout_seconds": 5, "max_wait_seconds": 10}
            server = running.enter_context(start_service(folder / str(is_on), model, url, **settings))
            for name in ("plain", "tested"):
                server.http.put(f"/scenarios/{name}", json={}).raise_for_status()
            if is_on:
                server.http.put(
                    "/experiments/test", json={"scenario": "tested", "arms": ARMS}
                ).raise_for_status()
            fill_cache(server.url, Traffic(USERS))
            sides.append((server, [server.process, redis.process]))

        def turn(server, processes, scenario):
            before = cpu_seconds(processes), server.metric("recommendations_total")
            timing = wrk(server.url, Traffic(USERS, scenario=scenario), BUSY_CONNECTIONS, SECONDS)
            time.sleep(0.3)  # For the last batches.
            seconds, lists = np.subtract(
                (cpu_seconds(processes), server.metric("recommendations_total")), before
            )
            return timing.per_second, seconds / lists * 1e6

        rows = []
        for name, scenario in [
            ("No scenario", None),
            ("A scenario", "plain"),
            ("In an experiment", "tested"),
        ]:
            turns = [[*turn(*sides[0], scenario), *turn(*sides[1], scenario)] for _ in range(rounds)]
            rate_off, cpu_off, rate_on, cpu_on = np.median(turns, axis=0)
            rate_change, cpu_change = np.median([np.divide(each[2:], each[:2]) for each in turns], axis=0) - 1
            rates, cpus = f"{rate_off:,.0f}, {rate_on:,.0f}", f"{cpu_off:.0f}, {cpu_on:.0f}"
            rows.append((name, rates, f"{rate_change:+.1%}", cpus, f"{cpu_change:+.1%}"))
        assert not sides[1][0].metric("unrecorded_total")
    print_table(("request", "a second: off, on", "change", "µs of CPU: off, on", "change"), rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["memory", "cost"])
    parser.add_argument("--model", type=Path, help="By default, a small one with random weights.")
    parser.add_argument("--sqlite", action="store_true")
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    print_machine()
    os.sched_setaffinity(0, {CLIENT_CORE})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "memory" in options.parts:
            measure_memory(folder)
        if "cost" in options.parts:
            model = options.model or write_model(folder / "models")
            measure_cost(folder, model.absolute(), options.sqlite, options.rounds)


if __name__ == "__main__":
    main()
