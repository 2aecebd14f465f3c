"""Training examples: windows over the histories, each position with the items that follow it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dht4rec.model.errors import InputError
from dht4rec.model.inputs.gaps import PADDING, UNKNOWN_GAP
from dht4rec.model.inputs.windows import EventColumns, pad_windows
from dht4rec.training.config.recipe import Recipe
from dht4rec.training.dataset.sequences import Indices, Sequences, ranges

_OTHER_REMEDIES = ", --order-column if its times are only dates, or --split last if each user has one basket."


class Spans(NamedTuple):
    """Ranges of positions [start, end) that the network reads."""

    starts: Indices
    ends: Indices


class Batch(NamedTuple):
    """B windows of L events. Q positions of each are scored, against K targets."""

    users_B: Tensor
    items_BL: Tensor
    gaps_BL: Tensor
    targets_BQK: Tensor
    weights_BQK: Tensor
    """Zero for padding, and past the end of a history."""
    seen: Tensor
    """Three rows that list what the users have seen: the window, the item, and from which query on."""

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device) for tensor in self))


def batches_by_length(lengths: Indices, batch_events: int) -> list[Indices]:
    """Group windows of like length, so that padding costs little. Equal lengths keep their order."""
    order = np.argsort(-lengths, kind="stable")
    groups, start = [], 0
    while start < len(order):
        size = max(1, batch_events // int(lengths[order[start]]))
        groups.append(order[start : start + size])
        start += size
    return groups


def prefix_windows(sequences: Sequences, window: int, shortest: int) -> Spans:
    """The paper's examples: every prefix of at least `shortest` events that another event follows."""
    firsts = sequences.offsets[sequences.users]
    ends = np.flatnonzero(np.arange(len(sequences)) - firsts >= shortest)
    return Spans(np.maximum(ends - window, firsts[ends]), ends)


class Examples:
    """Cuts a log's histories into batches, differently in each epoch."""

    def __init__(self, sequences: Sequences, recipe: Recipe) -> None:
        self.sequences, self.recipe = sequences, recipe
        self._tie_groups = np.cumsum(sequences.visit_starts)
        # A group is what gets predicted at once: the events of one timestamp, or else a single event.
        self._groups = self._tie_groups if recipe.by_visit else np.arange(len(sequences))
        self._following = np.searchsorted(self._groups, self._groups, side="right")
        self._has_target = self._following < sequences.offsets[sequences.users + 1]
        self._recency = _recency_weights(sequences.timestamps_ms, recipe.recency)
        if not len(self._windows(np.random.default_rng(0)).ends):
            raise InputError(
                f"Once validation and test events are set aside, no user has {recipe.shortest_prefix + 1} "
                f"{'visits' if recipe.by_visit else 'events'} to learn from. Use a log with longer histories"
                + (_OTHER_REMEDIES if recipe.by_visit else ".")
            )

    def epoch(
        self, random: np.random.Generator, worker: int = 0, workers: int = 1
    ) -> tuple[int, Iterator[Batch]]:
        """Return how many batches this worker gets, and the batches. Every worker gets equally many."""
        items = self.sequences.items
        if self.recipe.shuffle_ties:
            # The order within one timestamp is an accident of the export, and not worth learning.
            items = items[np.argsort(self._tie_groups + random.random(len(items)) / 2, kind="stable")]
        windows = self._windows(random)
        shuffled = random.permutation(len(windows.ends))
        starts, ends = windows.starts[shuffled], windows.ends[shuffled]
        # A prefix has one target whatever its length, so the paper's form counts windows, not events.
        costs = ends - starts if self.recipe.model.causal else np.ones_like(ends)
        groups = batches_by_length(costs, self.recipe.batch_events)
        order = np.resize(random.permutation(len(groups)), (-(-len(groups) // workers), workers))
        groups = [groups[index] for index in order[:, worker]]
        return len(groups), (self._batch(items, Spans(starts[rows], ends[rows]), random) for rows in groups)

    def _windows(self, random: np.random.Generator) -> Spans:
        sequences, window = self.sequences, self.recipe.model.window
        if not self.recipe.model.causal:
            starts, ends = prefix_windows(sequences, window, self.recipe.shortest_prefix)
            return Spans(starts[self._has_target[ends - 1]], ends[self._has_target[ends - 1]])

        # Long histories are cut at a random offset. The newest window is always a full one.
        lengths = np.bincount(sequences.users[self._has_target], minlength=len(sequences.user_ids))
        first_cut = np.where(lengths > window, random.integers(1, window + 1, len(lengths)), window)
        counts = np.where(lengths >= self.recipe.shortest_prefix, 1 - (first_cut - lengths) // window, 0)
        users = np.repeat(np.arange(len(lengths)), counts)
        ends = np.minimum(first_cut[users] + window * ranges(0 * counts, counts), lengths[users])
        return Spans(sequences.offsets[users] + np.maximum(ends - window, 0), sequences.offsets[users] + ends)

    def _batch(self, items: Indices, windows: Spans, random: np.random.Generator) -> Batch:
        sequences, recipe = self.sequences, self.recipe
        users = sequences.users[windows.starts]
        positions, inputs, gaps = pad_windows(EventColumns(items, sequences.timestamps_ms), *windows)
        # Callers may send no times, so some windows are shown without them.
        untimed = random.random((len(users), 1)) < recipe.gap_dropout
        gaps = np.where(untimed & (gaps != PADDING), UNKNOWN_GAP, gaps)

        queries = positions.shape[1] if recipe.model.causal else 1
        ahead = self._following[positions[:, -queries:, None]] + np.arange(recipe.targets)
        history_ends = sequences.offsets[users + 1][:, None, None]
        real = (ahead < history_ends) & (gaps[:, -queries:, None] != PADDING)
        ahead = np.minimum(ahead, history_ends - 1)
        weights = real * recipe.target_decay ** (self._groups[ahead] - self._groups[ahead[..., :1]])
        weights = weights * self._recency[ahead[..., :1]] / np.maximum(weights.sum(2, keepdims=True), 1e-9)

        seen_from = sequences.offsets[users] if recipe.exclude_seen and recipe.mask_seen else windows.ends
        seen_at = ranges(seen_from, windows.ends)
        rows = np.repeat(np.arange(len(users)), windows.ends - seen_from)
        seen = np.stack([rows, items[seen_at], np.maximum(seen_at - windows.ends[rows] + queries, 0)])
        return Batch(*map(torch.from_numpy, (users, inputs, gaps, items[ahead], weights.astype("f4"), seen)))


def _recency_weights(timestamps_ms: Indices, strength: float) -> NDArray[np.float64]:
    """Weigh the newest event e^strength times as much as the oldest, with a mean of 1."""
    if not strength:
        return np.ones(len(timestamps_ms))
    weights = np.exp(strength * np.searchsorted(np.sort(timestamps_ms), timestamps_ms) / len(timestamps_ms))
    return np.asarray(weights / weights.mean())
