"""JSON schemas for tools: without references, which many clients cannot follow, and short."""

from typing import Any

from pydantic import BaseModel

from postbay.api.arguments import MAX_INTEGER

Json = dict[str, Any]

_NULL = {"type": "null"}
_ID_PATTERN_END = "[0-9a-fA-F]{12}$"


def input_schema(schema: Json) -> Json:
    """Null is accepted, but not offered: leaving the argument out says the same."""
    return _shortened(schema, schema.get("$defs", {}), is_input=True, depth=None)


def output_schema(result: type[BaseModel], depth: int | None) -> Json:
    """Objects that lie more than `depth` below the result are given by their type alone."""
    schema = result.model_json_schema(mode="serialization")
    shortened = _shortened(schema, schema.get("$defs", {}), is_input=False, depth=depth)
    return shortened | {"additionalProperties": False}


def _shortened(schema: Json, definitions: Json, *, is_input: bool, depth: int | None) -> Json:
    def shorten(inner: Json, depth: int | None = depth) -> Json:
        return _shortened(inner, definitions, is_input=is_input, depth=depth)

    short = {name: value for name, value in schema.items() if not _says_nothing(name, value)}
    if reference := short.pop("$ref", None):
        return shorten(definitions[reference.rpartition("/")[2]]) | short
    if choices := short.pop("anyOf", None):
        return _one_of([shorten(choice) for choice in choices], is_input) | short
    if short.get("pattern", "").endswith(_ID_PATTERN_END):
        del short["pattern"]
        short["format"] = "uuid"
    for name in ("items", "additionalProperties"):
        if isinstance(short.get(name), dict):
            short[name] = shorten(short[name])
    if "properties" in short:
        if depth is not None and depth < 0:
            return {"type": "object"}
        short.pop("description", None)  # the class's docstring, which is for programmers
        below = None if depth is None else depth - 1
        short["properties"] = {name: shorten(inner, below) for name, inner in short["properties"].items()}
    return short


def _says_nothing(keyword: str, value: object) -> bool:
    if keyword == "default":
        return value is None or value is False or value in ("", [])
    return keyword in ("title", "$defs") or (keyword, value) == ("maximum", MAX_INTEGER)


def _one_of(choices: list[Json], is_input: bool) -> Json:
    values = [choice for choice in choices if choice != _NULL]
    if is_input or len(values) == len(choices):
        return values[0] if len(values) == 1 else {"anyOf": values}
    if len(values) > 1 or "type" not in values[0] or {"enum", "const"} & values[0].keys():
        return {"anyOf": choices}
    return values[0] | {"type": [values[0]["type"], "null"]}
