"""Every signal, by name."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.closeness import CLOSENESS
from dht4rec.model.ranking.signals.content import CONTENT
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.ranking.signals.item import ITEM
from dht4rec.model.ranking.signals.live import LIVE
from dht4rec.model.ranking.signals.neighbours import NEIGHBOURS
from dht4rec.model.ranking.signals.network import NETWORK, network_score
from dht4rec.model.ranking.signals.past import PAST
from dht4rec.model.ranking.signals.popularity import popularity
from dht4rec.model.ranking.signals.repeat import repeat_boost
from dht4rec.model.ranking.signals.request import REQUEST
from dht4rec.model.ranking.signals.roles import ROLES

Signal = Callable[[Context, Rows], NDArray[np.float32]]
"""Returns a finite number for each row, which does not depend on the other rows."""

SIGNALS: dict[str, Signal] = {
    "network": network_score,
    "popularity": popularity,
    "repeat": repeat_boost,
}
"""A model without a blend adds these up."""

SIGNAL_GROUPS: dict[str, SignalGroup] = {
    "network": NETWORK,
    "past": PAST,
    "roles": ROLES,
    "neighbours": NEIGHBOURS,
    "closeness": CLOSENESS,
    "content": CONTENT,
    "item": ITEM,
    "live": LIVE,
    "request": REQUEST,
}
"""A blend weighs these."""
