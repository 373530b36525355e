"""The OpenAPI 3.1 document, made from the operation table."""

import re
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.json_schema import JsonSchemaMode, models_json_schema
from pydantic_core import to_json

from postbay import __version__
from postbay.api.mcp.paths import paths_of
from postbay.api.operation import Operation
from postbay.api.reference import table
from postbay.api.rest import PREFIX
from postbay.views import links
from postbay.views.sent import Gate

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"
_TEXT = {"type": "string"}
_HEADERS: dict[str, Json] = {
    "Postbay-Workspace": {
        "description": "With the operator's key: the workspace to work in, by name or id. Else the first.",
        "schema": _TEXT,
    },
    "Idempotency-Key": {
        "description": "As `idempotency_key`: a repeated write gets the first answer, less secrets.",
        "schema": _TEXT | {"minLength": 8, "maxLength": 255},
    },
    "Last-Event-ID": {"description": "Resumes a stream of events after this one.", "schema": _TEXT},
}
_ERRORS = {
    "401": "No key was sent, or it is unknown, expired or revoked.",
    "403": "The key lacks the permission, or a gate refused to send (see `gates`).",
    "404": "It does not exist, or the key may not see it.",
    "409": "The idempotency key was used with other arguments, or its first request did not finish.",
    "413": "The request is too large.",
    "422": "A bad or unknown argument, or the wrong state. The message names it.",
    "429": "Too many requests. Wait for `Retry-After` seconds.",
    "503": "The store is unavailable. Try again.",
}
_WRITE_ERRORS = ("409", "413")
_EVENT_STREAM = (
    "With `Accept: text/event-stream` the answer is server-sent events, without end. "
    "Each has one event as its `data`, and that event's cursor as its `id`."
)


