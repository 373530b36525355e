"""Large blobs in an S3-compatible store."""

import asyncio
import logging
import os
import re
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import S3Store

from postbay import clock
from postbay.config.storage import StorageSettings
from postbay.errors import StartupError, StillUnavailable, StorageUnavailable
from postbay.storage.blobs import StoredFile
from postbay.storage.spool import Spool

if TYPE_CHECKING:
    from obstore.store import S3Config

log = logging.getLogger(__name__)

_UPLOADS_AT_ONCE = 4
_PROBE_SECONDS = 1
_ANSWER_SECONDS = 3
_TRIAL = "trial"
_LOCATION = re.compile(r"\w\w/\w{64}\.\w+")


@contextmanager
def _outages(but: type[OSError] | tuple[()] = ()) -> Iterator[None]:
    try:
        yield
    except but:
        raise
    except (BaseError, OSError) as error:
        cause = str(error).partition("\n")[0] or "it does not answer"
        raise StorageUnavailable(f"S3: {cause}") from error


class S3BlobFiles:
    def __init__(self, settings: StorageSettings, spool_dir: Path) -> None:
        # Left to itself, obstore would ask the cloud's metadata address for credentials.
        key_id = settings.s3_access_key_id or os.environ.get("AWS_ACCESS_KEY_ID")
        secret = settings.s3_secret_access_key.get_secret_value() or os.environ.get("AWS_SECRET_ACCESS_KEY")
        if not (key_id and secret):
            raise StartupError(
                "storage.blobs needs storage.s3_access_key_id and storage.s3_secret_access_key."
            )
        assert settings.blobs
        endpoint = str(settings.s3_endpoint or "").rstrip("/")
        config: S3Config = {
            "access_key_id": key_id,
            "secret_access_key": secret,
            "region": settings.s3_region,
        }
        if endpoint:
            config["endpoint"] = endpoint
        self._bucket = S3Store.from_url(
            settings.blobs,
            config=config,
            client_options={
                "allow_http": endpoint.startswith("http:"),
                "connect_timeout": timedelta(seconds=3),
                "read_timeout": timedelta(seconds=10),
                "timeout": timedelta(seconds=120),
            },
            retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=3)},
        )
        self._spool_dir = spool_dir
        self._uploads = asyncio.Semaphore(_UPLOADS_AT_ONCE)
        self._writes: set[asyncio.Timeout] = set()
        self._takes_writes = False  # as far as the last one showed
        self._outage: str | None = None

    def require_up(self) -> None:
        if self._outage:
            raise StillUnavailable(self._outage)

    async def watch(self) -> None:
        while True:
            outage = await self._probe()
            if outage and not self._outage:
                log.error("S3 is away, so mail is put off until it is back. %s", outage)
                for write in self._writes:
                    write.reschedule(0)
            elif self._outage and not outage:
                log.info("S3 is back")
            self._outage = outage
            await asyncio.sleep(_PROBE_SECONDS)

    async def _probe(self) -> str | None:
        """What is wrong. It writes only when in doubt: writes cost more, and a bucket may keep each one."""
        try:
            with _outages():
                async with asyncio.timeout(_ANSWER_SECONDS):
                    if not (self._takes_writes and await self._shows_trial()):
                        await self._bucket.put_async(_TRIAL, b"trial")
                        self._takes_writes = True
        except StorageUnavailable as error:
            self._takes_writes = False
            return str(error)
        return None

    async def _shows_trial(self) -> bool:
        try:
            await self._bucket.head_async(_TRIAL)
        except BaseError, OSError:
            return False
        return True

    @asynccontextmanager
    async def _writing(self) -> AsyncIterator[None]:
        """Cut short when S3 is found to be away, so that nobody waits on it."""
        self.require_up()
        try:
            with _outages():
                async with asyncio.timeout(None) as write:
                    self._writes.add(write)
                    try:
                        yield
                    finally:
                        self._writes.remove(write)
        except StorageUnavailable:
            self._takes_writes = False
            self.require_up()  # it knows the cause better
            raise

    async def put(self, spool: Spool, location: str) -> None:
        assert spool.path
        await self.put_file(spool.path, location)

    async def put_file(self, file: Path, location: str) -> None:
        async with self._writing(), self._uploads:
            await self._bucket.put_async(location, file, max_concurrency=2)

    @asynccontextmanager
    async def local_copy(self, location: str) -> AsyncIterator[Path]:
        with tempfile.NamedTemporaryFile(dir=self._spool_dir) as copy:
            with _outages(but=FileNotFoundError):
                found = await self._bucket.get_async(location)
                async for chunk in found.stream(min_chunk_size=1 << 20):
                    copy.write(chunk)
                copy.flush()
            yield Path(copy.name)

    async def remove(self, location: str) -> None:
        with suppress(BaseError, OSError):  # the next sweep finds it
            await self._bucket.delete_async(location)

    async def listing(self) -> AsyncIterator[list[StoredFile]]:
        with _outages():
            async for objects in self._bucket.list(chunk_size=500):
                found = [
                    StoredFile(one["path"], clock.from_datetime(one["last_modified"])) for one in objects
                ]
                yield [file for file in found if _LOCATION.fullmatch(file.location)]

    async def check(self) -> None:
        async with self._writing():
            await self._bucket.put_async(_TRIAL, b"trial")
