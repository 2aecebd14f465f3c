"""Puts the service, its routes and the gateway together as one ASGI application."""

from functools import partial
from importlib.metadata import version
from typing import Any, NoReturn

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.middleware.errors import ServerErrorMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from dht4rec.service.access.rules import Clearance, rule_of
from dht4rec.service.access.tokens import Tokens
from dht4rec.service.api import experiments, interests, items, operations, recommend, scenarios, tokens, users
from dht4rec.service.api.replies import error_responses
from dht4rec.service.console.mounting import mount_console
from dht4rec.service.middleware.gateway import Gateway
from dht4rec.service.refusals import Invalid
from dht4rec.service.serving.service import Service
from dht4rec.service.settings import Settings

KEY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "header": {"type": "apiKey", "in": "header", "name": "X-API-Key"},
}


class _GatedApp(FastAPI):
    """The gateway comes before FastAPI's own layers, which a request that takes a shortcut so never passes."""

    gateway: Gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.gateway(scope, receive, send)

    def build_middleware_stack(self) -> ASGIApp:
        """Without the outermost layer, which would answer the errors that are the gateway's to word."""
        outermost = super().build_middleware_stack()
        return outermost.app if isinstance(outermost, ServerErrorMiddleware) else outermost


def create_app(settings: Settings) -> FastAPI:
    """Return the application. Its lifespan loads the model and connects to the store."""
    service = Service(settings)
    app = _GatedApp(
        title="dht4rec",
        version=version("dht4rec"),
        summary="Recommendations from live histories, with the interest tree behind them.",
        lifespan=lambda _: service.running(),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={RequestValidationError: _refuse_invalid},
    )
    app.state.service = service
    app.state.tokens = Tokens(settings)
    keyed = [
        recommend.router,
        scenarios.router,
        experiments.router,
        interests.router,
        users.router,
        items.router,
        tokens.router,
        operations.router,
    ]
    for router in keyed:
        app.include_router(router, responses=error_responses(401, 403, 503))
    app.include_router(
        tokens.visitors_router,
        responses=error_responses(403, 503),
        include_in_schema=bool(settings.allowed_origins),
    )
    app.include_router(operations.public_router)
    mount_console(app)

    routers = (*keyed, tokens.visitors_router, operations.public_router)
    routes = [route for router in routers for route in router.routes if isinstance(route, APIRoute)]
    app.gateway = Gateway(
        partial(FastAPI.__call__, app),
        service=service,
        tokens=app.state.tokens,
        routes=routes,
        shortcuts={
            "/recommend": recommend.recommend_directly,
            "/page": recommend.page_directly,
            "/items": items.put_items_directly,
        },
    )
    describe = app.openapi
    app.openapi = lambda: _with_gateway_rules(describe(), routes, settings)  # type: ignore[method-assign]
    return app


async def _refuse_invalid(_: Request, error: RequestValidationError) -> NoReturn:
    # With its traceback the error is in a cycle, which would keep the body until a collection.
    raise Invalid(error.with_traceback(None).errors())


def _with_gateway_rules(schema: dict[str, Any], routes: list[APIRoute], settings: Settings) -> dict[str, Any]:
    """Add to the OpenAPI schema what the gateway enforces, and FastAPI therefore does not know of."""
    if settings.api_key is not None:
        schema["components"]["securitySchemes"] = KEY_SCHEMES
        for route in routes:
            if route.include_in_schema and rule_of(route.endpoint).clearance > Clearance.PAGES:
                for method in route.methods or ():
                    operation = schema["paths"][route.path][method.lower()]
                    operation["security"] = [{name: []} for name in KEY_SCHEMES]
    for name, body in schema["components"]["schemas"].items():
        for field in body["properties"].values() if name.endswith("Request") else ():
            for choice in field.get("anyOf", [field]):
                if choice.get("type") == "array":
                    choice["maxItems"] = settings.max_list_length
    return schema
