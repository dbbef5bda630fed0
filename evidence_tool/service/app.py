"""The ASGI application."""

from functools import cache
from typing import Annotated

from fastapi import FastAPI, Query, Response

from evidence_tool.service import openapi, pages, parameters, questions, statements
from evidence_tool.service.backend import Backend, Reader
from evidence_tool.service.guard import HEALTH, Guard
from evidence_tool.service.messages import Health
from evidence_tool.service.responses import HANDLED, handle_error, json_response
from evidence_tool.store.workspace import Workspace
from evidence_tool.version import __version__


def create_app(workspace: Workspace | None = None) -> FastAPI:
    """With no workspace, the environment says where to work, as it does for a command."""
    workspace = workspace or Workspace()
    workspace.ledger.keep_connections()
    app = FastAPI(
        title="evidence_tool",
        description="May this asset, at this partition, be consumed?",
        version=__version__,
        openapi_url=None,  # FastAPI's own pages about the API load scripts from a CDN
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(HANDLED, handle_error),
        telemetry={"tracing": False, "metrics": False, "logs": False},  # these would hold whole URLs
    )
    app.state.backend = backend = Backend(workspace)
    app.add_middleware(Guard, backend)
    document = cache(lambda: openapi.document(app))

    @app.get(HEALTH, openapi_extra=openapi.gives(Health))
    async def health() -> Response:
        """Whether the process answers. It needs no token, and does not look at the ledger."""
        return json_response(Health(ok=True))

    for module in (questions, statements, pages):
        app.include_router(module.router)

    @app.get("/openapi.json", include_in_schema=False)
    async def describe(caller: Reader, query: Annotated[parameters.Query, Query()]) -> Response:
        return json_response(document())

    return app
