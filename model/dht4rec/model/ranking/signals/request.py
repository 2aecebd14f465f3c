"""What kind of history this is. It is the same for every item, so it only changes how other signals count."""

import math

import numpy as np

from dht4rec.model.catalogue.string_table import Rows
from dht4rec.model.ranking.context import Context
from dht4rec.model.ranking.signals.group import SignalGroup
from dht4rec.model.ranking.timeline import absence_ms, visits
from dht4rec.model.trained.blend import Floats


def _read(context: Context, rows: Rows) -> Floats:
    events = context.once(visits)
    length, pauses = len(events.rows), len(events.pauses)
    signals_S = [
        math.log(length),
        math.log1p(pauses),
        math.log(length / len(set(events.rows.tolist()))),
        math.log(length - 1 - events.pauses.item(-1) if pauses else length),
        math.log1p(absence_ms(context) / 10_000) / 2,
    ]
    return np.array(signals_S)[:, None].repeat(len(rows), axis=1)


REQUEST = SignalGroup(
    ("history_events", "history_visits", "history_repeats", "visit_events", "absence"), _read
)
