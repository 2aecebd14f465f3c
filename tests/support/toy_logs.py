"""Made-up logs with a rule that a model should find, and a network small enough to find it in a second."""

import numpy as np
import polars as pl

START = 1_700_000_000
TINY = {"model": {"window": 8, "width": 16, "scales": 2, "base_layers": 0, "dropout": 0.1}}


def walks(users=120, items=30, length=10, seed=0):
    """Each user walks round a ring of items from a random place, an event an hour, on a random day."""
    random = np.random.default_rng(seed)
    places, days = random.integers(items, size=users), random.integers(30, size=users)
    rows = [
        (f"u{user}", f"i{(places[user] + step) % items}", int(START + days[user] * 86_400 + step * 3600))
        for user in range(users)
        for step in range(length)
    ]
    return frame_of(rows)


def frame_of(rows):
    return pl.DataFrame(rows, schema=["user_id", "item_id", "timestamp"], orient="row")
