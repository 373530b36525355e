"""Runs the commands that care for a store, and looks into its files."""

import os
from random import Random

from click.testing import CliRunner

from postbay.cli import postbay
from tests.support import stores
from tests.support.server import mail, write_config

INBOX = ("--inbox", "support@postbay.test")


def command(data_dir, *arguments, status=0, storage=None):
    """What it printed."""
    config = data_dir.with_name(f"{data_dir.name}-care.toml")
    write_config(config, {"data_dir": str(data_dir), "storage": storage or stores.section(data_dir)})
    umask = os.umask(0o022)
    try:
        result = CliRunner().invoke(
            postbay, [*map(str, arguments), "--config", str(config)], catch_exceptions=False
        )
    finally:
        os.umask(umask)
    assert result.exit_code == status, result.output
    return result.output


def large_mail(body="Large.", seed=0, **headers):
    files = [("noise.bin", "application/octet-stream", Random(seed).randbytes(220_000))]
    return mail(body, files=files, **headers)


def stored_bytes(server):
    return sorted(server.download(f"/emails/{email_id}/eml") for email_id in server.ids(limit=100))


def found(server, words):
    return server.ids("/emails/search", q=words)
