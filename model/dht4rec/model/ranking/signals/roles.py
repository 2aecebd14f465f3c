"""What the user has done with the item: viewed it, shown intent or bought it, in the last days and months."""

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.events.roles import Role
from dht4rec.model.events.times import DAY_MS
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.positions import last_positions
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.ranking.timeline import timeline
from dht4rec.model.trained.blend import Floats
from dht4rec.model.trained.usual_role import UsualRole

_ROLES = {"views": Role.VIEW, "intents": Role.INTENT, "conversions": Role.CONVERSION}
_ROLE_CODES = np.array(list(_ROLES.values()), np.uint8)[:, None]
_HALF_LIVES_DAYS = (3, 60)
_HALF_LIVES_MS = np.array(_HALF_LIVES_DAYS, float)[:, None, None] * DAY_MS


def _played(context: Context) -> NDArray[np.bool_]:
    """By role and event of the timeline. An event stands for all those with its item and time, of any type."""
    events, length = context.events, len(context.once(timeline).rows)
    usual = part.role if (part := context.model.part(UsualRole)) else Role.OTHER
    if events.history_roles is None:
        return np.asarray(usual == _ROLE_CODES).repeat(length, axis=1)
    keys = (events.favoured.rows[-length:] << 42) + events.favoured.timestamps_ms[-length:]
    logged = (events.history_rows << 42) + context.query.history.timestamps_ms
    roles = np.where(events.history_roles == Role.UNTYPED, usual, events.history_roles)
    return np.array([np.isin(keys, logged[roles == role]) for role in _ROLES.values()])


def _event_weights(context: Context) -> Floats:
    fading_S1E = np.exp2(np.maximum(context.once(timeline).ages_ms / -_HALF_LIVES_MS, -60))
    weights_SRE: Floats = fading_S1E * _played(context)
    return weights_SRE.reshape(-1, weights_SRE.shape[2])


def _read(context: Context, rows: Rows) -> Floats:
    owners = last_positions(context, context.once(timeline).rows, rows)
    counts_SK = np.array([np.bincount(owners, each, len(rows) + 1) for each in context.once(_event_weights)])
    signals_SK: Floats = np.log1p(8 * counts_SK[:, :-1]) / 2
    return signals_SK


ROLES = SignalGroup(tuple(f"{name}_{days}_days" for days in _HALF_LIVES_DAYS for name in _ROLES), _read)
