"""What the proofs share: their sizes, large mail, and ways to look at a real process and its store."""

import base64
import os
import random
import re
import smtplib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import mail

MB = 1_000_000
POSTBAY = (sys.executable, "-m", "postbay")


def size(name, quick):
    """A number from the variable PROOF_name, for a run at full size."""
    return int(os.environ.get(f"PROOF_{name}", quick))


def report(**figures):
    """Shown by `pytest -s`."""
    print("\n" + ", ".join(f"{name} {value}" for name, value in figures.items()))


def large_mail(size_bytes, body="Hello.", **headers):
    """About that large, most of it an attachment that cannot be compressed."""
    content = random.Random(size_bytes).randbytes(size_bytes * 57 // 78)
    placeholder = b"the file's content"
    raw = mail(body, files=[("data.bin", "application/octet-stream", placeholder)], **headers)
    return raw.replace(base64.b64encode(placeholder), base64.encodebytes(content).replace(b"\n", b"\r\n"))


def everything(server, path, **filters):
    page = server.get(path, limit=100, **filters)
    yield from page["items"]
    while page["cursor"]:
        page = server.get(path, limit=100, cursor=page["cursor"], **filters)
        yield from page["items"]


def original(server, email_id):
    response = server.api.get(server.get(f"/emails/{email_id}/eml")["url"])
    assert response.status_code == 200, response.text
    return response.content


def found(server, word):
    return server.ids("/emails/search", q=word)


def deferral(server, raw):
    """The code with which the message is refused."""
    with pytest.raises(smtplib.SMTPResponseException) as refusal:
        server.send(raw)
    return refusal.value.smtp_code


class Promises:
    """The messages that got a 250, by id."""

    def __init__(self):
        self._raws = {}

    @property
    def ids(self):
        return list(self._raws)

    def send(self, server, raw):
        email_id = server.send(raw)
        self._raws[email_id] = raw
        return email_id

    def check(self, server):
        """The store and its index hold these and no others, byte for byte."""
        for listed in everything(server, "/emails"), everything(server, "/emails/search", q="from:customer"):
            assert sorted(email["id"] for email in listed) == sorted(self._raws)
        for email_id, raw in self._raws.items():
            assert original(server, email_id) == raw


def verify(config, prefix=()):
    command = [*prefix, *POSTBAY, "verify", "--config", config]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "no damage" in done.stdout + done.stderr, done.stdout + done.stderr


def memory(server, field="VmRSS"):
    """Resident bytes now, or with `VmHWM` the most that there have been."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) * 1024


def descriptors(server):
    return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))


def complaints(server):
    """The log's errors and tracebacks."""
    return re.findall(r"^.*(?:ERROR|CRITICAL|Traceback).*$", server.log.read_text(), re.MULTILINE)
