"""The queue between requests and the ledgers. A request only leaves a note here."""

import asyncio
import logging
from collections import Counter, deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from dht4rec.model.events.times import DAY_MS
from dht4rec.service.experiments.ledger import Ledger
from dht4rec.service.experiments.matching import Action
from dht4rec.service.experiments.totals import Changes
from dht4rec.service.monitoring.metrics import Metrics
from dht4rec.service.serving.attribution.bookkeeper import Bookkeeper, Entry, Joining, replacing
from dht4rec.service.serving.attribution.totals_writer import TotalsWriter
from dht4rec.service.serving.running_experiments import Experiments
from dht4rec.service.serving.served import USERS_PER_STEP, ServedRecord
from dht4rec.service.serving.shared_state import SharedState
from dht4rec.service.stores import ServedList, Store, StoreUnavailableError
from dht4rec.service.stores.base import now_ms
from dht4rec.service.stores.documents import NO_REVISION
from dht4rec.service.stores.ledgers import StoredLedger
from dht4rec.service.stores.served import NO_HISTORY

logger = logging.getLogger(__name__)

EVENT_DELAY_MS = 500
"""An event waits so long, for another replica to write the list that it came from."""
PAUSE_SECONDS = 0.1
GIVE_UP_AFTER_MS = 60_000
MAX_WAITING = 100_000
"""For events, and again for users who are joining an experiment."""
_LONGEST_SETTLING_SECONDS = 3
_FORWARDING_MS = 5000
"""For so long a merged user's ledger names the new user, for events that still wait on other replicas."""
_REMEMBER_JOINING_MS = 60_000
_MERGE_ATTEMPTS = 5


