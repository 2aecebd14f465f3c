"""The geometry of the report's charts. Positions are shares of the plot, from its lower left corner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

_MAX_LABELS = 7


def ticks(low: float, high: float) -> list[float]:
    """Return a few round, evenly spaced numbers that reach from `low` to `high` or just past them."""
    span = high - low if high - low > 1e-6 else abs(high) or 1
    unit = 10 ** math.floor(math.log10(span / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 5)
    first = math.floor(low / step)
    return [round(count * step, 12) for count in range(first, max(math.ceil(high / step), first + 1) + 1)]


def _axis(values: Sequence[float]) -> list[tuple[float, str]]:
    return [(place / (len(values) - 1), f"{value:,.10g}") for place, value in enumerate(values)]


@dataclass(frozen=True)
class Line:
    x_labels: Sequence[tuple[float, str]]
    y_labels: Sequence[tuple[float, str]]
    points: Sequence[tuple[float, float, str]]
    """Each with the text of its tooltip."""

    @classmethod
    def of(cls, by_epoch: Sequence[tuple[float, float | None]]) -> "Line | None":
        """Plot the values that are numbers. With none, there is no chart."""
        known = [(epoch, value) for epoch, value in by_epoch if value is not None and math.isfinite(value)]
        if not known:
            return None
        epochs, values = zip(*known, strict=True)
        xs, ys = ticks(0, max(*epochs, 5)), ticks(min(values), max(values))
        points = [
            (epoch / xs[-1], (value - ys[0]) / (ys[-1] - ys[0]), f"Epoch {epoch:g}: {value:.4f}")
            for epoch, value in known
        ]
        return cls(_axis(xs), _axis(ys), points)


@dataclass(frozen=True)
class Columns:
    x_labels: Sequence[tuple[float, str]]
    y_labels: Sequence[tuple[float, str]]
    width: float
    boxes: Sequence[tuple[int, float, float, float, str]]
    """The series, left, top, height and tooltip of each box."""

    @classmethod
    def of(cls, names: Sequence[str], series: Sequence[Sequence[int]]) -> "Columns":
        """Stack each series of counts on the one before."""
        stacks = list(zip(*series, strict=True))
        ys, width = ticks(0, max(5, *map(sum, stacks))), 1 / len(names)
        boxes = [
            (layer, place * width, sum(stack[: layer + 1]) / ys[-1], count / ys[-1], f"{name}: {count:,}")
            for place, (name, stack) in enumerate(zip(names, stacks, strict=True))
            for layer, count in enumerate(stack)
            if count
        ]
        every = 1 if len(names) <= _MAX_LABELS else len(names) // 4
        labels = [((place + 0.5) * width, names[place]) for place in range(every // 2, len(names), every)]
        return cls(labels, _axis(ys), width, boxes)
