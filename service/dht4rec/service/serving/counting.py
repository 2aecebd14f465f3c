"""Turns the events that a worker stores into votes, and adds those to the store's live counts."""

import asyncio
import logging
from collections.abc import Iterable
from functools import partial

from dht4rec.model.counts.ballots import Ballot, tally_ballots
from dht4rec.model.counts.voting import PERIOD_MS
from dht4rec.model.events.history import History
from dht4rec.model.events.roles import DEFAULT_ROLES, EventRoles, Role
from dht4rec.model.events.times import HOUR_MS
from dht4rec.service.serving.background import repeat
from dht4rec.service.serving.shared_state import SharedState
from dht4rec.service.stores import NewEvents, Store, StoreUnavailableError
from dht4rec.service.stores.base import now_ms

logger = logging.getLogger(__name__)

PAUSE_BETWEEN_WRITES_SECONDS = 0.25
_BALLOTS_AT_ONCE = 100
"""More would hold up the requests that wait for the event loop."""
_REPLAYED_AFTER_MS = HOUR_MS
"""Older events are taken for the replay of a log, whose next request may lie days later."""


class VoteCounter:
    """Votes are written in the background, and never twice: if a write fails, they are dropped."""

    def __init__(self, store: Store, shared: SharedState) -> None:
        self._store = store
        self._shared = shared
        self._unwritten: list[Ballot] = []
        self._roles = DEFAULT_ROLES
        self._arrival = asyncio.Event()
        self._writing = asyncio.Lock()

    async def count(self, new: Iterable[NewEvents], roles: EventRoles) -> None:
        ballots = []
        for number, one in enumerate(new, 1):
            if ballot := self._ballot(one, roles):
                ballots.append(ballot)
            if number % _BALLOTS_AT_ONCE == 0:
                await asyncio.sleep(0)
        if not ballots:
            return
        self._unwritten += ballots
        self._roles = roles
        self._arrival.set()
        if max(ballot.new.timestamps_ms[-1] for ballot in ballots) < now_ms() - _REPLAYED_AFTER_MS:
            await self.write()

    async def settle(self) -> None:
        """Return once this worker's models have its own votes, and all that are in the store."""
        await self.write()
        await self._shared.follow()

    async def write(self) -> None:
        async with self._writing:
            ballots, self._unwritten = self._unwritten, []
            if ballots:
                tally = partial(tally_ballots, ballots, self._roles, now_ms())
                votes = tally() if len(ballots) <= _BALLOTS_AT_ONCE else await asyncio.to_thread(tally)
                try:
                    await self._store.add_votes(votes)
                except StoreUnavailableError as error:
                    logger.warning("The live counts may miss the events of %d users. %s", len(ballots), error)

    async def run(self) -> None:
        await repeat(self.settle, PAUSE_BETWEEN_WRITES_SECONDS, when=self._arrival)

    def _ballot(self, new: NewEvents, roles: EventRoles) -> Ballot | None:
        first_day = _first_whole_day(new.before, self._store.options.history_cap, roles)
        events = [event for event in new.events if event.timestamp_ms // PERIOD_MS >= first_day]
        if not events:
            return None
        earliest_ms = min(event.timestamp_ms for event in events)
        return Ballot(History.of(events), new.before.since(earliest_ms - earliest_ms % PERIOD_MS))


def _first_whole_day(history: History, cap: int, roles: EventRoles) -> int:
    """A full history has lost events of its oldest day, so it cannot say what the user voted for then."""
    if len(history) < cap:
        return 0
    if history.types is None:
        return int(history.timestamps_ms[0]) // PERIOD_MS + 1
    of_events = roles.of(history.types)
    if (of_events == Role.IGNORE).any():  # These would have left first.
        return 0
    return int(history.timestamps_ms[(of_events != Role.DISLIKE).argmax()]) // PERIOD_MS + 1
