"""An operation's arguments as a command's parameters, and what was typed as arguments again."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import click

from postbay.client import attachment
from postbay.client.table import Argument, Operation

Json = dict[str, Any]

# `--url` names the server in every command.
_RENAMED = {"url": "webhook-url"}
_BARE = ("q", "address", "name")
_BODIES = ("body_text", "body_html")
_TYPES = {"integer": click.INT, "number": click.FLOAT}
_METAVARS = {"time": "TIME", "object": "FIELD=VALUE"}
_TEXT_FILE = click.File(encoding="utf-8-sig")


def flag(name: str) -> str:
    return "--" + _RENAMED.get(name, name.replace("_", "-"))


def path_arguments(operation: Operation) -> list[str]:
    return re.findall(r"{(\w+)}", operation["path"])


def bare_argument(operation: Operation) -> str | None:
    """The one that may also be given without its flag, as in `postbay domains create example.com`."""
    if path_arguments(operation) or (operation["method"] == "GET" and "q" not in operation["arguments"]):
        return None
    return next((name for name in _BARE if name in operation["arguments"]), None)


def parameters(operation: Operation) -> Iterator[click.Parameter]:
    arguments, in_path = operation["arguments"], path_arguments(operation)
    for name in in_path:
        yield click.Argument([f"a_{name}"], metavar=name.upper(), type=_TYPES.get(arguments[name]["kind"]))
    if bare := bare_argument(operation):
        yield click.Argument(["bare"], nargs=-1, metavar="[WORDS]..." if bare == "q" else f"[{bare.upper()}]")
    for name, argument in arguments.items():
        if name == "attachments":
            file = click.Path(exists=True, dir_okay=False, path_type=Path)
            yield click.Option(["--attach"], type=file, multiple=True, help="Attach this file. Repeatable.")
        elif name not in in_path:
            yield _option(name, argument)
        if name in _BODIES:
            help = "The same, from a UTF-8 file, or - for standard input."
            yield click.Option([f"{flag(name)}-file"], type=_TEXT_FILE, help=help)
    if operation["method"] == "PATCH":
        clearable = [
            name for name, one in arguments.items() if one.get("nullable") and name != "idempotency_key"
        ]
        help = "Set this field to null. Repeatable."
        yield click.Option(
            ["--clear"], type=click.Choice(clearable), multiple=True, metavar="FIELD", help=help
        )
    if operation["method"] in ("POST", "PATCH"):
        help = "Take arguments from a JSON file, or - for standard input. Options override it."
        yield click.Option(["--input"], type=_TEXT_FILE, help=help)


def _option(name: str, argument: Argument) -> click.Option:
    kind, many, default = argument["kind"], argument.get("many", False), argument.get("default")
    notes = [argument.get("help", "")]
    if argument.get("choices"):
        notes.insert(0, f"One of: {', '.join(argument['choices'])}.")
    if kind == "object" and argument.get("fields"):
        notes.append(f"Fields: {', '.join(argument['fields'])}. Also takes a JSON object.")
    notes += ["Repeatable."] if many or kind == "object" else []
    notes += ["[required]"] if argument.get("required") else []
    notes += [f"[default: {default}]"] if isinstance(default, str | int | float) else []
    help = " ".join(filter(None, notes))
    if kind == "boolean":
        both = f"{flag(name)}/--no-{flag(name)[2:]}" if argument.get("nullable") or default else flag(name)
        return click.Option([both, f"a_{name}"], is_flag=True, default=None, help=help)
    choices = argument.get("choices")
    return click.Option(
        [flag(name), f"a_{name}"],
        type=click.Choice(choices) if choices else _TYPES.get(kind),
        multiple=many or kind == "object",
        metavar="NAME=VALUE" if name == "tags" else "CHOICE" if choices else _METAVARS.get(kind),
        help=help,
    )


def arguments_from(operation: Operation, given: Json) -> Json:
    values = _json_object(_read(given["input"]), "--input") if given.get("input") else {}
    for name, argument in operation["arguments"].items():
        typed = given.get(f"a_{name}")
        if typed is not None and typed != ():
            values[name] = _value(name, argument, typed)
        if file := given.get(f"{name}_file"):
            values[name] = _read(file)
    if given.get("bare") and (bare := bare_argument(operation)):
        if bare in values or (bare != "q" and len(given["bare"]) > 1):
            raise click.UsageError(f"Give {flag(bare)} once.")
        values[bare] = " ".join(given["bare"])
    if given.get("attach"):
        values["attachments"] = [attachment(file) for file in given["attach"]]
    values |= dict.fromkeys(given.get("clear", ()))
    for name, argument in operation["arguments"].items():
        if argument.get("required") and name not in values:
            raise click.UsageError(f"Missing option '{flag(name)}'.")
    return values


def _value(name: str, argument: Argument, typed: Any) -> object:
    if argument["kind"] != "object":
        return _items(typed) if argument.get("many") and argument["kind"] == "string" else typed
    objects = [_object(name, argument, text) for text in typed]
    if argument.get("many"):
        return objects
    merged: Json = {}
    for field, value in (pair for one in objects for pair in one.items()):
        goes_on = isinstance(value, list) and isinstance(merged.get(field), list)
        merged[field] = merged[field] + value if goes_on else value
    return merged


def _items(typed: Iterable[str]) -> list[str]:
    """Commas part the items, except in a recipient with a name, which may hold one."""
    lists = [[text] if "<" in text or '"' in text else text.split(",") for text in typed]
    return [item.strip() for items in lists for item in items if item.strip()]


def _object(name: str, argument: Argument, text: str) -> Json:
    if text.lstrip().startswith("{"):
        return _json_object(text, flag(name))
    field, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter("write it as FIELD=VALUE, or as a JSON object.", param_hint=flag(name))
    if name == "tags":
        return {"name": field, "value": value}
    return {field: _items([value]) if field in argument.get("list_fields", ()) else value}


def _json_object(text: str, option: str) -> Json:
    try:
        value = json.loads(text)
    except ValueError as error:
        raise click.BadParameter(f"this is not JSON: {error}.", param_hint=option) from None
    if not isinstance(value, dict):
        raise click.BadParameter("this must be a JSON object.", param_hint=option)
    return value


def _read(file: TextIO) -> str:
    try:
        return file.read()
    except UnicodeDecodeError:
        raise click.UsageError(f"{file.name} is not UTF-8 text. Save it as UTF-8.") from None
