"""What a caller asks of a Recommender, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from dht4rec.model.errors import InputError
from dht4rec.model.values import History

if TYPE_CHECKING:
    from dht4rec.model.explanations import Reason
    from dht4rec.model.tree import InterestTree


@dataclass(slots=True, eq=False)
class Query:
    """One request. It is checked when it is made, so that it cannot spoil a batch later."""

    history: History
    user_id: str | None = None
    """Only a model with user vectors reads it."""
    k: int = 10
    exclude_seen: bool | None = None
    """None follows the model's own setting."""
    exclude_items: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    """Rank only these. An empty list ranks nothing."""
    categories: Sequence[str] = ()
    """Keep the items that are in any of these. An empty list is no filter."""
    exclude_categories: Sequence[str] = ()
    include_tree: bool = False
    explain: bool = False

    def __post_init__(self) -> None:
        if self.k < 1:
            raise InputError(f"k must be at least 1, not {self.k}.")
        for name in ("exclude_items", "candidates", "categories", "exclude_categories"):
            if isinstance(getattr(self, name), str):
                raise InputError(f"{name} must be a list, not one text. Put it in square brackets.")


class ScoredItem(NamedTuple):
    item_id: str
    score: float
    """The model's raw score: higher is better, and no filter changes it."""
    title: str | None
    categories: tuple[str, ...]
    because: Reason | None = None


@dataclass(slots=True)
class Recommendation:
    items: list[ScoredItem]
    source: Literal["model", "popular"]
    ignored_items: list[str]
    """Ids in the window or among the candidates that the model cannot represent."""
    tree: InterestTree | None
    """Present with `include_tree` or `explain`, if any event was usable."""
    ran_network: bool
    """False when the interest vector was already known, and for the popular list."""
    stage_seconds: Mapping[str, float]
    """The time that the whole batch spent in "prepare", "network" (if it ran) and "rank"."""
