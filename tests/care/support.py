"""Runs the commands that care for a store, and looks into its files."""

import os
import sqlite3
from contextlib import closing
from random import Random

from click.testing import CliRunner

from postbay.cli import postbay
from tests.support.server import mail

INBOX = ("--inbox", "support@postbay.test")


def command(data_dir, *arguments, status=0):
    """What it printed."""
    config = data_dir.with_name(f"{data_dir.name}-care.toml")
    config.write_text(f'data_dir = "{data_dir}"')
    umask = os.umask(0o022)
    try:
        result = CliRunner().invoke(
            postbay, [*map(str, arguments), "--config", str(config)], catch_exceptions=False
        )
    finally:
        os.umask(umask)
    assert result.exit_code == status, result.output
    return result.output


def sql(data_dir, statement, *parameters, file="postbay.db"):
    with closing(sqlite3.connect(data_dir / file, isolation_level=None, timeout=30)) as connection:
        return connection.execute(statement, parameters).fetchall()


def large_mail(body="Large.", seed=0, **headers):
    files = [("noise.bin", "application/octet-stream", Random(seed).randbytes(220_000))]
    return mail(body, files=files, **headers)


def blob_files(data_dir):
    return sorted(data_dir.glob("blobs/*/*"))


def stored_bytes(server):
    return sorted(server.download(f"/emails/{email_id}/eml") for email_id in server.ids(limit=100))


def found(server, words):
    return server.ids("/emails/search", q=words)
