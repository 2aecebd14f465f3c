"""The request, the stored history and the reply, as every peer server reads and writes them."""

from pydantic import BaseModel

from dht4rec.model import Event, History, Query, Recommender
from dht4rec.model.ranking.loops.compiled import CompiledLoops
from dht4rec.model.runtimes.compiled.retriever import CompiledRetriever
from dht4rec.service.stores.encoding import decode_history


class NewEvent(BaseModel):
    item_id: str
    timestamp: int


class Body(BaseModel):
    user_id: str
    history: list[NewEvent] = []
    k: int = 10


def recommender_on(runtime, trained, **options):
    """The peer's own way to run the network, with the same compiled ranking as the service's."""
    return Recommender(trained, runtime, CompiledRetriever(trained.table), loops=CompiledLoops(), **options)


def history_key(user_id):
    return f"dht4rec:h:{{u:{user_id}}}"


def query_of(body, packed):
    new = History.of(Event(event.item_id, event.timestamp) for event in body.history)
    return Query(decode_history(packed) + new, k=body.k)


def reply_of(recommendation):
    return {"items": [item._asdict() for item in recommendation.items]}
