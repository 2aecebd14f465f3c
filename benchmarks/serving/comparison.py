"""The service beside LitServe, FastAPI with PyTorch, and an empty route, on the users of a real log."""

import asyncio
import os
import signal
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx

from benchmarks.load import run_load
from benchmarks.serving.rig import (
    BUSY_CONNECTIONS,
    ON_SERVER_CORE,
    Timing,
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
from tests.support.redis import RedisServer, unused_port, wait_for

OURS, PYTORCH, EMPTY = "dht4rec", "FastAPI, eager PyTorch", "FastAPI, empty route"
CASES = [(case, clients) for case in ("changed", "unchanged") for clients in (BUSY_CONNECTIONS, 1)]
LITSERVE_TRIED = [
    (batch, wait, fast_queue)
    for fast_queue in (True, False)
    for batch, wait in [
        (1, 0),
        (8, 0.002),
        (16, 0),
        (16, 0.002),
        (16, 0.01),
        (32, 0.002),
        (32, 0.01),
        (32, 0.05),
    ]
]
LITSERVE_BEST = [(1, 0, True), (32, 0.01, True)]
"""Of those tried, the best for one client and the best for throughput."""


def litserve_peers(python, settings):
    return {
        f"LitServe, batch {batch}, wait {wait * 1000:g} ms{', fast queue' * fast_queue}": [
            *(python, "litserve", f"--batch={batch}", f"--batch-timeout={wait}"),
            *["--fast-queue"] * fast_queue,
        ]
        for batch, wait, fast_queue in settings
    }


@contextmanager
def running_peer(command, model, store):
    """Yield its URL and its process group."""
    python, *arguments = command
    url = f"http://127.0.0.1:{(port := unused_port())}"
    arguments += [f"--model={model}", f"--store={store}", f"--port={port}"]
    process = subprocess.Popen(
        [*ON_SERVER_CORE, python, "-m", "benchmarks.serving.peers", *arguments],
        cwd=Path(__file__).parents[2],
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )

    def answers():
        assert process.poll() is None, f"{arguments[0]} ended"
        with suppress(httpx.TransportError):
            return httpx.post(f"{url}/recommend", json={"user_id": "nobody"}, verify=False).is_success

    try:
        wait_for(answers, arguments[0], seconds=180)
        yield url, process.pid
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


async def store_log(url, events_path):
    """Return the number of users, and an item that the log knows."""
    events = read_events(events_path).events
    users = events.select("user_id", "item_id", "timestamp_ms").partition_by("user_id", include_key=False)
    histories = {short_user_id(n): [Event(*row) for row in rows.iter_rows()] for n, rows in enumerate(users)}
    async with open_store(url, PATIENT) as store:
        await store.append(histories)
    return len(users), events["item_id"].mode().min()


def require_same_items(name, url, bodies, expected):
    """Runtimes round differently, so two items that nearly tie may change places in the odd list."""
    same = sum(got == wanted for got, wanted in zip(listed_items(url, bodies), expected, strict=True))
    assert same >= 0.97 * len(bodies), f"{name} returns other items in {len(bodies) - same} lists"


def compare(folder, options):
    peers = litserve_peers(options.litserve_python or sys.executable, LITSERVE_BEST)
    peers |= {PYTORCH: [sys.executable, "pytorch"], EMPTY: [sys.executable, "empty"]}
    with ExitStack() as stack:
        redis = stack.enter_context(RedisServer(folder / "redis"))
        users, item = asyncio.run(store_log(redis.url, options.events))
        traffic = {"changed": Traffic(users, item), "unchanged": Traffic(users)}
        service = stack.enter_context(start_service(folder / "service", options.model, redis.url))
        sample = [*traffic["changed"].bodies(50), *traffic["unchanged"].bodies(50)]
        expected = listed_items(service.url, sample)
        assert all(len(items) == 10 for items in expected)

        # Servers take turns, so that a slow spell of the machine falls on all. Those that wait are stopped,
        # since LitServe uses the processor even when idle.
        servers = {OURS: (service.url, service.process.pid, partial(wrk_service, service))}
        os.killpg(service.process.pid, signal.SIGSTOP)
        for name, command in peers.items():
            url, group = stack.enter_context(running_peer(command, options.model, redis.url))
            if name != EMPTY:
                require_same_items(name, url, sample, expected)
            servers[name] = (url, group, partial(wrk, url))
            os.killpg(group, signal.SIGSTOP)

        rounds = defaultdict(list)
        for _ in range(options.rounds):
            for name, (url, group, measure) in servers.items():
                os.killpg(group, signal.SIGCONT)
                for case, clients in CASES:
                    if (case, clients) == ("unchanged", BUSY_CONNECTIONS) and name not in (PYTORCH, EMPTY):
                        fill_cache(url, traffic[case])
                    rounds[name, case, clients].append(measure(traffic[case], clients, options.seconds))
                os.killpg(group, signal.SIGSTOP)
        timings = {key: Timing.median_of(timed) for key, timed in rounds.items()}
        report(list(servers), timings)

        os.killpg(service.process.pid, signal.SIGCONT)
        for case in traffic:
            fill_cache(service.url, traffic["unchanged"])
            peak = timings[OURS, case, BUSY_CONNECTIONS].per_second
            outcome = half_load(service, traffic[case], peak, options.seconds * 3)
            print(f"{case.capitalize()}, {peak / 2:,.0f} arrivals/s: {describe_tail(outcome)}")


def fill_cache(url, traffic):
    """Ask for every user, as fast as the server answers."""
    requests = traffic.requests(traffic.users)
    run_load(url, requests, rate=10 * len(requests), seconds=0.15, connections=BUSY_CONNECTIONS)


def report(names, timings):
    for case in ("changed", "unchanged"):
        rows = []
        for name in names:
            busy, alone = timings[name, case, BUSY_CONNECTIONS], timings[name, case, 1]
            times = (busy.p50_ms, busy.p99_ms, alone.p50_ms, alone.p99_ms)
            rows.append([name, f"{busy.per_second:,.0f}", *(f"{ms:.2f}" for ms in times)])
        print_table([case, "requests/s", "p50, ms", "p99, ms", "one client: p50", "p99"], rows)

    def rate(name, case):
        return timings[name, case, BUSY_CONNECTIONS].per_second

    litserve = [name for name in names if name.startswith("LitServe")]
    best_rate = max(rate(name, "changed") for name in litserve)
    best_median = min(timings[name, "changed", 1].p50_ms for name in litserve)
    print(f"Changed, throughput: {rate(OURS, 'changed') / best_rate:.2f} x LitServe")
    print(f"Changed, throughput: {rate(OURS, 'changed') / rate(PYTORCH, 'changed'):.2f} x {PYTORCH}")
    print(f"Unchanged, throughput: {rate(OURS, 'unchanged') / rate(EMPTY, 'unchanged'):.0%} of the ceiling")
    print(f"Changed, one client: {timings[OURS, 'changed', 1].p50_ms / best_median:.0%} of LitServe's median")


def tune_litserve(folder, options):
    rows = []
    with RedisServer(folder / "redis") as redis:
        traffic = Traffic(*asyncio.run(store_log(redis.url, options.events)))
        for name, command in litserve_peers(
            options.litserve_python or sys.executable, LITSERVE_TRIED
        ).items():
            with running_peer(command, options.model, redis.url) as (url, _):
                alone, busy = (
                    wrk(url, traffic, clients, options.seconds) for clients in (1, BUSY_CONNECTIONS)
                )
            rows.append([name, f"{busy.per_second:,.0f}", f"{alone.p50_ms:.2f}"])
    print_table(["changed", "requests/s", "one client: p50, ms"], rows)
