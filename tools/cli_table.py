"""The description of the operation table from which the client and the command line work."""

import json
from pathlib import Path
from typing import Any

from postbay.api.operation import Operation
from postbay.api.rest import PREFIX
from postbay.api.table import OPERATIONS
from postbay.client.table import FILE

Json = dict[str, Any]


def files() -> dict[Path, str]:
    table = {name: _describe(OPERATIONS[name]) for name in sorted(OPERATIONS)}
    return {FILE: _layout(table, depth=3) + "\n"}


def _describe(operation: Operation) -> Json:
    schema = operation.arguments.model_json_schema()
    result = operation.result.model_fields if operation.result else {}
    return {
        "method": operation.method,
        "path": PREFIX + operation.path,
        "permission": operation.permission,
        "description": operation.description,
        "result": [field.alias or name for name, field in result.items()],
        "arguments": {
            name: _argument(one, schema.get("$defs", {}), name in schema.get("required", []))
            for name, one in schema["properties"].items()
        },
    }


def _argument(schema: Json, definitions: Json, required: bool) -> Json:
    forms = _forms(schema, definitions)
    lists = _lists(forms)
    values = (
        _forms(lists[0]["items"], definitions)
        if lists
        else [form for form in forms if form.get("type") != "null"]
    )
    choices = [form.get("enum", [form["const"]] if "const" in form else []) for form in values]
    fields = values[0].get("properties", {})
    facts = {
        "kind": _kind(values),
        "many": bool(lists),
        "required": required,
        "nullable": any(form.get("type") == "null" for form in forms),
        "choices": all(choices) and [choice for some in choices for choice in some],
        "fields": list(fields),
        "list_fields": [name for name, one in fields.items() if _lists(_forms(one, definitions))],
        "default": schema.get("default"),
        "maximum": values[0].get("maximum"),
        "help": schema.get("description"),
    }
    return {name: fact for name, fact in facts.items() if fact}


def _forms(schema: Json, definitions: Json) -> list[Json]:
    """The alternatives of a schema, with references followed."""
    if "$ref" in schema:
        return _forms(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return [form for one in schema["anyOf"] for form in _forms(one, definitions)]
    return [schema]


def _lists(forms: list[Json]) -> list[Json]:
    return [form for form in forms if form.get("type") == "array"]


def _kind(forms: list[Json]) -> str:
    kinds = {"time" if form.get("format") == "date-time" else form.get("type", "string") for form in forms}
    return kinds.pop() if len(kinds) == 1 else "string"


def _layout(value: object, depth: int, indent: str = "") -> str:
    """JSON with one argument on each line, so that a change to the table is a small diff."""
    if not depth or not value or not isinstance(value, dict):
        return json.dumps(value)
    inner = indent + "  "
    lines = [f"{inner}{json.dumps(name)}: {_layout(one, depth - 1, inner)}" for name, one in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
