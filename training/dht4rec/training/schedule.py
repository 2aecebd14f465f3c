"""Sharing a time limit among the stages of training."""

import math
import time
from typing import NamedTuple, Self

from dht4rec.data import EventLog
from dht4rec.training.dataset.splits import Split

# What cannot be cut short takes about so many seconds on one core, after reading.
_AT_LEAST, _PER_EVENT, _PER_ITEM, _PER_DESCRIBED_ITEM = 5.0, 5e-6, 15e-6, 12e-6
_PER_PAIR = 1e-8


class _Stage(NamedTuple):
    least: float
    """The work since the deadline before that cannot be cut short, as a multiple of those seconds."""
    share: float
    """Its weight in sharing out the time that is left over."""


_STAGES = {
    "start": _Stage(0, 12),
    "fit": _Stage(0.25, 38),
    "refit": _Stage(0.15, 10),
    "links": _Stage(0.15, 7),
    "blend": _Stage(0.15, 13),
    "measure": _Stage(0.15, 13),
    "refit_links": _Stage(0.2, 7),
    "export": _Stage(0.4, 5),
}
_WITHOUT_REFIT = {name: stage for name, stage in _STAGES.items() if not name.startswith("refit")}


class Schedule(NamedTuple):
    """When each stage must end, on the monotonic clock.

    The moments are counted back from the end, so a stage gains or loses what the one before it left or took.
    """

    start: float
    """Counting the starting vectors."""
    fit: float
    refit: float
    links: float
    blend: float
    measure: float
    refit_links: float

    def sharing_with_refit_links(self) -> Self:
        """The links are counted twice, so the first count takes at most half of the time that both have."""
        if self.links == math.inf:
            return self
        halfway = part_way_to(self.links + self.refit_links - self.measure, 1 / 2)
        return self._replace(links=min(self.links, halfway))

    def leaving_for_refit_links(self, seconds: float) -> Self:
        """The model that is served must not get fewer links than the one that was measured."""
        if (measure := self.refit_links - seconds) >= self.measure:
            return self
        return self._replace(blend=min(self.blend, part_way_to(measure, 1 / 2)), measure=measure)


class Schedules(NamedTuple):
    """Whether there is a refit is decided when the epochs are over, since they may end early or late."""

    with_refit: Schedule
    without_refit: Schedule
    plans_refit: bool
    """The epochs make way for a refit only if it leaves at least as much time over as it takes away."""

    @classmethod
    def until(cls, end: float, least_seconds: float) -> Self:
        seconds = end - time.monotonic()
        more, less = (_needed(stages, least_seconds) for stages in (_STAGES, _WITHOUT_REFIT))
        return cls(
            _counted_back(end, _STAGES, least_seconds, seconds - more),
            _counted_back(end, _WITHOUT_REFIT, least_seconds, seconds - less),
            seconds - more >= more - less,
        )

    def has_time_to_refit(self) -> bool:
        """Whether half of the refit's time is left."""
        return time.monotonic() < (self.with_refit.fit + self.with_refit.refit) / 2

    def of(self, refit: bool) -> Schedule:
        return self.with_refit if refit else self.without_refit


def part_way_to(deadline: float, share: float) -> float:
    """The moment at which that share of the time left is used."""
    return (now := time.monotonic()) + share * (deadline - now)


def least_seconds(log: EventLog, split: Split, pairs: int) -> float:
    """An estimate. On a slower machine, a limit close to it is overrun. The baselines count the `pairs` of events."""
    events, items = len(split.sequences.logged), len(split.sequences.item_ids)
    for_items = _PER_ITEM * items + _PER_DESCRIBED_ITEM * len(log.items)
    return _AT_LEAST + _PER_EVENT * events + _PER_PAIR * pairs + for_items


def _needed(stages: dict[str, _Stage], least_seconds: float) -> float:
    return least_seconds * sum(stage.least for stage in stages.values())


def _counted_back(end: float, stages: dict[str, _Stage], least_seconds: float, spare: float) -> Schedule:
    per_share = max(spare, 0) / sum(stage.share for stage in stages.values())
    ends = {}
    for name in reversed(_STAGES):
        ends[name] = end
        if end < math.inf and (stage := stages.get(name)):
            end -= stage.least * least_seconds + stage.share * per_share
    return Schedule(*(ends[name] for name in Schedule._fields))
