"""The text of each reason. It says "bought" only of a purchase."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dht4rec.model.events.roles import Role, Roles, counts_until
from dht4rec.model.events.times import NO_TIMESTAMP
from dht4rec.model.explain.labels import clipped, item_name
from dht4rec.model.query import ItemReason
from dht4rec.model.ranking.context import Context
from dht4rec.model.trained.usual_role import UsualRole

FEATURED = ItemReason("rule", (), "Featured")
NEW = ItemReason("new", (), "New")
RARE = ItemReason("new", (), "Something different")
TRENDING = ItemReason("trending", (), "Trending")
POPULAR = ItemReason("trending", (), "Popular")
UNEXPLAINED = ItemReason("interest", (), "Recommended for you")
"""The history as a whole raised the item, and no event can be singled out."""

_VERBS = {Role.CONVERSION: "bought", Role.INTENT: "showed interest in", Role.VIEW: "viewed"}
_PLAIN_VERB = "chose"
_LONGEST_PAIR = 60
"""Two titles that are longer would not fit under a card."""


class _Mention(NamedTuple):
    item_id: str
    name: str
    verb: str | None
    """The most that the user did with the item and has not taken back."""
    times: int


class Wording:
    def __init__(self, context: Context) -> None:
        self._context = context
        usual = context.model.part(UsualRole)
        self._usual_role = usual.role if usual else Role.OTHER
        self._mentions: dict[int, _Mention] = {}

    def again(self, row: int) -> ItemReason:
        item_id, _, verb, times = self._mention(row)
        text = (
            f"You {verb} this {f'{times} times' if times > 1 else 'before'}" if verb else "From your history"
        )
        return ItemReason("again", (item_id,), text)

    def because_of(self, rows: Sequence[int], leading: int) -> ItemReason:
        item_ids, names, verbs, _ = zip(*map(self._mention, rows), strict=True)
        printed = " and ".join(dict.fromkeys(names[:leading]))
        if len(printed) > _LONGEST_PAIR:
            printed, leading = names[0], 1
        verb, *others = set(verbs[:leading])
        if verb is None or None in others:
            opening = "Related to"
        else:
            opening = "Because of your interest in" if others else f"Because you {verb}"
        return ItemReason("interest", item_ids, f"{opening} {printed}")

    def together(self, row: int) -> ItemReason:
        item_id, name = self._id_and_name(row)
        verb = _VERBS.get(self._usual_role, "chosen")
        return ItemReason("together", (item_id,), f"Often {verb} with {name}")

    def similar(self, row: int) -> ItemReason:
        item_id, name = self._id_and_name(row)
        return ItemReason("similar", (item_id,), f"Similar to {name}")

    def _id_and_name(self, row: int) -> tuple[str, str]:
        item = self._context.catalogue.item_at(row)
        return item.item_id, clipped(item_name(item))

    def _mention(self, row: int) -> _Mention:
        if row not in self._mentions:
            own = (self._context.events.history_rows == row).nonzero()[0]
            roles, times_ms = (
                self._roles[own].tolist(),
                self._context.query.history.timestamps_ms[own].tolist(),
            )
            strongest = max(filter(Role.CONVERSION.__ge__, roles), default=None)
            verb = None if strongest is None else _VERBS.get(strongest, _PLAIN_VERB)
            # Two lines of one order are one purchase, and so are its "order" and its "purchase".
            moments = [time_ms for time_ms, role in zip(times_ms, roles, strict=True) if role == strongest]
            times = len(set(moments) - {NO_TIMESTAMP}) + moments.count(NO_TIMESTAMP)
            self._mentions[row] = _Mention(*self._id_and_name(row), verb, times)
        return self._mentions[row]

    @cached_property
    def _roles(self) -> Roles:
        """For each event of the history. One that was taken back is IGNORE."""
        history = self._context.query.history
        untyped = Role.CONVERSION if self._usual_role == Role.CONVERSION else Role.UNTYPED
        if history.types is None and history.values is None:
            return np.frombuffer(bytes([untyped]) * len(history), np.uint8)
        roles = np.full(len(history), Role.UNTYPED, np.uint8)
        if history.types is not None:
            # A model from release 0.1.0 has no roles, and counts a return like a purchase. Its words must not.
            roles[:] = self._context.model.event_roles.or_default().of(history.types)
        if history.values is not None:
            values = np.array(history.values, np.float64)
            roles[(roles == Role.UNTYPED) & (abs(values) > 0)] = Role.CONVERSION
            roles[(roles == Role.CONVERSION) & (values < 0)] = Role.UNDO  # Money that was paid back.
        roles[roles == Role.UNTYPED] = untyped
        roles[counts_until(self._context.events.history_rows, roles) < len(roles)] = Role.IGNORE
        return roles
