"""Load a trained model and ask it for recommendations. Only the TorchScript backend imports torch."""

from dht4rec.model.errors import Dht4RecError, InputError, MissingExtraError, ModelError
from dht4rec.model.explanations import Reason
from dht4rec.model.query import Query, Recommendation, ScoredItem
from dht4rec.model.recommender import Recommender
from dht4rec.model.tree import InterestTree
from dht4rec.model.values import Event, History, Item

__all__ = [
    "Dht4RecError",
    "Event",
    "History",
    "InputError",
    "InterestTree",
    "Item",
    "MissingExtraError",
    "ModelError",
    "Query",
    "Reason",
    "Recommendation",
    "Recommender",
    "ScoredItem",
]
