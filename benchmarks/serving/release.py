"""The service beside an earlier release, each on its own model, and beside LitServe and itself on two cores."""

import asyncio
import os
import signal
import statistics
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from functools import partial
from operator import truediv

import polars as pl

from benchmarks.load import Outcome
from benchmarks.serving import comparison
from benchmarks.serving.rig import (
    BUSY_CONNECTIONS,
    CLIENT_CORE,
    ON_SERVER_CORE,
    SERVER_CORE,
    Traffic,
    describe_tail,
    half_load,
    listed_items,
    print_table,
    start_service,
    wrk,
    wrk_service,
)
from benchmarks.stores import PATIENT, short_user_id
from dht4rec.data import read_events
from dht4rec.model import Event
from dht4rec.service.stores import open_store
from tests.support.redis import RedisServer

EARLIER, OURS, ON_EARLIER_MODEL = "earlier release", "dht4rec", "dht4rec, earlier model"
LIVE, TWO_WORKERS, LITSERVE = "dht4rec, live counts", "dht4rec, two workers", "LitServe"
CHANGED, UNCHANGED = "changed, requests/s", "unchanged, requests/s"
ALONE, SHORT = "one client's median, ms", "with 10 events, ms"
RATIOS = [
    (CHANGED, OURS, EARLIER),
    (CHANGED, ON_EARLIER_MODEL, EARLIER),
    (CHANGED, OURS, LITSERVE),
    (ALONE, OURS, EARLIER),
    (SHORT, OURS, EARLIER),
    (UNCHANGED, OURS, EARLIER),
    (UNCHANGED, ON_EARLIER_MODEL, EARLIER),
    (CHANGED, TWO_WORKERS, OURS),
    (CHANGED, LIVE, EARLIER),
]
SHORT_EVENTS = 10


def benchmark_users(events_path):
    """Return the log's users, then each again with so few events that a changed request makes them ten."""
    events = read_events(events_path).events.select("user_id", "item_id", "timestamp_ms")
    whole = events.partition_by("user_id", include_key=False)
    return [*whole, *(rows.tail(SHORT_EVENTS - 1) for rows in whole)], events["item_id"].mode().min()


async def store_users(url, users):
    async with open_store(url, PATIENT) as store:
        await store.append(
            {short_user_id(n): [Event(*row) for row in rows.iter_rows()] for n, rows in enumerate(users)}
        )


def start_earlier(stack, folder, options, users):
    """It runs from its checkout, on a Redis that its own `import` fills."""
    roots = os.pathsep.join(
        str(options.release.resolve() / root) for root in ("model", "training", "service", "cli")
    )
    in_checkout = ("env", f"PYTHONPATH={roots}")
    redis, log = stack.enter_context(RedisServer(folder / "earlier-redis")), folder / "events.parquet"
    frames = [rows.with_columns(user_id=pl.lit(short_user_id(n))) for n, rows in enumerate(users)]
    pl.concat(frames).select(
        "user_id", "item_id", timestamp=pl.from_epoch("timestamp_ms", "ms")
    ).write_parquet(log)
    command = [*in_checkout, sys.executable, "-m", "dht4rec.cli", "import", log, "--store", redis.url]
    imported = subprocess.run(command, capture_output=True, text=True)
    assert imported.returncode == 0, imported.stderr
    prefix = (*ON_SERVER_CORE, *in_checkout)
    return stack.enter_context(
        start_service(folder / "earlier", options.release_model.resolve(), redis.url, prefix)
    )


def start_ours(stack, folder, options, users):
    """The log is old, so the live counts are empty, unless other users now repeat its latest events."""
    store, live_store = (
        stack.enter_context(RedisServer(folder / name)).url for name in ("redis", "live-redis")
    )
    for url in (store, live_store):
        asyncio.run(store_users(url, users))
    on_both_cores = ("taskset", "-c", f"{SERVER_CORE},{CLIENT_CORE}")
    servers = {
        OURS: start_service(folder / "ours", options.model, store),
        ON_EARLIER_MODEL: start_service(folder / "same", options.release_model.resolve(), store),
        LIVE: start_service(folder / "live", options.model, live_store),
        TWO_WORKERS: start_service(folder / "two", options.model, store, on_both_cores, workers=2),
    }
    for server in servers.values():
        stack.enter_context(server)
    events = [{"user_id": f"new-{n}", "item_id": rows["item_id"][-1]} for n, rows in enumerate(users[:1000])]
    servers[LIVE].http.post("/events", json={"events": events}).raise_for_status()
    return servers, store


