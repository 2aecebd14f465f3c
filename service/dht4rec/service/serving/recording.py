"""Use cases: putting a user in an arm, noting the list that they get, and crediting what they do next."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from dht4rec.model.events.history import History
from dht4rec.model.events.roles import EventRoles
from dht4rec.model.query import ScoredItem
from dht4rec.model.recommender import Recommender
from dht4rec.service.experiments.experiment import Arm, Experiment
from dht4rec.service.experiments.matching import describing_id
from dht4rec.service.serving.attribution.actions import actions_of
from dht4rec.service.serving.served import MAX_ITEMS_PER_LIST
from dht4rec.service.serving.service import Service
from dht4rec.service.stores import NewEvents, ServedList
from dht4rec.service.stores.base import now_ms
from dht4rec.service.stores.served import NO_HISTORY


class Assignment(NamedTuple):
    experiment: Experiment
    position: int
    arm: Arm
    recommender: Recommender


def assign(service: Service, scenario: str, user_id: str | None) -> Assignment | None:
    """Return the user's arm, if an experiment runs on this scenario."""
    experiment = service.experiments.running.get(scenario)
    if experiment is None or user_id is None:
        return None
    # While one arm's model is missing nobody takes part, so that no arm gets other users than the rest.
    if not experiment.design.model_versions <= service.models.beside.keys():
        return None
    position = experiment.arm_of(user_id)
    arm = experiment.design.arms[position]
    recommender = service.models.current if arm.model is None else service.models.beside[arm.model]
    return Assignment(experiment, position, arm, recommender)


def record_list(
    service: Service,
    user_id: str | None,
    stored: History | None,
    items: Sequence[ScoredItem],
    model_version: str,
    scenario: str | None,
    assignment: Assignment | None,
    *,
    rotates: bool,
) -> str:
    """Note a list, with no wait for the store, and return its recommendation id."""
    list_id = service.served.new_id()
    is_counted = service.settings.attribution and scenario is not None
    # A bare request for an unknown id leaves nothing behind.
    is_wanted = user_id and stored and (service.settings.attribution or service.quality.follows(user_id))
    if not (is_wanted or is_counted or rotates):
        return list_id
    served = ServedList(
        list_id,
        now_ms(),
        [item.item_id for item in items[:MAX_ITEMS_PER_LIST]],
        model_version,
        stored.timestamps_ms.item(-1) if stored else NO_HISTORY,
        scenario or "",
        assignment.experiment.id if assignment else "",
        assignment.arm.external if assignment else False,
    )
    if is_counted:
        service.attribution.note_list(user_id, served, assignment.position if assignment else 0)
    if user_id is not None:
        service.served.add(user_id, served)
    return describing_id(served) if is_counted and user_id is None else list_id


def credit_events(
    service: Service,
    new: NewEvents,
    recommendation_ids: Mapping[tuple[str, int], str],
    roles: EventRoles,
    arrived_ms: int,
) -> None:
    """Only events that the store did not have come here, which is why a resend counts once."""
    if service.settings.attribution:
        named = [recommendation_ids.get((new.user_id, position)) for position in new.positions]
        actions = actions_of(zip(new.events, named, strict=True), roles, arrived_ms)
        service.attribution.note_actions(new.user_id, list(actions))
