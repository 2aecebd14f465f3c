"""All that the stages know of one request."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.catalogue import Catalogue
from dht4rec.model.counts.base import Counts
from dht4rec.model.inputs.usable_events import UsableEvents
from dht4rec.model.query import Query
from dht4rec.model.retrieval.base import Retriever
from dht4rec.model.runtimes.interest_vectors import Trace
from dht4rec.model.trained.model import TrainedModel

if TYPE_CHECKING:
    from dht4rec.model.ranking.loops.plain import Loops
    from dht4rec.model.ranking.rankers import Ranker

_Result = TypeVar("_Result")


@dataclass(slots=True, eq=False)
class Context:
    """The contexts of one batch share their model, retriever and catalogue."""

    query: Query
    model: TrainedModel
    retriever: Retriever
    loops: "Loops"
    catalogue: Catalogue
    events: UsableEvents
    excludes_seen: bool
    """The query's choice, or else the model's."""
    now_ms: int
    """The moment to answer for."""
    counts: Counts | None = None
    """None until the recommender is given some."""
    interest_W: NDArray[np.float32] = field(init=False)
    """Set by the network's stage, which a request with no usable event skips."""
    trace: Trace | None = None
    """Set with it, if the query needs a tree."""
    ranker: "Ranker" = field(init=False)
    """The one that scores this request's list."""
    _results: dict[Any, Any] = field(default_factory=dict)

    def without_counts(self) -> "Context":
        """The same request, as it would stand if nothing had been counted."""
        quiet = copy(self)
        quiet.counts, quiet._results = None, {}
        return quiet

    def once(self, compute: Callable[["Context"], _Result]) -> _Result:
        """Return `compute(self)`, worked out once however many stages ask."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        result: _Result = self._results[compute]
        return result

    def ignore(self, item_ids: Sequence[str]) -> None:
        """Add to the answer's ignored items. The rows of a page share their events, so those are copied."""
        if item_ids:
            ignored = list(dict.fromkeys([*self.events.ignored_items, *item_ids]))
            self.events = replace(self.events, ignored_items=ignored)
