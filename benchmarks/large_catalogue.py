"""Measure a large model's index against an exact scan: its speed, and what it keeps of the exact lists.

    python -m benchmarks.large_model FOLDER
    python -m benchmarks.large_catalogue FOLDER/models

Our time is a whole call on a history that has changed: ids, network, search, blend and titles. The scan's time is
NumPy's product and partition alone. "No index" is the same whole call as it runs without the [ann] extra.
The users are new to the model. Times are the CPU's, on one thread, and the three take turns.
"""

import argparse
import statistics
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.machine import print_machine
from dht4rec.data import generate_shop, read_events
from dht4rec.model import History, Item, Query, Recommender
from dht4rec.model.artifacts import versions
from dht4rec.model.artifacts.manifest import read_manifest
from dht4rec.model.retrieval.exact import ExactRetriever
from dht4rec.model.runtimes.opening import open_backend
from dht4rec.model.trained.model import TrainedModel

QUERIES_PER_TURN = 20
EXACT_PER_TURN = 3


def new_histories(users, item_count):
    with tempfile.TemporaryDirectory() as shop:
        events = read_events(generate_shop(shop, users=users, items=item_count, seed=1)[0]).events
    by_user = events.partition_by("user_id")
    return [History(user["item_id"].to_list(), user["timestamp_ms"].to_numpy()) for user in by_user]


def timed(call, *arguments, clock=time.thread_time):
    started = clock()
    return call(*arguments), clock() - started


def load_beside_another_thread(version):
    """Return the recommender, the seconds that loading took, and the longest that the other thread waited."""
    loaded, waits = [], []

    def load():
        loaded.append(Recommender.load(version, threads=1, cache_size=0))
        loaded[0].warm()

    loader = threading.Thread(target=load)
    loader.start()
    while loader.is_alive():
        waits.append(timed(time.sleep, 0.001, clock=time.perf_counter)[1])
    return loaded[0], sum(waits), max(waits)


def favourite_category(recommender, history):
    items = filter(None, map(recommender.item, history.item_ids))
    return [name for name, _ in Counter(name for item in items for name in item.categories).most_common(1)]


def compare(indexed, exact, table, queries):
    def scan(interest):
        return (table.vectors @ interest + table.biases).argpartition(-10)[-10:]

    def median_seconds(call, arguments):
        return statistics.median(timed(call, argument)[1] for argument in arguments)

    answers, turns = [], []
    for first in range(0, len(queries), QUERIES_PER_TURN):
        batches = [[query] for query in queries[first : first + QUERIES_PER_TURN]]
        found, seconds = zip(*(timed(indexed.recommend_batch, batch) for batch in batches), strict=True)
        answers += [answer for (answer,) in found]
        turns.append(
            (
                statistics.median(seconds),
                median_seconds(exact.recommend_batch, batches[:EXACT_PER_TURN]),
                median_seconds(scan, table.vectors[:EXACT_PER_TURN]),
            )
        )
    kept = [
        item.item_id in {found.item_id for found in answer.items}
        for answer, wanted in zip(answers, exact.recommend_batch(queries), strict=True)
        for item in wanted.items
    ]
    full = np.mean([len(answer.items) == queries[0].k for answer in answers])
    times = " | ".join(f"{seconds * 1e3:.1f}" for seconds in np.median(turns, axis=0))
    times_faster = statistics.median(scanned / ours for ours, _, scanned in turns)
    return f"{times} | {times_faster:.1f} | {np.mean(kept):.2%} | {full:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--users", type=int, default=200)
    options = parser.parse_args()
    print_machine()

    version = versions.resolve(options.model)
    manifest = read_manifest(version)
    model = TrainedModel.load(version, manifest)
    runtime, _ = open_backend(version, manifest, model.table, "auto", "cpu", threads=1)
    exact = Recommender(model, runtime, ExactRetriever(model.table))
    indexed, load_seconds, longest_wait = load_beside_another_thread(version)
    print(f"{manifest.item_count:,} items, {manifest.index}, {', '.join(manifest.trained_parts)}")
    print(f"Verified, loaded and warm in {load_seconds:.2f} s. Longest wait: {longest_wait * 1e3:.0f} ms")

    histories = new_histories(2 * options.users, manifest.item_count)
    # A process pays once for each page of the model's files that it touches. Other users come first for that.
    histories, earlier = histories[: options.users], histories[options.users :]
    for history in earlier:
        indexed.recommend(history)
    on_sale = [model.table.read_item(row) for row in range(0, manifest.item_count, 100)]
    for recommender in (exact, indexed):
        recommender.update_items(Item(item.item_id, None, (*item.categories, "Sale")) for item in on_sale)
    category = indexed.categories(1)
    cases = {
        "top 10": lambda history: Query(history),
        "top 100": lambda history: Query(history, k=100),
        "one category": lambda history: Query(history, categories=category),
        "all but the user's favourite category": lambda history: Query(
            history, exclude_categories=favourite_category(indexed, history)
        ),
        "a category of 1% of the items": lambda history: Query(history, categories=["Sale"]),
    }
    print(
        "\n| query | median, ms | no index | the scan | x the scan | exact list kept | lists that are full |"
    )
    print("|---|---|---|---|---|---|---|")
    for name, make_query in cases.items():
        print(
            f"| {name} | {compare(indexed, exact, model.table, list(map(make_query, histories)))} |",
            flush=True,
        )

    # The index scores the items with the highest biases exactly. Without them, its scan is on its own.
    head = np.argsort(-model.table.biases)[: manifest.item_count // 100].tolist()
    for recommender in (exact, indexed):
        recommender.update_items(Item(model.table.ids[row], available=False) for row in head)
    cells = compare(indexed, exact, model.table, list(map(Query, histories)))
    print(f"| the 1% of items with the highest biases unavailable | {cells} |")


if __name__ == "__main__":
    main()
