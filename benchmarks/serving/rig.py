"""What the measurements share. A server runs on one core; Redis and whatever sends requests run on the other."""

import json
import os
import statistics
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.load import http_request, run_load
from benchmarks.stores import short_user_id
from tests.support.server import Server

SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]
ON_SERVER_CORE = ("taskset", "-c", str(SERVER_CORE))
BUSY_CONNECTIONS = 32

_fresh_times_ms = count(1_710_000_000_000, 10_000_000)


@dataclass(frozen=True)
class Traffic:
    """Requests that go round the stored users.

    With `new_item`, each request adds an event on it at a time never used before. The history is then new
    to the server, as after a write, and the network has to run.
    """

    users: int
    new_item: str | None = None
    scenario: str | None = None
    first_user: int = 0

    def bodies(self, number):
        first_ms = next(_fresh_times_ms)
        for step in range(number):
            body = {"user_id": short_user_id(self.first_user + step * 7919 % self.users)}
            if self.new_item:
                body["history"] = [{"item_id": self.new_item, "timestamp": first_ms + step}]
            yield body | ({"scenario": self.scenario} if self.scenario else {})

    def requests(self, number):
        return [http_request("POST", "/recommend", body) for body in self.bodies(number)]


class Timing(NamedTuple):
    per_second: float
    p50_ms: float
    p99_ms: float

    @classmethod
    def median_of(cls, timings):
        return cls(*map(statistics.median, zip(*timings, strict=True)))


def start_service(folder, model, store, prefix=ON_SERVER_CORE, **settings):
    """The service as shipped: every setting but the store and the port keeps its default."""
    return Server(folder, model=model, store=store, threads=None, prefix=prefix, **settings)


def listed_items(url, bodies):
    with httpx.Client(base_url=url, timeout=60, verify=False) as client:
        replies = [client.post("/recommend", json=body).raise_for_status().json() for body in bodies]
    return [[item["item_id"] for item in reply["items"]] for reply in replies]


def wrk(url, traffic, connections, seconds):
    script = Path(__file__).with_name("recommend.lua")
    arguments = [traffic.users, traffic.first_user, traffic.scenario or ""]
    arguments += [traffic.new_item, next(_fresh_times_ms)] if traffic.new_item else []
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s", "-s", script]
    command += [f"{url}/recommend", "--", *map(str, arguments)]
    result = json.loads(subprocess.run(command, check=True, capture_output=True).stdout.splitlines()[-1])
    assert result["requests"] and not result["errors"], f"{url}: {result}"
    # The answer to this comes after those that wrk left in flight, which would disturb the next run.
    listed_items(url, [{"user_id": "nobody"}])
    return Timing(result["requests"] / result["seconds"], result["p50_ms"], result["p99_ms"])


def wrk_service(server, traffic, connections, seconds):
    """Also checks, by the service's metrics, that the network ran once for every request or for none."""

    def counts():
        names = ("model_rows_total", "cache_hits_total", "degraded_total")
        return [server.metric(name) for name in names]

    before = counts()
    timing = wrk(server.url, traffic, connections, seconds)
    rows, hits, degraded = (after - earlier for after, earlier in zip(counts(), before, strict=True))
    expected, unexpected = (rows, hits) if traffic.new_item else (hits, rows)
    assert expected >= timing.per_second * seconds * 0.99, (rows, hits)
    assert not unexpected and not degraded, (rows, hits, degraded)
    return timing


def half_load(server, traffic, peak_rate, seconds):
    """Requests arrive evenly, whether or not earlier ones have been answered."""
    rate = peak_rate / 2
    outcome = run_load(server.url, traffic.requests(int(rate * seconds) + 1), rate=rate, seconds=seconds)
    assert set(outcome.statuses()) == {200}, outcome.statuses()
    return outcome


def describe_tail(outcome):
    p50, p99 = outcome.latency_ms(0.5), outcome.latency_ms(0.99)
    return f"median {p50:.2f} ms, p99 {p99:.2f} ms, which is {p99 / p50:.1f} x the median"


def print_table(header, rows):
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)
