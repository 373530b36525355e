"""A row of the operation table. REST, OpenAPI and every other interface are made from these."""

import inspect
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal, get_type_hints

from pydantic import Field, create_model

from postbay.api.access import Caller
from postbay.api.arguments import Arguments, IdempotencyKey
from postbay.api.services import Services
from postbay.storage.database import Database
from postbay.storage.scope import Scope
from postbay.storage.store import Store
from postbay.views.base import View

Method = Literal["GET", "POST", "PATCH", "DELETE"]
# The least key scope that has the permission. `operator` is in no scope: only the operator's key has it.
Level = Literal["read", "write", "admin", "operator"]


@dataclass(frozen=True, slots=True)
class Call:
    services: Services
    caller: Caller
    base_url: str  # for links
    compact_by_default: bool = False

    @property
    def store(self) -> Store:
        return self.services.store

    @property
    def db(self) -> Database:
        return self.services.store.db

    @property
    def scope(self) -> Scope:
        return self.caller.scope


Handler = Callable[[Call, Any], Awaitable[View | None]]


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    method: Method
    path: str
    permission: str
    level: Level
    status: int
    everyday: bool  # among the few tools that a model is offered by default
    description: str
    arguments: type[Arguments]
    result: type[View] | None
    handler: Handler
    replayed_by_dispatcher: bool = False  # False for a read, and for a handler that sees to it itself

    @property
    def may_wait(self) -> bool:
        return "timeout" in self.arguments.model_fields

    @property
    def path_arguments(self) -> list[str]:
        return re.findall(r"{(\w+)}", self.path)


def operation(
    method: Method, path: str, permission: str, level: Level, *, status: int = 200, everyday: bool = False
) -> Callable[[Handler], Operation]:
    """The handler gives the rest: its name, its docstring, and its argument and result types."""

    def row(handler: Handler) -> Operation:
        hints = get_type_hints(handler)
        arguments = hints["arguments"]
        needs_key = method != "GET" and "idempotency_key" not in arguments.model_fields
        return Operation(
            name=handler.__name__,
            method=method,
            path=path,
            permission=permission,
            level=level,
            status=status,
            everyday=everyday,
            description=inspect.getdoc(handler) or "",
            arguments=_with_idempotency_key(handler.__name__, arguments) if needs_key else arguments,
            result=None if hints["return"] is type(None) else hints["return"],
            handler=handler,
            replayed_by_dispatcher=needs_key,
        )

    return row


def _with_idempotency_key(name: str, arguments: type[Arguments]) -> type[Arguments]:
    key = Field(None, description="8 to 255 characters; a retry with it gets the first answer.")
    return create_model(
        f"{name.title().replace('_', '')}Arguments",
        __base__=arguments,
        __cls_kwargs__={"use_attribute_docstrings": False},  # it has no source, and the search is slow
        idempotency_key=(IdempotencyKey | None, key),
    )