class Attribution:
    def __init__(
        self,
        store: Store,
        shared: SharedState,
        served: ServedRecord,
        experiments: Experiments,
        metrics: Metrics,
    ) -> None:
        self._store = store
        self._shared = shared
        self._served = served
        self._experiments = experiments
        self._metrics = metrics
        self._totals = TotalsWriter(store, metrics)
        self._bookkeeper = Bookkeeper(store, shared, served, experiments, self._totals)
        self._lists: Counter[tuple[str, str, int]] = Counter()
        self._joining: dict[str, Entry] = {}
        self._lately_joined: set[tuple[str, str]] = set()
        """Users and experiment ids, so that a user's further lists cost no read of their ledger."""
        self._lately_joined_since_ms = 0
        self._delayed: deque[Entry] = deque()
        self._delayed_events = 0
        self._due: list[Entry] = []
        self._working = asyncio.Lock()
        self._arrival = asyncio.Event()

    def note_list(self, user_id: str | None, served: ServedList, arm: int) -> None:
        """Take a list of a scenario. The arm means something only if the list is in an experiment."""
        self._lists[served.scenario, served.experiment_id, arm] += 1
        self._arrival.set()
        if served.experiment_id and user_id is not None and self._may_be_joining(user_id, served):
            if user_id not in self._joining:
                if len(self._joining) + len(self._due) >= MAX_WAITING:
                    self._metrics.unrecorded.labels("list").inc()
                    return
                self._joining[user_id] = Entry(user_id, served.served_ms)
            self._joining[user_id].joinings.setdefault(served.experiment_id, Joining(arm, served))

    def _may_be_joining(self, user_id: str, served: ServedList) -> bool:
        # Another replica may erase or merge a user. So this is soon forgotten, and not trusted without a history.
        is_stale = served.served_ms > self._lately_joined_since_ms + _REMEMBER_JOINING_MS
        if is_stale or len(self._lately_joined) >= MAX_WAITING:
            self._lately_joined, self._lately_joined_since_ms = set(), served.served_ms
        if (user_id, served.experiment_id) in self._lately_joined and served.history_ms != NO_HISTORY:
            return False
        self._lately_joined.add((user_id, served.experiment_id))
        return True

    def note_actions(self, user_id: str, actions: list[Action]) -> None:
        if self._delayed_events + len(self._due) >= MAX_WAITING:
            self._metrics.unrecorded.labels("event").inc(len(actions))
        elif actions:
            self._delayed.append(Entry(user_id, now_ms(), actions=actions))
            self._delayed_events += len(actions)
            self._arrival.set()

    async def settle(self) -> None:
        """Wait until the totals have what this worker has noted so far, but not for a store that is down."""
        began_ms = now_ms()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_SETTLING_SECONDS):
                while await asyncio.shield(self._step()) <= began_ms:
                    await asyncio.sleep(PAUSE_SECONDS)

    async def forget(self, user_id: str) -> None:
        """See to it that this worker writes nothing on the user after their erasure."""
        async with self._working:
            self._joining.pop(user_id, None)
            self._forget_joining(user_id)
            self._due = [entry for entry in self._due if entry.user_id != user_id]
            for entry in self._delayed:
                if entry.user_id == user_id:
                    self._delayed_events -= len(entry.actions)
                    entry.actions = []
        await self._served.forget(user_id)

    @asynccontextmanager
    async def merging(self, user_id: str, from_user_id: str) -> AsyncIterator[None]:
        """Copy a user's lists and ledger to another. The block must then delete that user from the store."""
        if from_user_id in self._joining:
            await self._step()
        async with self._working:
            (lists,), (stored,) = (
                await self._served.read([from_user_id]),
                await self._store.read_ledgers([from_user_id]),
            )
            if lists is None or stored is None:
                raise StoreUnavailableError("The store cannot be read now. Retry.")
            if lists:
                moved = [served._replace(history_ms=NO_HISTORY) for served in lists]
                await self._store.add_served({user_id: moved}, self._served.window_ms)
            ledger = Ledger.decode(stored.body)
            if ledger.memberships or ledger.sales:
                await self._enter_now(Entry(user_id, now_ms(), absorbed=ledger))
            for entry in self._waiting():
                if entry.user_id == from_user_id and entry.attempt is None:
                    entry.user_id = user_id
            self._forget_joining(from_user_id)
        await self._served.forget(from_user_id)
        yield
        if ledger.memberships or ledger.sales or any(served.scenario for served in lists):
            forwarding = Ledger(merged_into=user_id).encode()
            await self._store.write_ledgers(
                [replacing(from_user_id, StoredLedger(), forwarding, _FORWARDING_MS)]
            )

    async def run(self) -> None:
        while True:
            await self._arrival.wait()
            await asyncio.sleep(PAUSE_SECONDS)
            self._arrival.clear()
            try:
                await self._step()
            except Exception:
                logger.exception("Attribution failed for some users, and goes on with the next.")
            if self._due or self._delayed or not self._totals.is_idle:
                self._arrival.set()

    async def _step(self) -> float:
        """Do all that is due. Return when the oldest thing that still waits was noted."""
        async with self._working:
            self._count_lists()
            entries, again = await self._take_due(), []
            for start in range(0, len(entries), USERS_PER_STEP):
                for entry in await self._bookkeeper.enter(entries[start : start + USERS_PER_STEP]):
                    if entry.since_ms > now_ms() - GIVE_UP_AFTER_MS:
                        again.append(entry)
                    else:
                        self._metrics.unrecorded.labels("event").inc(len(entry.actions))
                        self._metrics.unrecorded.labels("list").inc(len(entry.joinings))
            self._due[:0] = again
            await self._totals.write()
            waiting = [*self._due, self._delayed[0]] if self._delayed else self._due
            return min((entry.since_ms for entry in waiting), default=float("inf"))

    def _count_lists(self) -> None:
        changes = Changes()
        for (scenario, experiment_id, arm), count in self._lists.items():
            changes.add_to_scenario(scenario, now_ms() // DAY_MS, "lists", count)
            if experiment_id:
                changes.add_to_arm(experiment_id, arm, "lists", count)
        self._lists.clear()
        self._totals.add(changes)

    async def _take_due(self) -> list[Entry]:
        """Return one entry for each user, so that their events are not credited before they have joined."""
        with_events = []
        due_ms = now_ms() - EVENT_DELAY_MS
        while self._delayed and self._delayed[0].since_ms <= due_ms:
            with_events.append(entry := self._delayed.popleft())
            self._delayed_events -= len(entry.actions)
        if with_events and not await self._has_ever_had_scenarios():
            with_events = []
        entries = [*self._due, *self._joining.values(), *(entry for entry in with_events if entry.actions)]
        self._due, self._joining = [], {}
        by_user: dict[str, Entry] = {}
        for entry in entries:
            if (first := by_user.setdefault(entry.user_id, entry)) is entry:
                continue
            if first.attempt or entry.attempt:
                self._due.append(entry)
            else:
                first.joinings = entry.joinings | first.joinings
                first.actions += entry.actions
        return list(by_user.values())

    async def _has_ever_had_scenarios(self) -> bool:
        """Without them there is nothing to credit, and events are spared the reading of lists and ledgers."""
        if self._shared.documents.revision == NO_REVISION:
            await self._shared.follow()
        return self._shared.documents.revision != NO_REVISION

    async def _enter_now(self, entry: Entry) -> None:
        for _ in range(_MERGE_ATTEMPTS):
            if not await self._bookkeeper.enter([entry]):
                return
        raise StoreUnavailableError("The store did not take the merged user's experiments. Retry.")

    def _forget_joining(self, user_id: str) -> None:
        self._lately_joined -= {(user_id, running.id) for running in self._experiments.running.values()}

    def _waiting(self) -> Iterable[Entry]:
        return (*self._due, *self._joining.values(), *self._delayed)
