"""What a large posted catalogue costs the service: a stock change, a stream of them, a start, rules and a page.

    python -m benchmarks.catalogue [--items 200000] [--store sqlite]

The model has random weights and 1,000 items, so nearly all that is posted is new to it, which is the dearest case.
The server runs on one core; Redis and the requests run on the other. Every request brings a new history.
"""

import argparse
import asyncio
import itertools
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path

from pydantic_core import to_json

from benchmarks.explanations import cpu_clock
from benchmarks.load import http_request, run_load
from benchmarks.machine import print_machine
from benchmarks.serving.rig import CLIENT_CORE, print_table, start_service
from dht4rec.model import Item
from dht4rec.model.network.config import ModelConfig
from dht4rec.service.stores import StoreOptions, open_store
from tests.support.models import sample_items, write_model
from tests.support.redis import RedisServer

FEW_ITEMS = 1000
CHANGES_PER_SECOND = 500
READ_LOAD = 0.3
"""The share of the server's time that the steady recommendations take."""
RULES = {
    "filter": "price < $most and 'FR' in countries and brand != 'Brand 3'",
    "params": {"most": 50},
    "boosts": [{"where": "brand = 'Brand 7'", "by": 2}],
    "max_per": {"categories": 3},
}
PAGE_ROWS = [{}, {"kind": "discover", "filter": "price < 20"}, {"kind": "trending"}]

rng = random.Random(0)
seconds_since_1970 = itertools.count(1_710_000_000)


async def fill(url, count):
    def described(item):
        countries = tuple(rng.sample(["FR", "DE", "UK", "ES", "IT"], 3))
        price, brand = rng.randrange(10_000) / 100, f"Brand {rng.randrange(200)}"
        attributes = {"price": price, "brand": brand, "countries": countries}
        return Item(item.item_id, item.title, item.categories, True, attributes)

    store = open_store(url, StoreOptions(timeout_seconds=60))
    await store.put_items(list(map(described, sample_items(count))))
    await store.close()


def visit(**fields):
    history = [
        {"item_id": str(rng.randint(1, FEW_ITEMS)), "timestamp": next(seconds_since_1970)} for _ in range(20)
    ]
    return {"history": history, **fields}


def stock_changes(count):
    """Each item goes out of stock and then comes back, so every call is a change."""
    while True:
        item_id = str(rng.randint(1, count))
        for available in (False, True):
            yield {"items": [{"item_id": item_id, "available": available}]}


def item_changes(count, fields):
    while True:
        yield {"items": [{"item_id": str(rng.randint(1, count)), **fields()}]}


def medians_ms(server, calls, rounds):
    """Time each call alone. They take turns, so that the machine's drift falls on all alike."""
    times = {name: [] for name in calls}
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        for _, (name, (path, make_body)) in itertools.product(range(rounds), calls.items()):
            body, began = to_json(make_body()), time.perf_counter()
            connection.request("POST", path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            content = reply.read()
            times[name].append(time.perf_counter() - began)
            assert reply.status == 200, (name, content)
    return {name: 1000 * statistics.median(each) for name, each in times.items()}


def time_changes(server, count):
    prices = item_changes(count, lambda: {"attributes": {"price": rng.random() * 100}})
    titles = item_changes(count, lambda: {"title": f"Blue kettle {rng.random()}"})
    changes = {"A stock change": stock_changes(count), "A price change": prices, "A title change": titles}
    return medians_ms(server, {name: ("/items", each.__next__) for name, each in changes.items()}, 200)


def time_under_changes(server, count, rate, seconds):
    """Return the reads alone, the reads beside the changes, and the changes."""

    def reads():
        requests = [http_request("POST", "/recommend", visit()) for _ in range(int(rate * seconds) + 1)]
        return lambda: run_load(server.url, requests, rate=rate, seconds=seconds)

    bodies = itertools.islice(stock_changes(count), int(CHANGES_PER_SECOND * seconds) + 1)
    changes = [http_request("POST", "/items", body) for body in bodies]
    quiet, read_again = reads()(), reads()
    with ThreadPoolExecutor(1) as pool:
        writes = pool.submit(run_load, server.url, changes, rate=CHANGES_PER_SECOND, seconds=seconds)
        return quiet, read_again(), writes.result()


def started_service(resources, folder, models, store, count):
    folder.mkdir()
    url = (
        f"sqlite:///{folder}/store.db"
        if store == "sqlite"
        else resources.enter_context(RedisServer(folder)).url
    )
    asyncio.run(fill(url, count))
    began = time.perf_counter()
    server = resources.enter_context(start_service(folder, models, url))
    seconds = time.perf_counter() - began, time.clock_gettime(cpu_clock(server.worker_pids()[0]))
    assert server.http.get("/model").json()["items"] == count
    return server, seconds


def compared(name, value, beside, base, unit="ms"):
    return [name, f"{value:.2f} {unit}", f"{beside}: {base:.2f} {unit}", f"{value / base:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=200_000)
    parser.add_argument("--store", choices=["redis", "sqlite"], default="redis")
    parser.add_argument("--seconds", type=float, default=6, help="how long each steady load lasts")
    options = parser.parse_args()
    print_machine()
    os.sched_setaffinity(0, {CLIENT_CORE})
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        models, few = folder / "models", f"{FEW_ITEMS:,} items"
        write_model(
            models, items=sample_items(FEW_ITEMS), config=ModelConfig(window=50, width=64, heads=2, scales=4)
        )
        with ExitStack() as small:
            server, small_start = started_service(small, folder / "small", models, options.store, FEW_ITEMS)
            small_changes = time_changes(server, FEW_ITEMS)
        server, start = started_service(resources, folder / "large", models, options.store, options.items)
        rows = [
            compared(name, start[at], few, small_start[at], "s")
            for at, name in enumerate(["A start", "Its CPU time"])
        ]
        changes = time_changes(server, options.items)
        rows += [compared(name, changes[name], few, small_changes[name]) for name in changes]

        calls = {
            "plain": ("/recommend", visit),
            "A filter, a boost and a cap": ("/recommend", lambda: visit(**RULES)),
            "A page of three rows": ("/page", lambda: visit(rows=PAGE_ROWS)),
        }
        lists = medians_ms(server, calls, 150)
        plain = lists.pop("plain")
        rows += [compared(name, lists[name], "a plain list", plain) for name in lists]

        rate = READ_LOAD * 1000 / plain
        quiet, busy, writes = time_under_changes(server, options.items, rate, options.seconds)
        name = f"{rate:.0f} lists and {CHANGES_PER_SECOND} changes a second"
        rows.append(compared(name, busy.latency_ms(0.5), "no changes", quiet.latency_ms(0.5)))
    print_table([f"{options.items:,} posted items", "median", "beside", "ratio"], rows)
    print(f"Statuses under the changes: lists {dict(busy.statuses())}, changes {dict(writes.statuses())}.")


if __name__ == "__main__":
    main()
