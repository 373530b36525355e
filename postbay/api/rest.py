"""The operation table over HTTP."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import groupby
from typing import Any

from pydantic_core import from_json, to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from postbay.api.dispatch import dispatch, request_errors
from postbay.api.operation import Call, Operation
from postbay.api.services import Services
from postbay.errors import RequestError, invalid

PREFIX = "/api/v1"
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}


def error_response(error: RequestError) -> Response:
    headers = _HEADERS | ({"www-authenticate": "Bearer"} if error.status == 401 else {})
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
        values = {**request.query_params, **await _body(request), **request.path_params}
        result = await dispatch(operation, call, values)
        if result is None:
            return Response(status_code=operation.status)
        return Response(result.as_json(), operation.status, _HEADERS, "application/json")

    return endpoint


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