def start_litserve(stack, options, store, sample, expected):
    """Return its turn. Between turns it is stopped, since it uses the processor even when idle."""
    (command,) = comparison.litserve_peers(options.litserve_python, comparison.LITSERVE_BEST[1:]).values()
    url, group = stack.enter_context(comparison.running_peer(command, options.model, store))
    comparison.require_same_items(LITSERVE, url, sample, expected)
    os.killpg(group, signal.SIGSTOP)

    def take_turn(*load):
        os.killpg(group, signal.SIGCONT)
        timing = wrk(url, *load)
        os.killpg(group, signal.SIGSTOP)
        return timing

    return take_turn


def compare(folder, options):
    users, item = benchmark_users(options.events)
    count = len(users) // 2
    changed, unchanged = Traffic(count, item), Traffic(count)
    cases = {
        CHANGED: (changed, BUSY_CONNECTIONS),
        UNCHANGED: (unchanged, BUSY_CONNECTIONS),
        ALONE: (changed, 1),
        SHORT: (Traffic(count, item, first_user=count), 1),
    }
    with ExitStack() as stack:
        servers, store = start_ours(stack, folder, options, users)
        servers[EARLIER] = start_earlier(stack, folder, options, users)
        sample = [*changed.bodies(50), *unchanged.bodies(50)]
        listed = {name: listed_items(server.url, sample) for name, server in servers.items()}
        comparison.require_same_items(
            ON_EARLIER_MODEL, servers[ON_EARLIER_MODEL].url, sample, listed[EARLIER]
        )
        assert listed[LIVE] != listed[OURS], "the live counts change no list"
        turns = {name: partial(wrk_service, server) for name, server in servers.items()}
        if options.litserve_python:
            turns[LITSERVE] = start_litserve(stack, options, store, sample, listed[OURS])

        # The machine's speed drifts, so those that are compared run back to back, in an order that alternates.
        order = [
            name for name in (ON_EARLIER_MODEL, EARLIER, OURS, LITSERVE, TWO_WORKERS, LIVE) if name in turns
        ]
        figures, at_half = defaultdict(list), defaultdict(Outcome)
        for _ in range(options.rounds):
            for case, (traffic, connections) in cases.items():
                for name in order:
                    if case == CHANGED or name in (EARLIER, OURS, ON_EARLIER_MODEL):
                        if case == UNCHANGED:
                            comparison.fill_cache(servers[name].url, traffic)
                        timing = turns[name](traffic, connections, options.seconds)
                        figures[name, case].append(timing.p50_ms if connections == 1 else timing.per_second)
            for name in (EARLIER, OURS):
                peak = figures[name, CHANGED][-1]
                at_half[name].replies += half_load(servers[name], changed, peak, options.seconds).replies
            order.reverse()
        backends = {name: server.http.get("/model").json()["backend"] for name, server in servers.items()}
    report(backends | ({LITSERVE: "onnx"} if LITSERVE in turns else {}), list(cases), dict(figures))
    for name, outcome in at_half.items():
        print(f"{name}, changed, at half of its peak rate: {describe_tail(outcome)}")


def report(backends, cases, figures):
    def cell(name, case):
        if (name, case) not in figures:
            return ""
        return f"{statistics.median(figures[name, case]):,.{2 if case in (ALONE, SHORT) else 0}f}"

    rows = [[name, backend, *(cell(name, case) for case in cases)] for name, backend in backends.items()]
    print_table(["server", "backend", *cases], rows)
    rows = []
    for case, name, other in RATIOS:
        if (other, case) in figures:
            ratios = list(map(truediv, figures[name, case], figures[other, case]))
            spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
            rows.append([case, name, other, f"{statistics.median(ratios):.2f}", spread])
    print_table(["measure", "of", "over", "median of the rounds' ratios", "range"], rows)
