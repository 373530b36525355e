"""The HTTP application."""

from collections.abc import Sequence
from functools import cache

from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from postbay.api import downloads, health, openapi, reference, reference_page, rest
from postbay.api.services import Services
from postbay.api.table import OPERATIONS
from postbay.config.settings import Settings
from postbay.errors import RequestError

_HTTP_ERRORS = {
    404: ("not_found", f"There is nothing at this path. The API is under {rest.PREFIX}; see /docs."),
    405: ("method_not_allowed", "This path does not take this method; see /docs."),
    413: ("too_large", "The request is larger than smtp.max_message_size allows."),
}


async def _show_error(_: Request, error: Exception) -> Response:
    if isinstance(error, RequestError):
        return rest.error_response(error)
    assert isinstance(error, HTTPException)
    code, message = _HTTP_ERRORS.get(error.status_code, ("http_error", error.detail))
    response = rest.error_response(RequestError(error.status_code, code, message))
    response.headers.update(error.headers or {})
    return response


def max_request_bytes(settings: Settings) -> int:
    """A message to send arrives as JSON, with its files in base64."""
    return int(settings.smtp.max_message_size * 1.5) + 1_000_000


def build_app(services: Services, more_routes: Sequence[BaseRoute] = ()) -> ASGIApp:
    operations = list(OPERATIONS.values())
    document = cache(lambda: openapi.document(operations))
    as_json = cache(lambda: to_json(document()))
    as_page = cache(lambda: reference_page.page(reference.markdown(document())))

    # Starlette runs plain functions in a thread, and the first call of either is slow.
    def describe(_: Request) -> Response:
        return Response(as_json(), media_type="application/json")

    def show_reference(_: Request) -> Response:
        return Response(as_page(), headers=reference_page.HEADERS, media_type="text/html")

    app = Starlette(
        routes=[
            *rest.routes(services, operations),
            downloads.route(services),
            *health.routes(services),
            Route("/openapi.json", describe),
            Route("/docs", show_reference),
            *more_routes,
        ],
        exception_handlers={RequestError: _show_error, HTTPException: _show_error},
        max_body_size=max_request_bytes(services.settings),
    )
    return _refusing_declared_excess(app, max_request_bytes(services.settings))


def _refusing_declared_excess(app: ASGIApp, most_bytes: int) -> ASGIApp:
    """Starlette would refuse it too, but in plain text."""
    too_large = rest.error_response(RequestError(413, *_HTTP_ERRORS[413]))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        declared = dict(scope["headers"]).get(b"content-length", b"0")
        await (too_large if int(declared) > most_bytes else app)(scope, receive, send)

    return guarded
