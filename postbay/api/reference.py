"""The API reference in Markdown, made from the OpenAPI document."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

Json = dict[str, Any]

_BOUNDS = {"minimum": "from {}", "maximum": "up to {}", "maxItems": "up to {}"}
_LARGEST_BOUND_SHOWN = 10**12


def markdown(document: Json) -> str:
    blocks = ["# API reference", document["info"]["description"], "## Index"]
    by_tag: dict[str, list[tuple[str, Json]]] = {}
    for path, methods in sorted(document["paths"].items()):
        for method, operation in methods.items():
            by_tag.setdefault(operation["tags"][0], []).append((f"{method.upper()} {path}", operation))
    index = [
        (_link(operation["operationId"]), f"`{route}`", operation["summary"])
        for operations in by_tag.values()
        for route, operation in operations
    ]
    blocks.append(table(("Name", "Route", "Does"), index))
    for tag, operations in by_tag.items():
        blocks.append(f"## Operations: {tag}")
        for route, operation in operations:
            blocks += _operation(route, operation)
    blocks.append("## Objects")
    for name, schema in sorted(document["components"]["schemas"].items()):
        blocks.append(f"### {name}")
        blocks.append(_fields(schema) if "properties" in schema else _kind(schema))
    return "\n\n".join(blocks) + "\n"


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"

    return "\n".join([line(heads), "|---" * len(heads) + "|", *map(line, rows)])


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"


def _operation(route: str, operation: Json) -> Iterator[str]:
    yield from (f"### {operation['operationId']}", f"`{route}`", operation["description"])
    rows = [
        _row(one["name"], one["schema"] | one, one["required"], one["in"])
        for one in operation.get("parameters", [])
        if "$ref" not in one
    ]
    if "requestBody" in operation:
        body = operation["requestBody"]["content"]["application/json"]["schema"]
        rows += [
            _row(name, one, name in body["required"], "body") for name, one in body["properties"].items()
        ]
    if rows:
        yield table(("Argument", "In", "Type", "Meaning"), rows)
    for status, response in operation["responses"].items():
        if status.startswith("2"):
            forms = [
                _kind(content["schema"]) if media_type == "application/json" else f"`{media_type}`"
                for media_type, content in response.get("content", {}).items()
            ]
            yield f"Answers {status} with {' or '.join(forms) or 'no body'}."


def _fields(schema: Json) -> str:
    required = schema.get("required", [])
    rows = (_row(name, one, name in required) for name, one in schema["properties"].items())
    return table(("Field", "Type", "Meaning"), rows)


def _row(name: str, schema: Json, required: bool, *place: str) -> tuple[str, ...]:
    meaning = schema.get("description", "")
    if schema.get("default") not in (None, "", [], {}):
        meaning += f" Default: `{json.dumps(schema['default'])}`."
    return f"**`{name}`**" if required else f"`{name}`", *place, _kind(schema), meaning


def _kind(schema: Json) -> str:
    if "$ref" in schema:
        return _link(schema["$ref"].rpartition("/")[2])
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(_kind, choices))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    kind = f"list of {_kind(schema['items'])}" if "items" in schema else schema.get("type", "any")
    bounds = [
        words.format(f"{schema[bound]:,.0f}")
        for bound, words in _BOUNDS.items()
        if schema.get(bound) and schema[bound] < _LARGEST_BOUND_SHOWN
    ]
    return f"{kind} ({' '.join(bounds)})" if bounds else str(schema.get("format", kind))
