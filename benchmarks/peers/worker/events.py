"""Events as the peers read them: a row is a user in training, and a case in validation and test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

DAY_MS = 86_400_000
NEGLIGIBLE = 1e-4


@dataclass(frozen=True, eq=False)
class Events:
    """Ordered by row, and oldest first. `ages_ms` count back from the end of training, or of the history."""

    rows: np.ndarray
    items: np.ndarray
    ages_ms: np.ndarray
    shape: tuple[int, int]

    @cached_property
    def lengths(self):
        return np.bincount(self.rows, minlength=self.shape[0])

    @cached_property
    def later_events(self):
        """For each event, how many of its row come after it."""
        return self.lengths.cumsum()[self.rows] - 1 - np.arange(len(self.rows))

    @cached_property
    def _is_newest_of_item(self):
        return ~pd.Series(self.rows * self.shape[1] + self.items).duplicated(keep="last").to_numpy()

    def matrix(self, counts, half_life_days, half_life_events=None):
        """Weigh each event by its age, and take an item's newest event, their sum, or the sum's logarithm."""
        halvings = self.ages_ms / DAY_MS / (half_life_days or np.inf)
        weights = np.exp2(-halvings - self.later_events / (half_life_events or np.inf)).astype(np.float32)
        kept = (weights > NEGLIGIBLE) & (self._is_newest_of_item | (counts != "binary"))
        matrix = csr_matrix((weights[kept], (self.rows[kept], self.items[kept])), self.shape)
        return matrix.log1p() if counts == "log" else matrix
