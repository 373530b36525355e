"""The reference page for the configuration, made from the settings models."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel, ByteSize
from pydantic.fields import FieldInfo

from postbay.api.reference import table
from postbay.config.settings import Settings

_INTRODUCTION = """\
# Configuration reference

Settings come from the file given with `--config`, else `./config.toml`, else `/etc/postbay/config.toml`.
A variable overrides the file: `smtp.listen` is `POSTBAY_SMTP__LISTEN`, and a list is JSON or has commas
between its items. An unknown key or a bad value stops the start. With no file at all, loopback is in
`smtp.trusted_networks` and `agents.allow_networks`.

## Top level"""


def markdown() -> str:
    return "\n\n".join([_INTRODUCTION, *_section(Settings, "")]) + "\n"


def _section(model: type[BaseModel], prefix: str) -> Iterator[str]:
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    inner = {name: found for name, field in fields.items() if (found := _model_in(field.annotation))}
    rows = [
        (f"`{name}`", _default(field), _meaning(field)) for name, field in fields.items() if name not in inner
    ]
    if rows:
        yield table(("Setting", "Default", "Meaning"), rows)
    for name, section in inner.items():
        field = fields[name]
        is_list = isinstance(field.get_default(call_default_factory=True), list)
        yield f"## `[[{prefix}{name}]]`" if is_list else f"## `[{prefix}{name}]`"
        if field.description:
            yield field.description
        yield from _section(section, f"{prefix}{name}.")


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _meaning(field: FieldInfo) -> str:
    meaning = field.description or ""
    choices = [f"`{one}`" for one in get_args(field.annotation) if get_origin(field.annotation) is Literal]
    if all(choice in meaning for choice in choices):
        return meaning
    return f"{meaning} One of {', '.join(choices)}."


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "unset" if value is None else f"`{_toml(value)}`"


def _toml(value: object) -> str:
    if isinstance(value, ByteSize):
        return json.dumps(value.human_readable(decimal=True).replace(".0", ""))
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(str(value) if isinstance(value, tuple | Path) else value, default=str)
