"""Ask a Recommender about many histories: for evaluation, and for a file of every user's list."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from dht4rec.model.errors import ModelError
from dht4rec.model.query import Query, Recommendation
from dht4rec.training.metrics import MAX_HISTORY
from dht4rec.training.sequences import Indices, Sequences

if TYPE_CHECKING:
    from dht4rec.model import Recommender

LIST_SCHEMA = pl.Schema({"user_id": pl.String, "rank": pl.Int32, "item_id": pl.String, "score": pl.Float32})
_BATCH = 32
_ROWS_IN_FRAME = 50_000


def recommend_all(
    recommender: "Recommender", sequences: Sequences, users: Indices, ends: Indices, k: int
) -> Iterator[Recommendation]:
    """Yield, in order, the answer for each user's steps before the position in `ends`."""
    for start in range(0, len(users), _BATCH):
        batch = zip(
            users[start : start + _BATCH].tolist(), ends[start : start + _BATCH].tolist(), strict=True
        )
        queries = [
            Query(sequences.history(user, end, MAX_HISTORY), sequences.user_ids[user], k)
            for user, end in batch
        ]
        for answer in recommender.recommend_batch(queries):
            if not all(math.isfinite(item.score) for item in answer.items):
                raise ModelError(
                    "The model gives scores that are not numbers: its training diverged. "
                    "Train it again with a lower learning rate."
                )
            yield answer


def user_lists(recommender: "Recommender", sequences: Sequences, k: int) -> Iterator[pl.DataFrame]:
    """Yield every user's list, made from their whole history, as one or more frames of LIST_SCHEMA."""
    users = np.arange(len(sequences.user_ids))
    answers = recommend_all(recommender, sequences, users, sequences.offsets[1:], k)
    rows = (
        (user_id, rank, item.item_id, item.score)
        for user_id, answer in zip(sequences.user_ids, answers, strict=True)
        for rank, item in enumerate(answer.items, start=1)
    )
    while True:
        frame = pl.DataFrame(list(islice(rows, _ROWS_IN_FRAME)), LIST_SCHEMA, orient="row")
        yield frame
        if frame.height < _ROWS_IN_FRAME:
            return
