"""Which events train, which validate and which test. Validation always comes out of the training side."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.errors import InputError
from dht4rec.training.dataset.outliers import outsize_users, stray_events, within_bounds
from dht4rec.training.dataset.sequences import Indices, Mask, Minimums, Sequences

SplitName = Literal["time", "last", "paper"]

TEST_SHARE = 0.10
VALIDATION_SHARE = 0.05
_TRAINING, _VALIDATION, _TEST = range(3)


@dataclass(frozen=True, eq=False)
class Cases:
    """One list for each case: made from the user's events before `starts`, scored against those up to `ends`."""

    users: Indices
    starts: Indices
    ends: Indices

    def __len__(self) -> int:
        return len(self.users)

    def take(self, chosen: Indices | Mask) -> "Cases":
        return Cases(self.users[chosen], self.starts[chosen], self.ends[chosen])

    def sample(self, limit: int) -> "Cases":
        """At most `limit` cases, the same ones on every call."""
        if len(self) <= limit:
            return self
        return self.take(np.sort(np.random.default_rng(0).choice(len(self), limit, replace=False)))


@dataclass(frozen=True, eq=False)
class Split:
    name: SplitName
    sequences: Sequences
    is_training: Mask
    validation: Cases
    test: Cases
    logged_in_training: Mask
    """Which of `sequences.logged` had happened when training ends."""
    logged_before_test: Mask
    is_refitted: Mask
    """The events that count once nothing is held out."""
    outliers: Indices
    """The users whose weight was bounded, or whose events dated far ahead were left out."""

    @cached_property
    def training(self) -> Sequences:
        """The training events alone, with the same user and item indices as `sequences`."""
        return self.sequences.select(self.is_training)

    @cached_property
    def training_alone(self) -> Sequences:
        """The training events with only their own users and items: all that a measured model may know."""
        return self.training.compact()

    @cached_property
    def everything(self) -> Sequences:
        """What the refit learns from."""
        return self.sequences.select(self.is_refitted).compact()

    def precedes_test(self, cases: Cases) -> bool:
        """Say whether these are cases on which something is chosen, and which no test event may reach."""
        return bool(self.logged_before_test[self.sequences.logged.rows_before[cases.starts]].all())

    @property
    def tied_share(self) -> float:
        """The share of test cases whose first target has the timestamp of the event before it."""
        return float(np.mean(~self.sequences.visit_starts[self.test.starts]))


@dataclass(frozen=True, eq=False)
class _Periods:
    """Whether each event is in training, validation or test, before anything is left out."""

    of_events: NDArray[np.integer]
    of_logged: NDArray[np.integer]
    case_starts: Mask
    suspects: Mask
    """Users who were too busy to have a say in the cutoffs."""


def split_sequences(
    sequences: Sequences, name: SplitName | None = None, minimums: Minimums | None = None
) -> Split:
    """Split by `name`: by default `time`, or `last` for a log without times."""
    name = name or ("time" if sequences.has_times else "last")
    if name not in _SPLITTERS:
        raise InputError(f"There is no split named {name!r}. Choose from {', '.join(_SPLITTERS)}.")
    if not len(sequences):
        raise InputError("The log has no events. Check the files and the filters with `dht4rec inspect`.")
    split = _select(name, sequences, minimums or Minimums())
    if not split.is_refitted.any():
        raise InputError("A later event undoes every event of the log. Check --undo-where and --event-role.")
    if not len(split.test) and sequences.goal:
        raise InputError(
            f"No test event of the {name} split has the type {sequences.goal!r}. "
            "Leave out --optimise-for, or use a longer log."
        )
    if not len(split.test) or not split.is_training.any():
        remedy = "Use --split last, or a" if name == "time" else "Use a"
        raise InputError(f"The {name} split cannot hold any events out. {remedy} log with longer histories.")
    return split


