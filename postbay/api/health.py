"""Probes for whatever supervises the server. They need no key."""

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from postbay.api.dispatch import request_errors
from postbay.api.services import Services
from postbay.errors import RequestError
from postbay.storage.transaction import last_number


def routes(services: Services) -> list[Route]:
    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> Response:
        with request_errors():
            await services.store.db.read(last_number)
        if services.store.is_low_on_space():
            raise RequestError(503, "disk_full", "Free disk space is below storage.min_free_space.")
        return JSONResponse({"status": "ready"})

    return [Route("/healthz", alive), Route("/readyz", ready)]
