"""Are the reasons faithful, and what do they and the interests cost?

    python -m benchmarks.explanations faithfulness MODEL EVENTS [--where TEST]
    python -m benchmarks.explanations cost MODEL EVENTS

Faithfulness: for each of a user's top 10, remove the events on the items that its reason names, and see how far
its final score drops. Compare with removing as many of the latest events.
"""

import argparse
import ctypes
import http.client
import json
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks.machine import print_machine
from dht4rec.data import read_events
from dht4rec.model import Event, History, Query, Recommender
from tests.support.server import Server

STORED_EVENTS = 1000
RESAMPLES = 2000
SETTLING_SECONDS = 0.01
"""The server has some work left after its reply."""


def histories(arguments: argparse.Namespace) -> dict[str, list[Event]]:
    """A random sample of the users."""
    events = read_events(arguments.events, where=arguments.where).events
    by_user = {}
    for (user_id,), rows in events.group_by("user_id", maintain_order=True):
        # The thresholds were chosen on the MovieLens users 1, 5, 9 and so on, so they are left out.
        if not (user_id.isdecimal() and int(user_id) % 4 == 1):
            by_user[user_id] = rows
    return {
        user_id: list(map(Event, *by_user[user_id].tail(STORED_EVENTS)["item_id", "timestamp_ms", "type"]))
        for user_id in np.random.default_rng(0).permutation(list(by_user))[: arguments.users].tolist()
    }


def score_drops(recommender: Recommender, events: list[Event]) -> Iterator[tuple[str, list[float] | None]]:
    """Yield each item's kind of reason and, if it names events, their number and the two drops."""
    at_ms = events[-1].timestamp_ms
    by_named = defaultdict(list)
    for item in recommender.recommend_batch([Query(History.of(events), explain=True, at_ms=at_ms)])[0].items:
        assert item.reason is not None
        by_named[item.reason.kind, frozenset(item.reason.item_ids)].append(item)
    for (kind, named), items in by_named.items():
        without_named = [event for event in events if event.item_id not in named]
        count, ids = len(events) - len(without_named), [item.item_id for item in items]
        queries = [
            Query(History.of(left), k=len(ids), candidates=ids, at_ms=at_ms)
            for left in (without_named, events[: len(events) - count])
        ]
        answers = recommender.recommend_batch(queries) if count else []
        # The popular list's scores are on another scale.
        is_comparable = answers and all(answer.source == "model" for answer in answers)
        scores = [{item.item_id: item.score for item in answer.items} for answer in answers]
        for item in items:
            yield (
                kind,
                [count, *(item.score - after[item.item_id] for after in scores)] if is_comparable else None,
            )


def faithfulness(arguments: argparse.Namespace) -> None:
    recommender = Recommender.load(arguments.model, threads=1)
    by_user = [list(score_drops(recommender, events)) for events in histories(arguments).values()]
    kinds = Counter(kind for kind, _ in chain(*by_user))
    print(f"Model {recommender.version}: {kinds.total():,} recommendations to {len(by_user):,} users.\n")
    print("| reason | share | measured | events | drop without them | without the latest | ratio | lowered |")
    print("|---|---|---|---|---|---|---|---|")
    for name, total in [*kinds.most_common(), ("all", kinds.total())]:
        cases = [drops for kind, drops in chain(*by_user) if drops and name in (kind, "all")]
        print(f"| {name} | {total / kinds.total():.0%} | {len(cases) / total:.0%} |", end="")
        if cases:
            count, named, latest = np.mean(cases, axis=0)
            lowered = np.mean([drop > 0 for _, drop, _ in cases])
            print(
                f" {count:.1f} | {named:.3f} | {latest:.3f} | {named / latest:.2f} | {lowered:.1%} |", end=""
            )
        print()
    totals = np.array(
        [np.sum([[0, 0, 0]] + [drops for _, drops in user if drops], axis=0) for user in by_user]
    )
    resampled = totals[np.random.default_rng(0).integers(len(totals), size=(RESAMPLES, len(totals)))].sum(
        axis=1
    )
    # Removing the latest events may on average raise a score, so bound the inverse, which cannot blow up.
    high, low = np.percentile(resampled[:, 2] / resampled[:, 1], [97.5, 2.5])
    print(f"\nThe ratio's 95% interval: from {1 / high:.2f}" + (f" to {1 / low:.2f}." if low > 0 else " up."))


def cpu_clock(pid: int) -> int:
    """Unlike the time of day, it does not run while other programs do."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return clock.value


def cost(arguments: argparse.Namespace) -> None:
    users = {user_id: events for user_id, events in histories(arguments).items() if len(events) > 2}
    everything = list(chain(*users.values()))
    for number, start in enumerate(range(0, len(everything) - STORED_EVENTS, STORED_EVENTS // 2)):
        events = everything[start : start + STORED_EVENTS]
        times = sorted(event.timestamp_ms + offset for offset, event in enumerate(events))
        users[f"long-{number}"] = list(map(Event, (event.item_id for event in events), times))

    milliseconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Server(folder, model=arguments.model) as server:

        def post(user_id: str, events: list[Event]) -> None:
            rows = [
                {"user_id": user_id, "item_id": item, "timestamp": stamp, "type": type}
                for item, stamp, type in events
            ]
            server.http.post("/events", json={"events": rows}).raise_for_status()

        for user_id, events in users.items():
            post(user_id, events[:-2])
        connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        (clock,) = map(cpu_clock, server.worker_pids())

        def ask(case: tuple[str, bool], path: str, body: dict[str, object] | None = None) -> None:
            before = time.clock_gettime(clock)
            headers = {"Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            reply = connection.getresponse()
            reply.read()
            assert reply.status == 200
            time.sleep(SETTLING_SECONDS)
            milliseconds[case].append(1000 * (time.clock_gettime(clock) - before))

        for user_id, events in users.items():
            is_long = user_id.startswith("long-")
            name = "The interests of 1,000 events" if is_long else "`explain`"
            plain = ("/recommend", {"user_id": user_id})
            other = (
                (f"/users/{user_id}/interests", None)
                if is_long
                else ("/recommend", {**plain[1], "explain": True})
            )
            # Each has an event of its own, or the second would find the first one's work in a cache.
            for is_other, request, event in zip((False, True), (plain, other), events[-2:], strict=True):
                post(user_id, [event])
                time.sleep(SETTLING_SECONDS)
                ask((f"{name}, a changed history", is_other), *request)
                ask((f"{name}, an unchanged history", is_other), *request)
        connection.close()

    print("| the server's median CPU time | a plain request | this | ratio |\n|---|---|---|---|")
    for case in dict.fromkeys(case for case, _ in milliseconds):
        plain, other = (np.median(milliseconds[case, is_other]) for is_other in (False, True))
        print(f"| {case} | {plain:.2f} ms | {other:.2f} ms | {other / plain:.1f} |")


if __name__ == "__main__":
    measures = {"faithfulness": faithfulness, "cost": cost}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("events")
    parser.add_argument("--where", action="append", default=[])
    parser.add_argument("--users", type=int, default=300)
    arguments = parser.parse_args()
    print_machine()
    measures[arguments.measure](arguments)