def _select(name: SplitName, sequences: Sequences, minimums: Minimums) -> Split:
    """Leave out what is misdated, undone, too rare, or more than one user's fair share."""
    users, stray = sequences.users, stray_events(sequences)
    periods = _SPLITTERS[name](sequences, ~stray)
    outliers = [users[stray]]

    def bounded(positions: Indices) -> Indices:
        fair = within_bounds(users[positions], periods.suspects)
        outliers.append(users[positions[~fair]])
        return positions[fair]

    def learned_from(events: Mask, logged: Mask) -> Mask:
        marked = np.zeros_like(events)
        marked[bounded(np.flatnonzero(events & sequences.standing(logged)))] = True
        return marked

    frequent = minimums.met_by(sequences, ~stray & (periods.of_events < _TEST))
    # Without a minimum, a user who first appears in the test is measured too.
    is_measured = ~stray & np.isin(users, users[frequent]) if minimums.user_events > 1 else ~stray
    starts = np.flatnonzero(periods.case_starts)
    ends = np.append(starts[1:], len(sequences))
    has_goal = True if sequences.is_goal is None else np.logical_or.reduceat(sequences.is_goal, starts)

    def cases_of(period: int) -> Cases:
        kept = bounded(starts[(periods.of_events[starts] == period) & is_measured[starts] & has_goal])
        return Cases(users[kept], kept, ends[np.searchsorted(starts, kept)])

    in_training = periods.of_logged == _TRAINING
    return Split(
        name,
        sequences,
        is_training=learned_from(frequent & (periods.of_events == _TRAINING), in_training),
        validation=cases_of(_VALIDATION),
        test=cases_of(_TEST),
        logged_in_training=in_training,
        logged_before_test=periods.of_logged < _TEST,
        is_refitted=learned_from(minimums.met_by(sequences, ~stray), np.ones_like(in_training)),
        outliers=np.unique(np.concatenate(outliers)),
    )


def _by_time(sequences: Sequences, well_dated: Mask) -> _Periods:
    """Two global cutoffs, neither of which parts the events of one timestamp."""
    if not sequences.has_times:
        raise InputError(
            "The time split needs a time column. Name one with --time-column, or use --split last."
        )
    times, users = sequences.timestamps_ms, sequences.users
    suspects = outsize_users(sequences.lengths)
    ordinary = well_dated & ~suspects[users]
    newest = (
        ordinary & sequences.visit_starts & (times >= _cutoff(times[ordinary], TEST_SHARE + VALIDATION_SHARE))
    )
    late_suspects = outsize_users(np.bincount(users[newest], minlength=len(suspects)))
    counted = times[ordinary & ~late_suspects[users]]

    test_from = _cutoff(counted, TEST_SHARE)
    cutoffs = [_cutoff(counted[counted < test_from], VALIDATION_SHARE / (1 - TEST_SHARE)), test_from]
    of_logged = np.digitize(sequences.logged.timestamps_ms, cutoffs)
    return _Periods(np.digitize(times, cutoffs), of_logged, sequences.visit_starts, suspects)


def _cutoff(times: Indices, share: float) -> int:
    """The first timestamp of the newest `share` of the times. The oldest timestamp always stays before it."""
    rank = min(int(len(times) * (1 - share)), len(times) - 1)
    return max(int(np.partition(times, rank)[rank]), int(times.min()) + 1)


def _leave_last_out(sequences: Sequences, _: Mask) -> _Periods:
    """Each user's last event tests, and the one before it validates. A first event always trains."""
    lengths = sequences.lengths
    return _by_length(sequences, np.maximum(lengths - 2, 1), np.maximum(lengths - 1, 1))


def _as_in_paper(sequences: Sequences, _: Mask) -> _Periods:
    """Each user's first ceil(80%) is the training side, and the last sixteenth of that validates."""
    side = paper_training_lengths(sequences.lengths)
    return _by_length(sequences, np.maximum(side - (side + 15) // 16, 1), side)


def paper_training_lengths(lengths: Indices) -> Indices:
    return (4 * lengths + 4) // 5


def _by_length(sequences: Sequences, training: Indices, before_test: Indices) -> _Periods:
    logged, users = sequences.logged, sequences.users
    of_events, of_logged = np.zeros(len(sequences), np.int8), np.zeros(len(logged), np.int8)
    for length in (training, before_test):
        cuts = sequences.offsets[:-1] + np.minimum(length, sequences.lengths)
        of_events += np.arange(len(sequences)) >= cuts[users]
        of_logged += np.arange(len(logged)) >= sequences.logged_ends(np.arange(len(cuts)), cuts)[logged.users]
    case_starts = (np.diff(of_events, prepend=-1) != 0) | (np.diff(users, prepend=-1) != 0)
    return _Periods(of_events, of_logged, case_starts, outsize_users(sequences.lengths))


_SPLITTERS = {"time": _by_time, "last": _leave_last_out, "paper": _as_in_paper}
