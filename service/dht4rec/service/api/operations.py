"""The model's description, the probes and the metrics."""

import asyncio
from typing import Any

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from typing_extensions import TypedDict

from dht4rec.model.catalogue.item import AttributeType
from dht4rec.service.access.rules import Clearance, open_to
from dht4rec.service.api.replies import error_responses
from dht4rec.service.api.requests import CurrentService
from dht4rec.service.refusals import Unavailable

router = APIRouter(tags=["operations"])
public_router = APIRouter(tags=["operations"])

MAX_CATEGORIES_LISTED = 200


class AttributeReply(TypedDict):
    name: str
    type: AttributeType
    items: int
    examples: list[bool | int | float | str]


class ModelReply(TypedDict):
    version: str
    backend: str
    device: str
    items: int
    scales: int
    window: int
    exclude_seen: bool
    event_roles: dict[str, str]
    metrics: dict[str, Any] | None
    categories: list[str]
    attributes: list[AttributeReply]


class HealthReply(TypedDict):
    status: str


class ReadyReply(TypedDict):
    status: str
    model_version: str
    store: str


@router.get("/model")
async def model(service: CurrentService) -> ModelReply:
    """The version being served, the backend and the device that really run it, and how it measured in training."""
    recommender = service.models.current
    return {
        "version": recommender.version,
        "backend": recommender.backend,
        "device": recommender.device,
        "items": recommender.item_count,
        "scales": recommender.config.scales,
        "window": recommender.config.window,
        "exclude_seen": recommender.exclude_seen,
        "event_roles": recommender.event_roles.by_type,
        "metrics": recommender.metrics,
        "categories": await asyncio.to_thread(recommender.categories, MAX_CATEGORIES_LISTED),
        "attributes": [
            {"name": name, "type": type, "items": count, "examples": examples}
            for name, type, count, examples in await asyncio.to_thread(recommender.catalogue.columns.describe)
        ],
    }


@public_router.get("/healthz", responses=error_responses(503))
@open_to(Clearance.ANYONE)
async def healthz(service: CurrentService) -> HealthReply:
    """The process is alive, and so is its GPU if it uses one."""
    service.require_alive()
    return {"status": "alive"}


@public_router.get("/readyz", responses=error_responses(503))
@open_to(Clearance.ANYONE)
async def readyz(service: CurrentService) -> ReadyReply:
    """The model is warm and the catalogue has been read. This stays 200 if the store goes down later."""
    service.require_alive()
    if service.draining:
        raise Unavailable("The service is shutting down.")
    return {
        "status": "ready",
        "model_version": service.require_ready().version,
        "store": "up" if service.shared.store_is_up else "down",
    }


@public_router.get("/metrics", response_class=PlainTextResponse)
@open_to(Clearance.ANYONE)
async def metrics(service: CurrentService) -> PlainTextResponse:
    """Prometheus metrics, summed over the workers."""
    await service.metrics.catch_up()
    text = await asyncio.to_thread(service.metrics.render)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
