"""The operation table, as tools/cli_table.py describes it. The table itself takes a second to import."""

import json
from functools import cache
from pathlib import Path
from typing import Any, Literal, NotRequired, TypedDict

FILE = Path(__file__).with_name("operations.json")

Kind = Literal["string", "time", "integer", "number", "boolean", "object"]


class Argument(TypedDict):
    kind: Kind
    many: NotRequired[bool]
    required: NotRequired[bool]
    nullable: NotRequired[bool]
    choices: NotRequired[list[str]]
    fields: NotRequired[list[str]]  # of an object
    list_fields: NotRequired[list[str]]
    default: NotRequired[Any]
    maximum: NotRequired[float]
    help: NotRequired[str]


class Operation(TypedDict):
    method: str
    path: str
    permission: str
    description: str
    arguments: dict[str, Argument]
    result: list[str]  # its fields


@cache
def operations() -> dict[str, Operation]:
    table: dict[str, Operation] = json.loads(FILE.read_bytes())
    return table


def is_paged(operation: Operation) -> bool:
    return "items" in operation["result"] and bool({"cursor", "offset"} & operation["arguments"].keys())
