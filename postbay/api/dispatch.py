"""The one path from any interface to a handler: rate, permission, validation, replay and safe errors."""

import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pydantic import ValidationError

from postbay.api.arguments import Arguments
from postbay.api.idempotency import run_once
from postbay.api.operation import Call, Operation
from postbay.errors import RequestError, StorageUnavailable, invalid
from postbay.storage.blobs import MissingBlob
from postbay.views.base import View

log = logging.getLogger(__name__)

_FAULTS_SHOWN = 5


async def dispatch(operation: Operation, call: Call, values: Mapping[str, object]) -> View | None:
    """Raises nothing but RequestError."""
    started, status = time.monotonic(), operation.status
    try:
        return await _run(operation, call, values)
    except RequestError as error:
        status = error.status
        raise
    finally:
        call.services.metrics.operation_done(operation.name, status, time.monotonic() - started)


async def _run(operation: Operation, call: Call, values: Mapping[str, object]) -> View | None:
    with request_errors():
        await call.services.gatekeeper.admit(call.caller, operation.permission)
        arguments = _validate(operation, values)
        if operation.replayed_by_dispatcher and (key := getattr(arguments, "idempotency_key", None)):
            return await run_once(
                operation, call, arguments, key, lambda: _handle(operation, call, arguments)
            )
        return await _handle(operation, call, arguments)


async def _handle(operation: Operation, call: Call, arguments: Arguments) -> View | None:
    work = operation.handler(call, arguments)
    return await (call.services.gatekeeper.while_valid(call.caller, work) if operation.may_wait else work)


@contextmanager
def request_errors() -> Iterator[None]:
    """Our own failures are logged in full, and the caller is told only what to do."""
    try:
        yield
    except RequestError:
        raise
    except StorageUnavailable as error:
        log.error("A request failed: %s", error)
        raise RequestError(503, "unavailable", "The store is unavailable. Try again shortly.") from error
    except MissingBlob as error:
        log.error("A request failed: %s", error)
        raise RequestError(500, "damaged_store", f"Cannot read this: {error}.") from error
    except Exception as error:
        log.exception("A request failed")
        raise RequestError(500, "internal_error", "Postbay failed. Its log has the cause.") from error


def _validate(operation: Operation, values: Mapping[str, object]) -> Arguments:
    try:
        return operation.arguments.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors()[:_FAULTS_SHOWN]:
            name = ".".join(map(str, fault["loc"]))[:100]
            problem = fault["msg"].removeprefix("Value error, ")[:300]
            if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
                known = [field.alias or name for name, field in operation.arguments.model_fields.items()]
                problem = f"{operation.name} has no such argument; it takes {', '.join(known) or 'none'}"
            elif fault["type"] == "string_pattern_mismatch" and "{8}" in problem:
                problem = "must be an id (a UUID)"
            faults.append(f"{name}: {problem}" if name else problem)
        raise invalid("; ".join(faults) + ".") from None
