"""A real PostgreSQL and a real S3 server (SeaweedFS), on loopback, with credentials made up for the tests."""

import asyncio
import hashlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import asyncpg
import httpx

PASSWORD = "test-password"
_BUCKET, _ACCESS_KEY, _SECRET_KEY = "mail", "test-access-key", "test-secret-key"


def free_ports(count):
    with ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)
        ]


class Postgres:
    def __init__(self, folder):
        (self.port,) = free_ports(1)
        self.url = f"postgresql://postbay:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self._folder = folder
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        folder.mkdir()
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", "postbay", "--pwfile=password", "-A", "md5", "-E", "UTF8", "--no-sync")

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._folder} -N 200"
        self._run("pg_ctl", "-l", "log", "-o", options, "start")

    def stop(self):
        """As in a crash: no checkpoint, and no goodbye to its clients."""
        self._run("pg_ctl", "-m", "immediate", "stop")

    def execute(self, sql):
        async def run():
            connection = await asyncpg.connect(self.url)
            await connection.execute(sql)
            await connection.close()

        with ThreadPoolExecutor(1) as thread:  # the caller may have a loop of its own
            thread.submit(lambda: asyncio.run(run())).result()


class S3:
    def __init__(self, folder):
        names = [
            f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
        ]
        self._ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.url = f"http://127.0.0.1:{self._ports['s3.port']}"
        self._folder = folder
        credentials = [{"accessKey": _ACCESS_KEY, "secretKey": _SECRET_KEY}]
        identity = {
            "name": "tests",
            "credentials": credentials,
            "actions": ["Admin", "Read", "Write", "List"],
        }
        folder.mkdir()
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def start(self):
        options = (
            "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1000"
        )
        options += " -volume.max=30 -volume.preStopSeconds=0 -s3 -s3.config=s3.json -s3.port.iceberg=0"
        command = [
            "weed",
            "server",
            *options.split(),
            *(f"-{name}={port}" for name, port in self._ports.items()),
        ]
        with (self._folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self._folder, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while not self._is_ready():
            assert self.process.poll() is None and time.monotonic() < deadline, (
                self._folder / "log"
            ).read_text()
            time.sleep(0.2)

    def _is_ready(self):
        """Its filer makes the bucket along with a first file."""
        filer = f"http://127.0.0.1:{self._ports['filer.port']}"
        try:
            stored = httpx.put(f"{filer}/buckets/{_BUCKET}/first", content=bytes(5000), trust_env=False)
            return stored.is_success and httpx.get(self.url, trust_env=False).status_code == 403
        except httpx.TransportError:
            return False

    def stop(self):
        self.process.kill()
        self.process.wait()


class SharedStorage:
    def __init__(self, postgres, s3):
        self.postgres, self.s3 = postgres, s3

    def settings(self, name):
        """The [storage] section of one store: a schema and a prefix of its own, the same for the same name."""
        schema = "store_" + hashlib.sha256(str(name).encode()).hexdigest()[:16]
        self.postgres.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        return {
            "database": f"{self.postgres.url}?search_path={schema}",
            "blobs": f"s3://{_BUCKET}/{schema}",
            "s3_endpoint": self.s3.url,
            "s3_access_key_id": _ACCESS_KEY,
            "s3_secret_access_key": _SECRET_KEY,
        }


@contextmanager
def shared_storage():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        storage = SharedStorage(Postgres(folder / "postgres"), S3(folder / "s3"))
        for server in storage.postgres, storage.s3:
            server.start()
            stack.callback(server.stop)
        yield storage
