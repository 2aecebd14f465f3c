"""An experiment as it is kept in the store, and which of its arms a user is in."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any, Literal

from dht4rec.service.stores.documents import EXPERIMENT, DocumentSet

Outcome = Literal["clicks", "conversions", "revenue"]
OUTCOMES: tuple[Outcome, ...] = ("clicks", "conversions", "revenue")


@dataclass(frozen=True, slots=True)
class Arm:
    name: str
    share: float
    request: Mapping[str, Any] = field(default_factory=dict)
    """Fields that are laid over the scenario's and the caller's."""
    model: str | None = None
    """A version to use in place of the current one."""
    external: bool = False


@dataclass(frozen=True)
class Design:
    """What the operator chose. It cannot change, or the totals would mix two experiments."""

    scenario: str
    arms: tuple[Arm, ...]
    """The first is the control."""
    goal: Outcome | None = None
    simulated: bool = False

    @cached_property
    def shares(self) -> list[float]:
        whole = sum(arm.share for arm in self.arms)
        return [arm.share / whole for arm in self.arms]

    @cached_property
    def model_versions(self) -> set[str]:
        return {arm.model for arm in self.arms if arm.model is not None}


@dataclass(frozen=True, slots=True)
class Experiment:
    name: str
    id: str
    """Totals are kept under this, so that a name that is used again starts from nothing."""
    design: Design
    started_ms: int
    stopped_ms: int | None = None
    final_totals: Mapping[str, float] | None = None

    @property
    def is_running(self) -> bool:
        return self.stopped_ms is None

    def arm_of(self, user_id: str) -> int:
        """Return the arm's position. Each name splits users anew, so experiments do not bias one another."""
        digest = blake2b(f"{self.name}\n{user_id}".encode(), digest_size=8).digest()
        point = int.from_bytes(digest) / 2**64
        for position, share in enumerate(self.design.shares):
            if (point := point - share) < 0:
                return position
        return len(self.design.arms) - 1

    def to_document(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> "Experiment":
        arms = tuple(Arm(**arm) for arm in document["design"]["arms"])
        return cls(**{**document, "design": Design(**{**document["design"], "arms": arms})})


def experiments_in(documents: DocumentSet) -> dict[str, Experiment]:
    return {name: Experiment.from_document(document) for name, document in documents.of(EXPERIMENT).items()}
