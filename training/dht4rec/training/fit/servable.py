"""From a trained learner to a model that can be served."""

import math
from collections.abc import Callable
from copy import deepcopy

import numpy as np
from numpy.typing import NDArray

from dht4rec.model.catalogue.attributes import AttributeTable
from dht4rec.model.catalogue.item_table import build_item_table
from dht4rec.model.network.dht4rec import Network
from dht4rec.model.trained.model import TrainedModel, TrainedPart
from dht4rec.model.trained.user_vectors import UserVectors
from dht4rec.training.counting.item_statistics import count_statistics
from dht4rec.training.counting.item_terms import count_terms
from dht4rec.training.counting.link_tables import count_baskets, count_neighbours
from dht4rec.training.fit.learner import Learner
from dht4rec.training.schedule import part_way_to


def servable_model(
    learner: Learner,
    popularity: NDArray[np.float32],
    event_types: tuple[str, ...] | None,
    deadline: float = math.inf,
    warn: Callable[[str], None] = print,
) -> tuple[TrainedModel, Network]:
    """Return the model on the CPU, with the tables that a blend reads but no blend. The learner is left as it was."""
    recipe, sequences, items = learner.recipe, learner.sequences, learner.items
    vectors_NW, biases_N = learner.table.everything()
    network = deepcopy(learner.network).cpu().eval().requires_grad_(False)
    table = build_item_table(items, vectors_NW.cpu().numpy(), biases_N.cpu().numpy(), popularity)
    parts: list[TrainedPart | None] = [learner.table.content_tables()]
    if any(item.attributes for item in items):
        parts.append(AttributeTable.of(items))
    if recipe.blend:
        statistics, terms = count_statistics(sequences, popularity), count_terms(learner.item_tokens)
        baskets = count_baskets(sequences, part_way_to(deadline, 1 / 3), warn)
        parts += [baskets, count_neighbours(sequences, deadline, warn), statistics, terms]
    if learner.users is not None:
        user_rows = learner.users.detach().cpu().numpy().copy()
        parts.append(UserVectors.of(dict(zip(sequences.user_ids, user_rows, strict=True))))
    trained_parts = [part for part in parts if part is not None]
    return TrainedModel(recipe.model, table, trained_parts, recipe.exclude_seen, event_types), network
