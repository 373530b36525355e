"""The store behind a data_dir, for tests that run on both back ends."""

import itertools
import re
import sqlite3
from contextlib import closing

shared = None  # PostgreSQL and S3, under --storage=shared


def section(data_dir):
    """Its [storage] settings."""
    return shared.settings(data_dir) if shared else {}


def sql(data_dir, statement, *parameters, file="postbay.db"):
    if shared:
        numbers = itertools.count(1)
        numbered = re.sub(r"\?", lambda _: f"${next(numbers)}", statement)
        return shared.postgres.query(numbered, *parameters, url=section(data_dir)["database"])
    with closing(sqlite3.connect(data_dir / file, isolation_level=None, timeout=30)) as connection:
        return connection.execute(statement, parameters).fetchall()


def blob_files(data_dir):
    return shared.objects(data_dir) if shared else sorted(data_dir.glob("blobs/*/*"))
