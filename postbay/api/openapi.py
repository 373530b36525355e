"""The OpenAPI 3.1 document, made from the operation table."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import JsonSchemaMode, models_json_schema

from postbay import __version__
from postbay.api.operation import Operation
from postbay.api.rest import PREFIX

Json = dict[str, Any]

_SCHEMAS = "#/components/schemas/"


class ErrorDetail(BaseModel):
    code: str
    message: str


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
        success: Json = {"description": "Done."}
        if one.result:
            success["content"] = _json(references[one.result, "serialization"])
        failure = {
            "description": "The error names its cause.",
            "content": _json({"$ref": _SCHEMAS + "Error"}),
        }
        paths.setdefault(PREFIX + one.path, {})[one.method.lower()] = {
            "operationId": one.name,
            "description": f"{one.description}\n\nPermission: `{one.permission}`.",
            "tags": [one.path.split("/")[1]],
            "responses": {str(one.status): success, "default": failure},
            **_inputs(one, arguments),
        }
    return {
        "openapi": "3.1.0",
        "info": {"title": "Postbay", "version": __version__},
        "security": [{"key": []}],
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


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
