"""Are the reasons faithful, and what do they cost?

    python -m benchmarks.explanations faithfulness MODEL EVENTS
    python -m benchmarks.explanations time MODEL EVENTS

Faithfulness: for each of a user's top 10, remove the events that its reason names and see how far its score
drops. Compare with removing as many of the latest events, and as many random events of the window.
"""

import argparse
import http.client
import json
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from dht4rec.data import read_events
from dht4rec.model import Event, History, Query, Recommender
from tests.support.server import Server

RANDOM_DRAWS = 3
RESAMPLES = 2000
TIMED_USERS = 300


def histories(events_path: str, recommender: Recommender) -> Iterator[tuple[str, list[Event]]]:
    """Yield each user's usable events, so that the last of them are the tree's leaves."""
    events = read_events(events_path).events
    for (user_id,), rows in events.group_by("user_id", maintain_order=True):
        # The method was chosen on the MovieLens users 1, 5, 9 and so on, so they are left out.
        if user_id.isdecimal() and int(user_id) % 4 == 1:
            continue
        steps = dict.fromkeys(map(Event, rows["item_id"], rows["timestamp_ms"]))
        yield user_id, [event for event in steps if recommender.was_trained_on(event.item_id)]


def score_drops(
    recommender: Recommender, user_id: str, events: list[Event], random: np.random.Generator
) -> Iterator[tuple[float, float, float, int, bool]]:
    """Yield for each item its drop without the named, the latest and random events, and what was named."""
    answer = recommender.recommend(History.of(events), user_id=user_id, explain=True, include_tree=True)
    if answer.tree is None:
        return
    length = answer.tree.length
    nodes = {node.id: node for node in answer.tree.nodes()}
    explained = defaultdict(list)
    for item in answer.items:
        assert item.because is not None
        explained[nodes[item.because.node]].append(item)

    def without(leaves: Iterable[int]) -> History:
        gone = {len(events) - length + leaf for leaf in leaves}
        return History.of(event for position, event in enumerate(events) if position not in gone)

    for node, items in explained.items():
        if node.size == len(events):
            continue  # With no event left there is no model score to compare.
        removals: list[Iterable[int]] = [range(node.start, node.end), range(length - node.size, length)]
        removals += [random.choice(length, node.size, replace=False) for _ in range(RANDOM_DRAWS)]
        ids = [item.item_id for item in items]
        queries = [Query(without(leaves), user_id=user_id, candidates=ids) for leaves in removals]
        scores = [
            {new.item_id: new.score for new in reply.items} for reply in recommender.recommend_batch(queries)
        ]
        for item in items:
            named, latest, *drawn = (item.score - after[item.item_id] for after in scores)
            yield named, latest, float(np.mean(drawn)), node.size, node.end == length


def faithfulness(model: str, events_path: str) -> None:
    recommender = Recommender.load(model, threads=1)
    random = np.random.default_rng(0)
    by_user = [
        np.array(cases)
        for user_id, events in histories(events_path, recommender)
        if (cases := list(score_drops(recommender, user_id, events, random)))
    ]
    named, latest, drawn, sizes, is_latest = np.concatenate(by_user).T
    totals = np.array([cases[:, :3].sum(axis=0) for cases in by_user])
    resampled = totals[random.integers(len(totals), size=(RESAMPLES, len(totals)))].sum(axis=1)

    print(f"Model {recommender.version}: {len(named):,} recommendations to {len(by_user):,} users.\n")
    print("| removed | mean drop in score | named, as a multiple | 95% interval |\n|---|---|---|---|")
    print(f"| the named events | {named.mean():.3f} | | |")
    for column, name, drops in ((1, "of the latest", latest), (2, "random events", drawn)):
        # Random removals may on average raise a score, so bound the inverse, which cannot blow up.
        low, high = np.percentile(resampled[:, column] / resampled[:, 0], [97.5, 2.5])
        interval = f"{1 / low:.2f} to {1 / high:.2f}" if high > 0 else f"at least {1 / low:.2f}"
        print(f"| as many {name} | {drops.mean():.3f} | {named.mean() / drops.mean():.2f} | {interval} |")
    other = is_latest == 0
    print(
        f"\nA reason names {sizes.mean():.1f} events on average, and more than one in {np.mean(sizes > 1):.0%}."
    )
    print(f"Removing them lowers the score in {np.mean(named > 0):.1%} of cases.")
    print(
        f"In {other.mean():.0%} they are not the latest events. There the drop is {named[other].mean():.3f} against "
        f"{latest[other].mean():.3f} for the latest, and is the larger in {np.mean(named[other] > latest[other]):.0%}."
    )


def request_time(model: str, events_path: str) -> None:
    users = list(histories(events_path, Recommender.load(model, threads=1)))[:TIMED_USERS]
    milliseconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, Server(folder, model=model) as server:
        for user_id, events in users:
            rows = [{"user_id": user_id, "item_id": item, "timestamp": stamp} for item, stamp, _ in events]
            server.http.post("/events", json={"events": rows}).raise_for_status()
        # A heavier client would add the same time to both sides and so flatter the ratio.
        connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
        for case in ("a new history", "an unchanged history"):
            for turn, (user_id, _) in enumerate(users):
                for explain in (False, True) if turn % 2 else (True, False):
                    body = json.dumps({"user_id": user_id, "explain": explain}).encode()
                    started = time.perf_counter()
                    connection.request("POST", "/recommend", body, {"Content-Type": "application/json"})
                    reply = connection.getresponse()
                    reply.read()
                    milliseconds[case, explain].append(1000 * (time.perf_counter() - started))
                    assert reply.status == 200
        connection.close()

    print("| median of a request for | plain | with `explain` | ratio |\n|---|---|---|---|")
    for case in dict.fromkeys(case for case, _ in milliseconds):
        plain, explained = (np.median(milliseconds[case, explain]) for explain in (False, True))
        print(f"| {case} | {plain:.2f} ms | {explained:.2f} ms | {explained / plain:.1f} |")


if __name__ == "__main__":
    measures = {"faithfulness": faithfulness, "time": request_time}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("model", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("events")
    arguments = parser.parse_args()
    measures[arguments.measure](arguments.model, arguments.events)
