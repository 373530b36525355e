"""A real PostgreSQL and a real S3 server (SeaweedFS) on loopback, for the benchmark and for the tests."""

import asyncio
import hashlib
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import asyncpg
import httpx
from obstore.exceptions import BaseError
from obstore.store import S3Store

from bench import BenchError
from bench.processes import Processes

PASSWORD, S3_SECRET_KEY = "test-password", "test-secret-key"
_BUCKET, _S3_ACCESS_KEY = "mail", "test-access-key"


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


def _postgres_programs() -> Path | None:
    return max((one.parent for one in Path("/usr/lib/postgresql").glob("*/bin/initdb")), default=None)


def missing_program() -> str | None:
    if not _postgres_programs():
        return "apt-get install postgresql"
    return None if shutil.which("weed") else "put weed on PATH (conda install -c conda-forge seaweedfs)"


def _await_start(processes: Processes, is_ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 180
    while not is_ready():
        processes.require_alive()
        if time.monotonic() > deadline:
            raise BenchError(f"a store did not start. Its log ends:\n{processes.log_tail()}")
        time.sleep(0.1)


class Postgres:
    def __init__(self, folder: Path) -> None:
        (self._port,) = _free_ports(1)
        self.url = f"postgresql://postbay:{PASSWORD}@127.0.0.1:{self._port}/postgres"
        self.folder = folder
        self.processes = Processes(folder / "log")
        self._programs = _postgres_programs() or Path()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        folder.mkdir()
        (folder / "password").write_text(PASSWORD)
        if self._user:
            for path in folder, folder / "password":
                shutil.chown(path, self._user)
        options = "-D data -U postbay --pwfile=password -A md5 -E UTF8 --no-sync"
        command = [str(self._programs / "initdb"), *options.split()]
        subprocess.run(command, cwd=folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self) -> None:
        options = f"-D data -h 127.0.0.1 -p {self._port} -N 200 --unix_socket_directories="
        self.processes.start(self._programs / "postgres", *options.split(), cwd=self.folder, user=self._user)
        _await_start(self.processes, self._is_ready)

    def _is_ready(self) -> bool:
        try:
            return bool(self.query("SELECT 1"))
        except OSError, asyncpg.PostgresError:
            return False

    def stop(self) -> None:
        """As in a crash: no checkpoint, and no goodbye to its clients."""
        self.processes.stop(30, signal.SIGQUIT)

    def query(self, sql: str, *parameters: object, url: str | None = None) -> list[tuple[Any, ...]]:
        async def run() -> list[tuple[Any, ...]]:
            connection = await asyncpg.connect(url or self.url)
            try:
                return [tuple(row) for row in await connection.fetch(sql, *parameters)]
            finally:
                await connection.close()

        with ThreadPoolExecutor(1) as thread:  # the caller may have a loop of its own
            return thread.submit(lambda: asyncio.run(run())).result()


class S3:
    def __init__(self, folder: Path) -> None:
        parts = "master", "volume", "filer", "s3"
        names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
        self._ports = dict(zip(names, _free_ports(len(names)), strict=True))
        self.url = f"http://127.0.0.1:{self._ports['s3.port']}"
        self.folder = folder
        self.processes = Processes(folder / "log")
        self.bucket = S3Store(
            _BUCKET,
            endpoint=self.url,
            access_key_id=_S3_ACCESS_KEY,
            secret_access_key=S3_SECRET_KEY,
            client_options={"allow_http": True},
            retry_config={"max_retries": 0},
        )
        credentials = [{"accessKey": _S3_ACCESS_KEY, "secretKey": S3_SECRET_KEY}]
        identity = {"name": "tests", "credentials": credentials, "actions": ["Admin"]}
        folder.mkdir()
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self) -> None:
        self.processes.start(
            *("weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=1000", "-volume.max=30", "-volume.preStopSeconds=0"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *(f"-{name}={port}" for name, port in self._ports.items()),
            cwd=self.folder,
        )
        _await_start(self.processes, self._is_ready)

    def _is_ready(self) -> bool:
        """The filer makes the bucket along with a first file. A first object has its volumes made."""
        filer = f"http://127.0.0.1:{self._ports['filer.port']}"
        try:
            httpx.put(f"{filer}/buckets/{_BUCKET}/first", content=b"1", trust_env=False).raise_for_status()
            self.bucket.put("second", bytes(300_000))
        except httpx.HTTPError, BaseError, OSError:
            return False
        return True

    def stop(self) -> None:
        self.processes.stop(0, signal.SIGKILL)


class SharedStorage:
    def __init__(self, folder: Path) -> None:
        self.postgres, self.s3 = Postgres(folder / "postgres"), S3(folder / "s3")

    def settings(self, name: object) -> dict[str, str]:
        """The [storage] section of the store with this name, which has a schema and a prefix of its own."""
        schema = _schema(name)
        self.postgres.query(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        return {
            "database": f"{self.postgres.url}?search_path={schema}",
            "blobs": f"s3://{_BUCKET}/{schema}",
            "s3_endpoint": self.s3.url,
            "s3_access_key_id": _S3_ACCESS_KEY,
            "s3_secret_access_key": S3_SECRET_KEY,
        }

    def drop(self, name: object) -> None:
        self.postgres.query(f"DROP SCHEMA {_schema(name)} CASCADE")
        self.s3.bucket.delete(self.objects(name))

    def objects(self, name: object) -> list[str]:
        """The large messages of the store with this name."""
        found = self.s3.bucket.list(_schema(name)).collect()
        return sorted(one["path"] for one in found if "." in one["path"])


def _schema(name: object) -> str:
    return "store_" + hashlib.sha256(str(name).encode()).hexdigest()[:16]


@contextmanager
def shared_storage(parent: Path | None = None) -> Iterator[SharedStorage]:
    if remedy := missing_program():
        raise BenchError(f"PostgreSQL and SeaweedFS are needed: {remedy}")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=parent)))
        folder.chmod(0o755)
        storage = SharedStorage(folder)
        for server in storage.postgres, storage.s3:
            stack.callback(server.stop)
            server.start()
        yield storage
