"""Sharing a time limit among the stages of training."""

import math
import time
from typing import NamedTuple, Self

from dht4rec.data import EventLog
from dht4rec.training.dataset.splits import Split

# The seconds that a run without a refit takes on one core when every stage does its least, after reading.
_AT_LEAST, _PER_EVENT, _PER_ITEM, _PER_DESCRIBED_ITEM = 5.0, 5e-6, 15e-6, 12e-6


class _Stage(NamedTuple):
    least: float
    """The work since the deadline before that cannot be cut short, as a share of those seconds."""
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
    export: float
    refits: bool
    """A refit must leave at least as much time over as it takes away."""

    @classmethod
    def until(cls, end: float, least_seconds: float, refit: bool) -> Self:
        def needed(stages: dict[str, _Stage]) -> float:
            return least_seconds * sum(stage.least for stage in stages.values())

        if end == math.inf:
            return cls(**dict.fromkeys(_STAGES, end), refits=refit)
        seconds = end - time.monotonic()
        once = {name: stage for name, stage in _STAGES.items() if not name.startswith("refit")}
        refits = refit and seconds - needed(_STAGES) >= needed(_STAGES) - needed(once)
        stages = _STAGES if refits else once
        per_share = max(seconds - needed(stages), 0) / sum(stage.share for stage in stages.values())
        ends = {}
        for name in reversed(_STAGES):
            ends[name] = end
            if stage := stages.get(name):
                end -= stage.least * least_seconds + stage.share * per_share
        return cls(**ends, refits=refits)


def least_seconds(log: EventLog, split: Split) -> float:
    """An estimate. On a slower machine, a limit close to it is overrun."""
    events, items = len(split.sequences.logged), len(split.sequences.item_ids)
    return _AT_LEAST + _PER_EVENT * events + _PER_ITEM * items + _PER_DESCRIBED_ITEM * len(log.items)
