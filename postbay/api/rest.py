"""The operation table over HTTP."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import groupby
from typing import Any

from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from postbay.api import event_stream
from postbay.api.dispatch import dispatch, request_errors
from postbay.api.interruption import unless
from postbay.api.operation import Call, Operation
from postbay.api.services import Services
from postbay.errors import RequestError, invalid
from postbay.views.base import View

PREFIX = "/api/v1"
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


def error_response(error: RequestError) -> Response:
    headers = _HEADERS | ({"www-authenticate": "Bearer"} if error.status == 401 else {})
    if "retry_after" in error.extra:
        headers["retry-after"] = str(error.extra["retry_after"])
    body = to_json({"error": {"code": error.code, "message": error.message, **error.extra}})
    return Response(body, error.status, headers, "application/json")


def base_url(services: Services, request: Request) -> str:
    return str(services.settings.http.public_url or request.base_url).rstrip("/")


async def call_from(services: Services, request: Request) -> Call:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    with request_errors():
        caller = await services.gatekeeper.caller(
            key.strip() if scheme.lower() == "bearer" else None, request.headers.get("postbay-workspace")
        )
    return Call(services, caller, base_url(services, request))


def routes(services: Services, operations: Sequence[Operation]) -> list[Route]:
    # Sorting puts `/emails/search` before `/emails/{id}`.
    by_path = groupby(sorted(operations, key=lambda one: one.path), key=lambda one: one.path)
    tables = {path: {str(one.method): one for one in group} for path, group in by_path}
    return [
        Route(PREFIX + path, _endpoint(services, table), methods=list(table))
        for path, table in tables.items()
    ]


def _endpoint(
    services: Services, by_method: dict[str, Operation]
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        operation = by_method["GET" if request.method == "HEAD" else request.method]
        call = await call_from(services, request)
        values = {**_query(request), **await _body(request), **request.path_params}
        if operation.name == "events_list" and event_stream.is_wanted(request):
            return await event_stream.respond(operation, call, values, request)
        if operation.method != "GET":
            _add_idempotency_key(values, request)
        result = await dispatch_while_connected(operation, call, values, request)
        if result is None:
            return Response(status_code=operation.status)
        return Response(result.as_json(), operation.status, _HEADERS, "application/json")

    return endpoint


async def dispatch_while_connected(
    operation: Operation, call: Call, values: Mapping[str, object], request: Request
) -> View | None:
    work = dispatch(operation, call, values)
    return await (unless(_hang_up(request), work) if _only_waits(operation) else work)


def _add_idempotency_key(values: dict[str, Any], request: Request) -> None:
    if key := request.headers.get("idempotency-key"):
        if values.get("idempotency_key") not in (None, key):
            raise invalid("The Idempotency-Key header and idempotency_key differ. Send one of them.")
        values["idempotency_key"] = key


def _only_waits(operation: Operation) -> bool:
    """Such work is of no use once its caller has gone, and a claim would take a job from the living."""
    return operation.may_wait and (operation.method == "GET" or operation.name == "jobs_claim")


async def _hang_up(request: Request) -> RequestError:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    return RequestError(499, "caller_gone", "The connection was closed.")


def _query(request: Request) -> dict[str, str]:
    """Without empty values, which is how forms and many libraries write an argument that is not set."""
    values: dict[str, str] = {}
    for name, value in request.query_params.multi_items():
        if value and values.setdefault(name, value) != value:
            raise invalid(f"{name[:100]}: given more than once. Give it one value.")
    return values


async def _body(request: Request) -> dict[str, Any]:
    if request.method not in ("POST", "PATCH"):
        return {}
    try:
        values = from_json(await request.body() or b"{}", allow_inf_nan=False)
    except ClientDisconnect:
        raise invalid("The request body was cut short.", "invalid_json") from None
    except ValueError as error:
        raise invalid(f"The request body is not JSON: {error}.", "invalid_json") from None
    if not isinstance(values, dict):
        raise invalid("The request body must be a JSON object.", "invalid_json")
    return values
