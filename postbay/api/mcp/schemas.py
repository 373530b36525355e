"""JSON schemas for tools: without references, which many clients cannot follow, and short."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from postbay.api.arguments import MAX_INTEGER

Json = dict[str, Any]

_NULL = {"type": "null"}
_ID_PATTERN_END = "[0-9a-fA-F]{12}$"
# A model's context pays for every keyword. These limits are still enforced, and a refusal names them.
_NOT_IN_BRIEF_INPUT = {"maxLength", "minLength", "maxItems", "minItems", "minimum", "pattern"}
_NOT_IN_BRIEF_OUTPUT = {"description", "format", "default", "items", "enum"}


def input_schema(arguments: type[BaseModel], *, brief: bool, null_clears: bool) -> Json:
    """Null is offered only where it says more than leaving the argument out."""
    schema = arguments.model_json_schema()
    left_out = _NOT_IN_BRIEF_INPUT if brief else ()
    return _Shortener(schema.get("$defs", {}), left_out, keeps_null=null_clears).shorten(schema)


def output_schema(result: type[BaseModel], *, brief: bool) -> Json:
    """A brief one gives each field by its type alone: a whole email would be in half of the tools."""
    schema = result.model_json_schema(mode="serialization")
    left_out = _NOT_IN_BRIEF_OUTPUT if brief else ()
    shortener = _Shortener(schema.get("$defs", {}), left_out, keeps_inner_objects=not brief)
    return shortener.shorten(schema) | {"additionalProperties": False}


@dataclass(frozen=True, slots=True)
class _Shortener:
    definitions: Json
    left_out: Collection[str]
    keeps_null: bool = True
    keeps_inner_objects: bool = True

    def shorten(self, schema: Json) -> Json:
        short = {name: value for name, value in schema.items() if self._says_something(name, value)}
        if reference := short.pop("$ref", None):
            return self._follow(reference) | short
        if choices := short.pop("anyOf", None):
            return self._one_of([self.shorten(choice) for choice in choices]) | short
        if schema.get("pattern", "").endswith(_ID_PATTERN_END):
            short.pop("pattern", None)
            short["format"] = "uuid"
        for name in ("items", "additionalProperties"):
            if isinstance(short.get(name), dict):
                short[name] = self.shorten(short[name])
        if "properties" in short:
            short.pop("description", None)  # the class's docstring, which is for programmers
            short["properties"] = {name: self.shorten(one) for name, one in short["properties"].items()}
        return short

    def _says_something(self, keyword: str, value: object) -> bool:
        if keyword in self.left_out or keyword in ("title", "$defs"):
            return False
        return bool(value) if keyword == "default" else (keyword, value) != ("maximum", MAX_INTEGER)

    def _follow(self, reference: str) -> Json:
        target = self.definitions[reference.rpartition("/")[2]]
        return self.shorten(target) if self.keeps_inner_objects else {"type": target["type"]}

    def _one_of(self, choices: list[Json]) -> Json:
        values = [choice for choice in choices if choice != _NULL]
        if not self.keeps_null or len(values) == len(choices):
            return values[0] if len(values) == 1 else {"anyOf": values}
        if len(values) > 1 or "type" not in values[0] or "const" in values[0]:
            return {"anyOf": choices}
        (value,) = values
        return (
            {"enum": [*value["enum"], None]} if "enum" in value else value | {"type": [value["type"], "null"]}
        )
