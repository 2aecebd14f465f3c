"""Use cases: adding to, reading, merging and erasing users' histories."""

from collections import Counter
from collections.abc import Mapping, Sequence

from dht4rec.model.events.history import Event, History
from dht4rec.service.refusals import Refusal
from dht4rec.service.serving.recording import credit_events
from dht4rec.service.serving.service import Service
from dht4rec.service.stores import NewEvents
from dht4rec.service.stores.base import now_ms


async def add_events(
    service: Service,
    events: Mapping[str, Sequence[Event]],
    recommendation_ids: Mapping[tuple[str, int], str],
    *,
    from_browser: bool = False,
) -> int:
    """Store each user's events, and return how many of them were duplicates.

    `recommendation_ids` are by user, and by position among that user's events.
    """
    arrived_ms = now_ms()
    roles, new = service.models.current.event_roles.or_default(), list[NewEvents]()

    def on_added(added: NewEvents) -> None:
        # Step by step with the write, so that a large one does not hold up other requests at its end.
        credit_events(service, added, recommendation_ids, roles, arrived_ms)
        new.append(added)

    try:
        duplicates = (await service.store.append(events, roles, on_added)).duplicates
    finally:
        # What a failed call did store will be a duplicate when it is sent again.
        await service.votes.count(_on_catalogued_items(service, new) if from_browser else new, roles)

    items = Counter(event.item_id for sent in events.values() for event in sent)
    service.metrics.events.inc(items.total() - duplicates)
    service.metrics.duplicate_events.inc(duplicates)
    is_known = service.models.current.was_trained_on
    service.metrics.unknown_item_events.inc(sum(n for item_id, n in items.items() if not is_known(item_id)))
    await service.quality.score(new, roles)
    return duplicates


def _on_catalogued_items(service: Service, new: list[NewEvents]) -> list[NewEvents]:
    """A vote for an unknown id makes it an item, so anyone could put a text of theirs in everyone's lists."""
    item = service.models.current.item
    return [one._replace(events=[event for event in one.events if item(event.item_id)]) for one in new]


async def known_history(service: Service, user_id: str) -> History:
    stored = await service.store.read_history(user_id)
    if not stored:
        raise Refusal(404, "This user has no history. Post events for them, or import a log.")
    return stored


async def merge_users(service: Service, user_id: str, from_user_id: str) -> int:
    if from_user_id == user_id:
        return 0
    roles = service.models.current.event_roles.or_default()
    async with service.attribution.merging(user_id, from_user_id):
        return await service.store.merge_users(user_id, from_user_id, roles)


async def delete_user(service: Service, user_id: str) -> None:
    await service.attribution.forget(user_id)
    await service.store.delete_user(user_id)
