"""For whatever supervises the server: two probes, which need no key, and /metrics."""

import asyncio
import hmac
import logging
from time import monotonic

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from postbay.api.access import OPERATOR, key_hash
from postbay.api.rest import call_from
from postbay.api.services import Services
from postbay.errors import RequestError, StorageUnavailable
from postbay.storage.blobs import write_trial_file
from postbay.storage.store import Store
from postbay.storage.transaction import Transaction

log = logging.getLogger(__name__)

_TRIAL_LASTS_SECONDS = 1
_TRIAL_TIMEOUT_SECONDS = 5


class _WriteTrial:
    """Writes as a message would. Anyone may ask, so callers share one trial a second."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: asyncio.Task[bool] | None = None
        self._ended_at = 0.0

    async def succeeds(self) -> bool:
        if not self._latest or (self._latest.done() and monotonic() - self._ended_at > _TRIAL_LASTS_SECONDS):
            self._latest = asyncio.create_task(self._write())
        trial = self._latest
        await asyncio.wait([trial], timeout=_TRIAL_TIMEOUT_SECONDS)
        return trial.done() and trial.result()

    async def _write(self) -> bool:
        try:
            await self._store.db.write(_take_a_number)
            await asyncio.to_thread(write_trial_file, self._store.spool_dir)
            await self._store.files.check()
        except (StorageUnavailable, OSError) as error:
            log.error("Not ready: a trial write failed: %s", error)
            return False
        finally:
            self._ended_at = monotonic()
        return True


async def _take_a_number(tx: Transaction) -> None:
    tx.next_number()  # a transaction that changes nothing would not reach the disk


async def _admit_scraper(services: Services, request: Request) -> None:
    """The figures cover every workspace, so no workspace's key may see them."""
    if own := services.settings.http.metrics_key:
        sent = request.headers.get("authorization", "").partition(" ")[2].strip()
        if hmac.compare_digest(key_hash(sent), key_hash(own.get_secret_value())):
            return
    if (await call_from(services, request)).caller.key_id != OPERATOR:
        raise RequestError(403, "forbidden", "/metrics takes the operator's key, or http.metrics_key.")


def routes(services: Services) -> list[Route]:
    trial = _WriteTrial(services.store)

    async def alive(_: Request) -> Response:
        return JSONResponse({"status": "ok"})

    async def ready(_: Request) -> Response:
        if services.metrics.stopping:
            raise RequestError(503, "shutting_down", "The server is stopping, and takes no new mail.")
        if not await trial.succeeds():
            raise RequestError(503, "writes_failing", "Writing to the store fails or stalls. See the log.")
        if services.store.is_low_on_space():
            raise RequestError(503, "disk_full", "Free disk space is below storage.min_free_space.")
        return JSONResponse({"status": "ready"})

    async def metrics(request: Request) -> Response:
        await _admit_scraper(services, request)
        from postbay.api.prometheus import exposition  # most servers never pay for this import

        text = await exposition(services, len(request.state.http_connections))
        return Response(text, headers={"cache-control": "no-store"}, media_type="text/plain; version=0.0.4")

    return [Route("/healthz", alive), Route("/readyz", ready), Route("/metrics", metrics)]
