"""The space in which items are compared for a user's interests.

Item vectors as they are make a poor one: a few directions hold most of their variance, and those tell more of how
popular an item is than of what it is.

Array names end in their axes: N items, C categories, L events, W width, F features.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dht4rec.model.catalogue.item_table import ItemTable
from dht4rec.model.inputs.merges import Vectors

_MOST_FEATURES = 64
_SAMPLED_ITEMS = 4096
_EVENLY_WEIGHTED_ITEMS = 60
_VARIANCE_FLOOR = 0.25
"""As a share of the mean variance. Without it, the directions that hold only noise would count like the rest."""
_USUAL_STEP = 1.3
"""From one direction's variance to the next larger. A direction that stands further above the rest divides the
catalogue into departments, so it keeps its lead."""
_POPULARITY_DAMPING = 4
_MOST_CATEGORIES = 128


class TasteSpace(NamedTuple):
    centre_W: Vectors
    projection_WF: Vectors
    covariance_WW: Vectors
    """Of the vectors as they are."""

    @staticmethod
    def of(table: ItemTable) -> "TasteSpace":
        if table not in _SPACES:
            _SPACES[table] = _fit(table)
        return _SPACES[table]

    def directions(self, vectors_LW: Vectors) -> Vectors:
        return unit((unit(vectors_LW) - self.centre_W) @ self.projection_WF)

    def towards(self, direction_F: Vectors) -> Vectors:
        """Return [W]. Its product with an item's vector is their likeness, in standard deviations."""
        towards_W = self.projection_WF @ direction_F
        scaled_W: Vectors = towards_W / np.sqrt(towards_W @ self.covariance_WW @ towards_W + 1e-12)
        return scaled_W


_SPACES: WeakKeyDictionary[ItemTable, TasteSpace] = WeakKeyDictionary()


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-12)[..., None]
    return scaled


def _fit(table: ItemTable) -> TasteSpace:
    rows = table.popular_rows[:_SAMPLED_ITEMS]
    ranks_N = np.arange(len(rows)) + _EVENLY_WEIGHTED_ITEMS
    weights_N = 1 / ranks_N / np.sum(1 / ranks_N)
    sample_NW = unit(table.vectors[rows])
    # A vector's length tells how narrow its item's audience is.
    popularity_N2 = np.stack([np.log(ranks_N), table.norms[rows]], axis=1)
    raw_NW, spread_NW, popularity_N2 = (
        (columns - weights_N @ columns) * np.sqrt(weights_N)[:, None]
        for columns in (table.vectors[rows], sample_NW, popularity_N2)
    )
    variances_F, axes_WF = np.linalg.eigh(spread_NW.T @ spread_NW)
    floor = _VARIANCE_FLOOR * variances_F.mean() + 1e-12
    variances_F, axes_WF = variances_F[-_MOST_FEATURES:], axes_WF[:, -_MOST_FEATURES:]

    predicted_NF = popularity_N2 @ np.linalg.lstsq(popularity_N2, spread_NW @ axes_WF)[0]
    unpredicted_F = np.maximum(1 - (predicted_NF**2).sum(axis=0) / (np.abs(variances_F) + 1e-12), 0)
    variances_F += floor
    steps_F = _USUAL_STEP ** np.arange(len(variances_F))
    leads_F = variances_F / steps_F / np.minimum.accumulate(variances_F / steps_F) - 1
    wanted_F = unpredicted_F**_POPULARITY_DAMPING + unpredicted_F * leads_F
    projection_WF = axes_WF * np.sqrt(wanted_F / variances_F)
    if names := [table.category_names[at] for at in range(min(len(table.category_names), _MOST_CATEGORIES))]:
        members_CN = np.array([np.isin(rows, table.categories.holding(name)) for name in names])
        members_NC = (members_CN * np.sqrt(weights_N)).T
        projection_WF = projection_WF @ _stress(members_NC, spread_NW @ axes_WF / np.sqrt(variances_F))
    arrays = (weights_N @ sample_NW, projection_WF, raw_NW.T @ raw_NW)
    return TasteSpace(*(array.astype(np.float32) for array in arrays))


def _stress(members_NC: Vectors, features_NF: Vectors) -> Vectors:
    """Return [F, F], which favours the directions in which categories differ.

    Otherwise a user's favourite brand would make one interest of all the departments that sell it. The fewer the
    categories, the less they count, so that two broad ones do not become a user's only interests.
    """
    predicted_NF = members_NC @ np.linalg.lstsq(members_NC, features_NF)[0]
    shares_F, axes_FF = np.linalg.eigh(predicted_NF.T @ predicted_NF)
    stress_FF: Vectors = axes_FF * np.sqrt(1 + shares_F * shares_F.sum()) @ axes_FF.T
    return stress_FF
