"""Live counts in a real service: whether its lists score as the report's do, and how soon an item trends."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from benchmarks.accuracy.runs import index_lists, print_table, record_of
from dht4rec.data import write_events
from dht4rec.training.metrics import Targets
from tests.support.redis import RedisServer, wait_for
from tests.support.server import Server

K = 10
IDLE_SECONDS = 25


def replay(runs, name):
    split, version = runs.split(name), runs.version(name)
    sequences, cases, events = split.sequences, split.test, runs.log(name).events
    cases = cases.take(sequences.timestamps_ms[cases.starts].argsort(kind="stable"))
    moments_ms = sequences.timestamps_ms[cases.starts].tolist()
    is_earlier = pl.col("timestamp_ms") < moments_ms[0]
    later = events.filter(~is_earlier).sort("timestamp_ms", maintain_order=True)
    sent_by = later["timestamp_ms"].to_numpy().searchsorted(moments_ms).tolist()
    posted = later.select("user_id", "item_id", "type", timestamp="timestamp_ms").to_dicts()

    with TemporaryDirectory() as folder:
        store, earlier = f"sqlite:///{folder}/store.db", Path(folder) / "earlier.parquet"
        write_events(earlier, [events.filter(is_earlier)])
        subprocess.run([sys.executable, "-m", "dht4rec.cli", "import", earlier, "--store", store], check=True)
        lists, sent = [], 0
        with Server(folder, model=version, store=store) as server:
            for user, at_ms, due in zip(cases.users.tolist(), moments_ms, sent_by, strict=True):
                if due > sent:
                    server.http.post("/events", json={"events": posted[sent:due]}).raise_for_status()
                    sent = due
                lists.append(server.recommended_ids(user_id=sequences.user_ids[user], k=K, at=at_ms))

    served = Targets.of(sequences, cases).mean_ndcg(index_lists(lists, sequences, K))
    offline = record_of(version)["metrics"]["results"]["dht4rec"]["ndcg"]
    print_table(
        ["log", "cases", "offline", "over HTTP", "difference"],
        [[name, len(cases), offline, served, f"{served / offline - 1:+.2%}"]],
    )


def trending(runs, name):
    """An item with no title is opened on one replica, and looked for on another that had been left idle."""
    with (
        TemporaryDirectory() as folder,
        RedisServer(Path(folder) / "redis") as redis,
        Server(f"{folder}/first", model=runs.version(name), store=redis.url) as first,
        Server(f"{folder}/second", model=runs.version(name), store=redis.url) as second,
    ):

        def post(users, item_id):
            now_ms = int(time.time() * 1000)
            events = [
                {"user_id": user, "item_id": item_id, "timestamp": now_ms - place}
                for place, user in enumerate(users)
            ]
            first.http.post("/events", json={"events": events}).raise_for_status()

        def listed():
            return second.recommended_ids(kind="trending", k=3)

        time.sleep(IDLE_SECONDS)
        readers, started = [f"reader {number}" for number in range(50)], time.monotonic()
        post(readers, "story")
        wait_for(lambda: "story" in listed(), "the story to trend")
        seconds = time.monotonic() - started
        post(readers[:40], "runner-up")
        for _ in range(10):
            post(readers[:40], "runner-up")
            post(["crawler"] * 1000, "pushed")
        time.sleep(5)
        print_table(["seconds to trend", "the list after resends and a crawler"], [[seconds, listed()]])
