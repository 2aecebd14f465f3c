"""The service is given too much to do."""

import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from time import perf_counter

from benchmarks.faults.rig import (
    ITEMS,
    USERS,
    Writers,
    all_answered,
    connect,
    load,
    numbered_event,
    post,
    recommendations,
    resident_mb,
    write_benchmark_model,
)
from benchmarks.load import Outcome, http_request, run_load
from benchmarks.stores import START_MS, short_user_id
from dht4rec.model.artifacts import versions
from tests.support.redis import wait_for

READS_PER_SECOND = 100
LEVEL = 1.1
"""Memory counts as level while it stays within this factor."""


def promotions(rig):
    models = rig.folder / "models"
    write_benchmark_model(models)
    folders = [write_benchmark_model(models, seed=seed + 1, promote=False) for seed in range(50)]
    damaged = folders[25]
    largest = max(damaged.glob("*.onnx"), key=lambda path: path.stat().st_size)
    os.truncate(largest, largest.stat().st_size // 2)
    server = rig.serve_known_users(rig.store_url("redis"), model=models, workers=2)
    workers, memory, swaps = server.worker_pids(), [], 0

    with load(server, recommendations(), READS_PER_SECOND) as reads:
        for folder in folders:
            if folder == damaged:
                # `promote` would refuse it, so this stands for damage on the way to the replica.
                (models / "next").write_text(folder.name)
                (models / "next").replace(models / versions.CURRENT)
                wait_for(lambda: server.metric("model_refusals_total") >= len(workers), "the refusal")
            else:
                versions.promote(models, folder.name)
                swaps += len(workers)
                wait_for(
                    lambda swaps=swaps: server.log_text().count("went live") >= swaps + len(workers),
                    "the swap",
                )
            memory.append(max(map(resident_mb, workers)))

    yield all_answered(reads)
    swapped, refused = server.metric("model_swaps_total"), server.metric("model_refusals_total")
    yield (swapped, refused) == (98, 2), f"2 workers: {swapped:.0f} swaps, {refused:.0f} refusals"
    early, late = statistics.median(memory[10:20]), statistics.median(memory[40:])
    yield (
        late <= LEVEL * early,
        (
            f"a worker's memory: {memory[0]:.0f} MB after the first, {early:.0f} MB over promotions 11 to 20, "
            f"{late:.0f} MB over 41 to 50"
        ),
    )


def _changed_requests():
    """Each adds another inline event to a stored history, so that no cache can answer it."""
    for number in itertools.count():
        body = {"user_id": short_user_id(number % USERS), "history": [str(number // USERS + 1)]}
        yield http_request("POST", "/recommend", body)


def _peak_rate(server, requests):
    """All the requests are due at once and wait for 32 connections, which makes a closed loop."""
    outcome = run_load(server.url, requests, rate=40_000, seconds=0.1, connections=32)
    ends = sorted(reply.sent_at + reply.seconds for reply in outcome.replies if reply.status == 200)
    return len(ends) / (ends[-1] - min(reply.sent_at for reply in outcome.replies))


def overload(rig):
    cores = sorted(os.sched_getaffinity(0))
    rig.callback(os.sched_setaffinity, 0, cores)
    os.sched_setaffinity(0, cores[-1:])  # Redis and the load share one core, and the service has another.
    server = rig.serve_known_users(rig.store_url("redis"), prefix=["taskset", "-c", str(cores[0])])
    requests = _changed_requests()
    peak = max(_peak_rate(server, list(itertools.islice(requests, 5000))) for _ in range(2))
    # The flood outlasts its 20 s while the other loads end, and a request sent twice would find the cache.
    flooding, following = (list(itertools.islice(requests, round(peak * n))) for n in (120, 2))
    memory, rows_before = [resident_mb(server.process.pid)], server.metric("model_rows_total")

    probes = [http_request("GET", path) for path in ("/healthz", "/readyz", "/metrics")]
    malformed = [http_request("POST", "/recommend", {}).replace(b"{}", b"{{")]
    with ExitStack() as loads:
        flood = loads.enter_context(load(server, flooding, 3 * peak))
        probed = loads.enter_context(load(server, probes, 6))
        unparsed = loads.enter_context(load(server, malformed, 10))
        for _ in range(20):
            time.sleep(1)
            memory.append(resident_mb(server.process.pid))
    calm_from = max(reply.sent_at for reply in flood.replies)
    after = run_load(server.url, following, rate=peak / 4, seconds=4)
    rows = server.metric("model_rows_total") - rows_before

    sent = len(flood.replies) / flood.seconds
    served = flood.statuses()[200] + after.statuses()[200]
    yield (
        sent >= 2.95 * peak and rows == served,
        (
            f"peak {peak:,.0f}/s; sent {sent:,.0f}/s for {flood.seconds:.0f} s, at most "
            f"{1000 * flood.worst_lateness_seconds:.0f} ms late; {rows:,.0f} model rows for {served:,} answers"
        ),
    )
    yield (
        set(flood.statuses()) == {200, 503} and not flood.degraded(),
        (
            f"{dict(flood.statuses())}, {flood.degraded()} degraded; p99 {flood.latency_ms(0.99):.0f} ms for 200; "
            f"median {flood.latency_ms(0.5, 503):.0f} ms and p99 {flood.latency_ms(0.99, 503):.0f} ms for 503"
        ),
    )
    yield flood.rate() >= peak / 2, f"200 at {flood.rate():,.0f}/s, {flood.rate() / peak:.0%} of peak"
    yield (
        unparsed.statuses()[503] > 0,
        f"malformed bodies, which get 422 if parsed: {dict(unparsed.statuses())}",
    )
    yield (
        set(probed.statuses()) == {200} and probed.latency_ms(1) < 1000,
        (f"probes and metrics: {dict(probed.statuses())}, slowest {probed.latency_ms(1):.0f} ms"),
    )
    yield (
        max(memory[10:]) <= LEVEL * memory[10],
        (
            f"memory: {memory[0]:.0f} MB before, {memory[10]:.0f} MB after 10 s, {memory[-1]:.0f} MB after 20 s"
        ),
    )
    troubled = [reply.sent_at for reply in after.replies if reply.status != 200 or reply.seconds > 0.1]
    normal = max(troubled, default=after.replies[0].sent_at) - calm_from
    settled = Outcome([reply for reply in after.replies if reply.sent_at > calm_from + normal])
    yield (
        normal < 3,
        f"normal {normal:.1f} s after the flood, with a median of {settled.latency_ms(0.5):.1f} ms",
    )


def _large_posts(rng):
    """Three shapes: many new users, one bot, and late events that land in the middle of full histories."""
    full_users = [short_user_id(number) for number in range(USERS)]
    shapes = [
        lambda: (f"new-{rng.random()}", None),
        lambda: ("bot", None),
        lambda: (rng.choice(full_users), START_MS + rng.randrange(60_000_000)),
    ]
    for shape in shapes * 4:
        events = [shape() for _ in range(10_000)]
        listed = [
            {"user_id": user, "item_id": str(rng.randrange(ITEMS) + 1), "timestamp": at}
            for user, at in events
        ]
        yield json.dumps({"events": listed}).encode()


def large_posts(rig, *, store):
    server = rig.serve_known_users(rig.store_url(store), events=1000)
    bodies = list(_large_posts(random.Random(0)))

    def send(body):
        with connect(server) as connection:
            return post(connection, "/events", body)[0]

    with load(server, recommendations(), READS_PER_SECOND) as reads, ThreadPoolExecutor(3) as threads:
        time.sleep(0.5)
        began = perf_counter()
        statuses = Counter(threads.map(send, bodies))
        seconds = perf_counter() - began
    yield set(statuses) == {200}, f"posts of 10,000 events, 3 at a time: {dict(statuses)} in {seconds:.1f} s"
    yield all_answered(reads)


def import_while_serving(rig):
    url, log = rig.store_url("sqlite"), rig.folder / "log.csv"
    rows = (f"i{number // 50},{number % ITEMS + 1},{START_MS + number}\n" for number in range(1_000_000))
    log.write_text("user_id,item_id,timestamp\n" + "".join(rows))
    server = rig.serve_known_users(url)
    events = [numbered_event(number, users=100) for number in range(20_000)]
    with (
        load(server, recommendations(), READS_PER_SECOND) as reads,
        Writers(server, events, threads=4, pause_seconds=0.04) as writers,
    ):
        command = [sys.executable, "-m", "dht4rec.cli", "import", str(log), "--store", url]
        printed = subprocess.run(command, capture_output=True, text=True).stdout
    yield "Added 1,000,000 events" in printed, printed.partition(" to ")[0]
    yield all_answered(reads)
    slowest_ms = 1000 * max(ended - sent for sent, ended, *_ in writers.attempts)
    yield (
        set(writers.statuses()) == {200},
        f"/events: {dict(writers.statuses())}, slowest {slowest_ms:.0f} ms",
    )
    yield writers.all_stored_once()
