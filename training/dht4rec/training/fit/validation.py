"""Scores a model in training on held-out cases, in bulk and without leaving PyTorch."""

import math
import time
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dht4rec.model.inputs.windows import EventColumns, pad_windows
from dht4rec.training.counting.matrices import CaseHistories
from dht4rec.training.dataset.sequences import Indices, Mask, Sequences, offsets_of, places_among, ranges
from dht4rec.training.dataset.splits import Cases
from dht4rec.training.fit.examples import Spans, batches_by_length
from dht4rec.training.fit.learner import Learner
from dht4rec.training.metrics import NO_ITEM, Targets

_CHUNK_SCORES = 2**22
_DEPTH = 100


class ValidationScore(NamedTuple):
    ndcg: float
    """NDCG at 10."""
    steady_ndcg: float
    """The mean of NDCG at 10 and at 100. It is less noisy, so choices are made by it."""


class Validation:
    """Cases restated in a model's own indices. Those with no item in their history that it knows are left out."""

    def __init__(self, sequences: Sequences, cases: Cases, trained_on: Sequences) -> None:
        items = places_among(sequences.item_ids, trained_on.item_ids)[sequences.items]
        known = items < len(trained_on.item_ids)
        positions, (starts, ends) = _histories(sequences, cases, known)
        self.cases, self.histories = (
            cases.take(ends > starts),
            Spans(starts[ends > starts], ends[ends > starts]),
        )
        self.items, self.timestamps_ms = items[positions], sequences.timestamps_ms[positions]
        self.users = places_among(sequences.user_ids, trained_on.user_ids)[self.cases.users]
        self._targets = Targets.of(sequences, self.cases)
        self._log_indices = places_among(trained_on.item_ids, sequences.item_ids)

    def __len__(self) -> int:
        return len(self.cases)

    @torch.no_grad()
    def _interests(self, learner: Learner, vectors_NW: Tensor) -> Tensor:
        events, (starts, ends) = EventColumns(self.items, self.timestamps_ms), self.histories
        starts = np.maximum(starts, ends - learner.recipe.model.window)
        interests = vectors_NW.new_empty(len(self), vectors_NW.shape[1])
        for rows in batches_by_length(ends - starts, 2048):
            _, items, gaps = pad_windows(events, starts[rows], ends[rows])
            gaps_BL = torch.from_numpy(gaps).to(learner.device)
            interests[rows] = learner.network(vectors_NW[torch.from_numpy(items)], gaps_BL)[0]
        if learner.users is not None:
            interests += torch.cat([learner.users, torch.zeros_like(learner.users[:1])])[self.users]
        return interests

    def score(self, learner: Learner, deadline: float = math.inf) -> ValidationScore | None:
        """Return None if the deadline, on the monotonic clock, comes first."""
        if time.monotonic() >= deadline:
            return None
        vectors_NW, biases_N = learner.eval().table.everything()
        interests = self._interests(learner, vectors_NW)
        return self.score_interests(interests, vectors_NW, biases_N, learner.recipe.exclude_seen, deadline)

    def score_interests(
        self,
        interests: Tensor,
        vectors_NW: Tensor,
        biases_N: Tensor,
        exclude_seen: bool,
        deadline: float = math.inf,
    ) -> ValidationScore | None:
        """Rank all items for every case, as many cases at a time as keep their scores small in memory."""
        starts, ends = self.histories
        lists_CK = np.full((len(self), _DEPTH), NO_ITEM)
        size = max(_CHUNK_SCORES // len(vectors_NW), 16)
        for rows in (slice(first, first + size) for first in range(0, len(self), size)):
            if time.monotonic() >= deadline:
                return None
            scores_BN = torch.addmm(biases_N, interests[rows], vectors_NW.T)
            if exclude_seen:
                owners = np.repeat(np.arange(len(scores_BN)), ends[rows] - starts[rows])
                scores_BN[owners, self.items[ranges(starts[rows], ends[rows])]] = -torch.inf
            top = scores_BN.topk(min(_DEPTH, scores_BN.shape[1])).indices.cpu().numpy()
            lists_CK[rows, : top.shape[1]] = self._log_indices[top]
        ndcg = self._targets.mean_ndcg(lists_CK[:, :10])
        return ValidationScore(ndcg, (ndcg + self._targets.mean_ndcg(lists_CK)) / 2)


def _histories(sequences: Sequences, cases: Cases, known: Mask) -> tuple[Indices, Spans]:
    """Return positions of known events, and the range of them that each case's history holds."""
    positions, known_before = np.flatnonzero(known), offsets_of(known.astype(np.int64))
    starts, ends = known_before[sequences.offsets[cases.users]], known_before[cases.starts]
    # Users who undid something have another history in each case, so those are written out one by one.
    undone = sequences.logged.counts_until < len(sequences.logged)
    undoing = np.flatnonzero(np.isin(cases.users, sequences.users[undone]))
    owners, standing = CaseHistories(sequences, cases.take(undoing)).newest()
    offsets = len(positions) + offsets_of(np.bincount(owners[known[standing]], minlength=len(undoing)))
    starts[undoing], ends[undoing] = offsets[:-1], offsets[1:]
    return np.concatenate([positions, standing[known[standing]]]), Spans(starts, ends)
