"""The OpenAPI document. FastAPI describes the requests, and msgspec the answers, which are its structs."""

from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from evidence_tool.service.guard import HEALTH, PAGES
from evidence_tool.service.messages import ErrorMessage
from evidence_tool.service.responses import ERRORS

_REFERENCE = "#/components/schemas/{name}"

_answers: list[Any] = [ErrorMessage]


def gives(answer: Any) -> dict[str, Any]:
    """A route's `openapi_extra`, for one that answers with this type."""
    _answers.append(answer)
    return {"x-answer": len(_answers) - 1}


def document(app: FastAPI) -> dict[str, Any]:
    described = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    schemas, components = msgspec.json.schema_components(_answers, ref_template=_REFERENCE)
    requests = {
        name: schema
        for name, schema in described["components"]["schemas"].items()
        if not name.endswith("ValidationError")
    }
    described["components"] = {
        "schemas": requests | components,
        "securitySchemes": {
            "token": {"type": "http", "scheme": "bearer"},
            "browser": {"type": "http", "scheme": "basic", "description": "The token is the password."},
        },
    }
    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            responses = operation["responses"]
            if "x-answer" in operation:
                responses["200"]["content"] = _json(schemas[operation.pop("x-answer")])
            if path == HEALTH:
                continue
            operation["security"] = [{"token": []}, *[{"browser": []}] * (path in PAGES)]
            responses.pop("422", None)
            for status in (400, 401, 404, 503, *([403, 409, 413, 415] if method == "post" else [])):
                responses[str(status)] = {"description": ERRORS[status][1], "content": _json(schemas[0])}
    return described


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
