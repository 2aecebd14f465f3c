"""The learned weights that turn a candidate's signals into its score.

Names end in their axes: S signals, H hidden units, K candidates.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Arrays, Texts

Situation = Literal["live", "quiet", "first_visit"]
"""A history with live counts; a history without them; and live counts without a history."""
SITUATIONS: tuple[Situation, ...] = get_args(Situation)

Floats = NDArray[np.float64]
"""In double precision, rounding that varies with the number of candidates does not reach a float32 score."""


@dataclass(frozen=True, eq=False)
class Scorer:
    """A weighted sum of named signals, plus one hidden layer, which may have no units."""

    signals: tuple[str, ...]
    linear_S: Floats
    hidden_HS: Floats
    bias_H: Floats
    output_H: Floats

    @classmethod
    def linear(cls, weights: Mapping[str, float]) -> Self:
        linear_S = np.array(list(weights.values()), np.float64)
        return cls(tuple(weights), linear_S, np.empty((0, len(weights))), np.empty(0), np.empty(0))

    def __call__(self, signals_SK: Floats) -> Floats:
        scores_K: Floats = self.linear_S.dot(signals_SK)
        if len(self.bias_H):
            hidden_HK = self.hidden_HS.dot(signals_SK)
            hidden_HK += self.bias_H[:, None]
            scores_K += self.output_H.dot(np.maximum(hidden_HK, 0.0, out=hidden_HK))
        return scores_K

    def over(self, signals: tuple[str, ...]) -> "Scorer":
        """The same scorer for other rows of signals, among which are all of its own."""
        choice = np.equal.outer(self.signals, signals)
        return Scorer(signals, self.linear_S @ choice, self.hidden_HS @ choice, self.bias_H, self.output_H)


_WEIGHTS = ("linear_S", "hidden_HS", "bias_H", "output_H")


@dataclass(frozen=True, eq=False)
class Blend:
    name: ClassVar[str] = "blend"
    scorers: Mapping[Situation, Scorer]
    """There is always one for "quiet". A log without times gives no other."""

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(
            {
                situation: Scorer(
                    tuple(Texts(arrays, f"{situation}.signals").to_list()),
                    *(arrays[f"{situation}.{name}"] for name in _WEIGHTS),
                )
                for situation in SITUATIONS
                if f"{situation}.linear_S" in arrays
            }
        )

    def to_arrays(self) -> Arrays:
        arrays: dict[str, Floats] = {}
        for situation, scorer in self.scorers.items():
            arrays |= Texts.pack(f"{situation}.signals", scorer.signals)
            arrays |= {f"{situation}.{name}": getattr(scorer, name) for name in _WEIGHTS}
        return arrays
