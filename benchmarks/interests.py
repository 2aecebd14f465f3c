"""Are real genres found as interests, and how do rows for interests compare with one plain list?

    python -m benchmarks.interests genres MODEL EVENTS ITEMS
    python -m benchmarks.interests rows MODEL EVENTS ITEMS [--category-column NAME]

Train the model without the item file, so that it knows no genre, and with --no-refit, so that it has not seen the
test events.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from benchmarks.machine import print_machine
from dht4rec.data import as_items, read_events, read_items
from dht4rec.model import Event, History, Query, Recommender
from dht4rec.training.dataset.sequences import Sequences, prepare_sequences
from dht4rec.training.dataset.splits import split_sequences

Genres = dict[str, frozenset[str]]

RUN_EVENTS = range(15, 41)
LEAST_GENRE_ITEMS = 100
"""A smaller genre has too few unseen items left to fill a row."""
LEAST_PURITY = 0.7
LEAST_COVER = 0.5
STORED_EVENTS = 1000
ROWS, ROW_LENGTH = 3, 10
START_MS, MINUTE_MS = 1_767_225_600_000, 60_000


def run_of(
    genre: str, others: set[str], histories: list[list[str]], genres: Genres, random: np.random.Generator
) -> list[str]:
    """A real user's first events in a genre, in their order, without the items that are also in the others."""
    length = random.choice(RUN_EVENTS)
    for user in random.permutation(len(histories)):
        run = [item for item in histories[user] if genre in genres[item] and others.isdisjoint(genres[item])]
        if len(run) >= RUN_EVENTS.start:
            return run[:length]
    return []


def by_the_minute(ids: list[str]) -> History:
    """No pause tells the model where a run ends."""
    return History.of(Event(item, START_MS + minute * MINUTE_MS) for minute, item in enumerate(ids))


def judge(
    recommender: Recommender, runs: dict[str, list[str]], genres: Genres
) -> Iterator[tuple[bool, float]]:
    """Yield for each genre whether it was found, and the share of its interest's row that is of that genre."""
    history = by_the_minute([item for run in runs.values() for item in run])
    interests = recommender.interests(history)
    for genre, run in runs.items():
        held = [len(set(run) & set(interest.item_ids)) for interest in interests]
        best = int(np.argmax(held))
        is_found = held[best] >= max(LEAST_COVER * len(run), LEAST_PURITY * len(interests[best].item_ids))
        row = recommender.recommend(history, ROW_LENGTH, kind="interest", interest=best).items
        yield is_found, float(np.mean([genre in genres[item.item_id] for item in row]))


def find_genres(recommender: Recommender, sequences: Sequences, genres: Genres, users: int) -> None:
    random = np.random.default_rng(0)
    sizes = {
        genre: sum(genre in genres[item] for item in sequences.item_ids)
        for genre in set().union(*genres.values())
    }
    pool = sorted(genre for genre, size in sizes.items() if size >= LEAST_GENRE_ITEMS)
    # The grouping's settings were chosen on runs of the other half of the users.
    histories = [list(sequences.history(user).item_ids) for user in range(0, len(sequences.user_ids), 2)]
    by_genre, all_found = defaultdict(list), []
    while len(all_found) < users:
        chosen = random.choice(pool, random.integers(2, 4), replace=False).tolist()
        runs = {genre: run_of(genre, set(chosen) - {genre}, histories, genres, random) for genre in chosen}
        if not all(runs.values()):
            continue  # Hardly any cartoon is neither a comedy nor for children.
        results = list(judge(recommender, runs, genres))
        all_found.append(all(is_found for is_found, _ in results))
        for genre, result in zip(chosen, results, strict=True):
            by_genre[genre].append(result)

    print(
        "| genre | histories | found | share of its row | rows that are mostly of it | share of the catalogue |"
    )
    print("|---|---|---|---|---|---|")
    for genre, cases in [*sorted(by_genre.items()), ("All", [*np.concatenate(list(by_genre.values()))])]:
        found, share = np.array(cases).T
        base = f"{sizes[genre] / len(sequences.item_ids):.0%}" if genre in sizes else ""
        shares = " | ".join(f"{each.mean():.0%}" for each in (found, share, share > 0.5))
        print(f"| {genre} | {len(cases)} | {shares} | {base} |")
    print(f"\nEvery genre of the history was found for {np.mean(all_found):.0%} of {users} users.")
    alone = [run_of(genre, set(), histories, genres, random) for genre in random.choice(pool, users)]
    shares = np.array([recommender.interests(by_the_minute(run))[0].share for run in alone])
    print(
        f"A run of one genre was one interest for {np.mean(shares == 1):.0%}, "
        f"and on average its largest interest held {shares.mean():.0%} of it."
    )


def compare_rows(recommender: Recommender, sequences: Sequences, genres: Genres, users: int) -> None:
    split = split_sequences(sequences, recommender.metrics["split"])
    cases = split.test.take(split.test.starts > sequences.offsets[split.test.users]).sample(users)
    results = defaultdict(list)
    for user, start, end in zip(cases.users, cases.starts, cases.ends, strict=True):
        history = sequences.history(user, start, STORED_EVENTS)
        targets = {sequences.item_ids[item] for item in sequences.items[start:end]}
        rows = [Query(history, k=ROW_LENGTH, kind="interest", interest=number) for number in range(ROWS)]
        pages = {
            "The plain top 30": [Query(history, k=ROWS * ROW_LENGTH)],
            "Three interest rows": rows,
            "The plain top 10, then two interest rows": [Query(history, k=ROW_LENGTH), *rows[:-1]],
        }
        for name, answers in zip(pages, recommender.recommend_pages(list(pages.values())), strict=True):
            ids = {item.item_id for answer in answers for item in answer.items}
            covered = set().union(*(genres[item] for item in ids))
            results[name].append((len(ids & targets) / len(targets), len(covered), len(ids)))

    print(f"{len(cases)} test cases of the split {split.name}.\n")
    print("| page | recall | standard error | categories covered | items |\n|---|---|---|---|---|")
    for name, measured in results.items():
        recall, covered, count = np.array(measured).T
        error = recall.std() / np.sqrt(len(recall))
        print(f"| {name} | {recall.mean():.3f} | {error:.3f} | {covered.mean():.1f} | {count.mean():.1f} |")


if __name__ == "__main__":
    measures = {"genres": find_genres, "rows": compare_rows}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    for name in ("model", "events", "items"):
        parser.add_argument(name)
    parser.add_argument("--category-column")
    parser.add_argument("--users", type=int, default=500)
    arguments = parser.parse_args()
    print_machine()
    described = as_items(read_items(arguments.items, category_column=arguments.category_column))
    measures[arguments.measure](
        Recommender.load(arguments.model, threads=1),
        prepare_sequences(read_events(arguments.events)),
        defaultdict(frozenset, {item.item_id: frozenset(item.categories or ()) for item in described}),
        arguments.users,
    )