class ErrorDetail(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    code: str
    """For programs, such as `not_found`."""
    message: str
    """For people: the cause, and what to do next."""
    gates: list[Gate] | None = None
    """The gates that refused a send."""
    retry_after: int | None = None
    """Seconds to wait, after a 429."""


class Error(BaseModel):
    error: ErrorDetail


def document(operations: Sequence[Operation]) -> Json:
    models: list[tuple[type[BaseModel], JsonSchemaMode]] = [(Error, "serialization")]
    models += [(one.arguments, "validation") for one in operations]
    models += [(one.result, "serialization") for one in operations if one.result]
    references, definitions = models_json_schema(models, ref_template=_SCHEMAS + "{model}")
    schemas = definitions["$defs"]
    paths: Json = {}
    for one in operations:
        arguments = schemas[references[one.arguments, "validation"]["$ref"].removeprefix(_SCHEMAS)]
        result = references[one.result, "serialization"] if one.result else None
        paths.setdefault(PREFIX + one.path, {})[one.method.lower()] = _operation(one, arguments, result)
    paths |= _other_paths()
    return {
        "openapi": "3.1.0",
        "info": {"title": "Postbay", "version": __version__, "description": _introduction()},
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": {name: schemas[name] for name in sorted(_names_used(paths, schemas))},
            "parameters": {name: {"name": name, "in": "header", **one} for name, one in _HEADERS.items()},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _introduction() -> str:
    return "\n\n".join(
        [
            "Send `Authorization: Bearer KEY`. An operation's name is also its MCP tool and its command: "
            "`emails_list` is `postbay emails list`. Ids are UUIDs, and times are ISO 8601 in UTC. "
            "Names in bold are required in a request, and always there in an answer.",
            table(
                ("Header", "Meaning"), [(f"`{name}`", one["description"]) for name, one in _HEADERS.items()]
            ),
            'An error is `{"error": {"code", "message"}}`.',
            table(("Status", "Meaning"), _ERRORS.items()),
        ]
    )


def _operation(operation: Operation, arguments: Json, result: Json | None) -> Json:
    writes = operation.method != "GET"
    headers = ["Postbay-Workspace", "Idempotency-Key"] if writes else ["Postbay-Workspace"]
    notes = [operation.description]
    success: Json = {"description": "Done."} | ({"content": _json(result)} if result else {})
    if operation.name == "events_list":
        success["content"]["text/event-stream"] = {}
        headers.append("Last-Event-ID")
        notes.append(_EVENT_STREAM)
    scope = "the operator's key" if operation.level == "operator" else f"scope `{operation.level}`"
    offered = ", ".join(f"`{path}`" for path in paths_of(operation)) or "not offered"
    notes.append(f"Permission: `{operation.permission}` ({scope}). MCP: {offered}.")
    errors = {status: text for status, text in _ERRORS.items() if writes or status not in _WRITE_ERRORS}
    inputs = _inputs(operation, arguments)
    inputs["parameters"] += [{"$ref": f"#/components/parameters/{name}"} for name in headers]
    return {
        "operationId": operation.name,
        "summary": re.split(r"(?<=\.)\s", operation.description)[0],
        "description": "\n\n".join(notes),
        "tags": [operation.path.split("/")[1]],
        "responses": {str(operation.status): success, **_failures(errors)},
        **inputs,
    }


def _failures(meanings: dict[str, str]) -> Json:
    content = _json({"$ref": _SCHEMAS + "Error"})
    meanings = meanings | {"default": "The error names its cause."}
    return {status: {"description": meaning, "content": content} for status, meaning in meanings.items()}


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}


def _inputs(operation: Operation, arguments: Json) -> Json:
    properties, required = dict(arguments.get("properties", {})), arguments.get("required", [])
    parameters = [_parameter(name, "path", properties.pop(name), True) for name in operation.path_arguments]
    if operation.method in ("GET", "DELETE"):
        parameters += [
            _parameter(name, "query", schema, name in required) for name, schema in properties.items()
        ]
        return {"parameters": parameters}
    needed = [name for name in required if name in properties]
    body = {"type": "object", "properties": properties, "required": needed, "additionalProperties": False}
    return {"parameters": parameters, "requestBody": {"required": bool(needed), "content": _json(body)}}


def _parameter(name: str, place: str, schema: Json, required: bool) -> Json:
    """A URL cannot say null: the argument is left out instead."""
    kinds = [kind for kind in schema.get("anyOf", [schema]) if kind != {"type": "null"}]
    plain = kinds[0] if len(kinds) == 1 else schema
    described = {"description": schema["description"]} if "description" in schema else {}
    return {"name": name, "in": place, "required": required, "schema": plain, **described}


def _other_paths() -> Json:
    """What is served beside the operation table."""

    def route(name: str, summary: str, more: str, content: Json, errors: dict[str, str]) -> Json:
        return {
            "operationId": name,
            "summary": summary,
            "description": f"{summary} {more}",
            "tags": ["server"],
            "responses": {"200": {"description": "Done.", "content": content}, **_failures(errors)},
        }

    keyless: Json = {"security": []}
    status = _json({"type": "object", "properties": {"status": _TEXT}, "required": ["status"]})
    download = route(
        "download",
        "Download a raw message or an attachment.",
        "This is the `url` that `emails_download_eml` and `attachments_get` give. It needs no key, "
        "and answers with the file's own type and `Content-Disposition: attachment`.",
        {"*/*": {}},
        {"403": "The link was altered.", "404": "Its email or key is gone.", "410": "Expired or spent."},
    )
    download["parameters"] = [_parameter("token", "path", _TEXT, True)]
    alive = route("healthz", "Whether the server is running.", "Needs no key.", status, {})
    ready = route("readyz", "Whether mail can be stored.", "Needs no key.", status, {"503": "It cannot."})
    metrics = route(
        "metrics",
        "Figures for Prometheus.",
        "Takes the operator's key, or `http.metrics_key`.",
        {"text/plain": {}},
        {"401": _ERRORS["401"], "403": "This is a workspace's key."},
    )
    return {
        links.PATH + "{token}": {"get": download | keyless},
        "/healthz": {"get": alive | keyless},
        "/readyz": {"get": ready | keyless},
        "/metrics": {"get": metrics},
    }


def _names_used(start: Json, schemas: Json) -> set[str]:
    """Argument models are spread over parameters and bodies, which leaves their own schemas unused."""
    used: set[str] = set()
    pending = [start]
    while pending:
        found = set(re.findall(f'"{_SCHEMAS}([^"]+)"', to_json(pending.pop()).decode())) - used
        used |= found
        pending += [schemas[name] for name in found]
    return used
