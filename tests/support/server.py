"""A real server for a test: mail goes in over SMTP and is read over HTTP."""

import itertools
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from email.message import EmailMessage
from email.policy import SMTP
from functools import cached_property

import httpx

from postbay.config.settings import Settings
from postbay.config.values import HostPort
from postbay.testing import smtp
from postbay.testing.starting import attach
from postbay.testing.starting import settings_for as usual_settings
from postbay.testing.thread import server_in_thread
from tests.support import stores

DOMAIN = "postbay.test"
_numbers = itertools.count()


def mail(body="Hello.", *, html=None, files=(), **headers):
    """A message's bytes. Keywords become headers (`in_reply_to`, `from_`); None leaves one out."""
    usual = {
        "from_": "customer@sender.example",
        "to": f"support@{DOMAIN}",
        "subject": "A question",
        "message_id": f"<{next(_numbers)}.{time.time_ns()}@sender.example>",
    }
    message = EmailMessage(SMTP)
    for name, value in (usual | headers).items():
        if value is not None:
            message[name.strip("_").replace("_", "-").title()] = value
    if body is not None:
        message.set_content(body)
    if html is not None:
        (message.set_content if body is None else message.add_alternative)(html, subtype="html")
    for filename, content_type, content in files:
        maintype, subtype = content_type.split("/")
        message.add_attachment(content, maintype, subtype, filename=filename)
    return message.as_bytes()


def eventually(look, timeout=30):
    """What `look` returns, once that is true."""
    deadline = time.monotonic() + timeout
    while not (found := look()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


class Server:
    def __init__(self, smtp_addresses, url, key, data_dir):
        self.smtp_addresses = smtp_addresses
        self.smtp_address = smtp_addresses[0]
        self.url = url
        self.key = key
        self.data_dir = data_dir
        self.api = self.client(key)

    @cached_property
    def postbay(self):
        """The same server as the `postbay` fixture gives it, with `client` and `wait_for`."""
        return attach(self.data_dir, HostPort(*self.smtp_address))

    def client(self, key):
        """Paths are relative to /api/v1. A full URL works too."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=60, verify=False, trust_env=False
        )

    def send(self, raw, *, to=f"support@{DOMAIN}", mail_from="customer@sender.example"):
        """Returns the id in the 250."""
        return smtp.send(self.smtp_address, raw, to=to, mail_from=mail_from)

    def get(self, path, **params):
        response = self.api.get(path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def receive(self, raw, **envelope):
        """Send a message and return the email that it became."""
        return self.get(f"/emails/{self.send(raw, **envelope)}")

    def ids(self, path="/emails", **params):
        return [item["id"] for item in self.get(path, **params)["items"]]

    def download(self, path):
        """The bytes behind the link that `path` gives."""
        return b"".join(self.postbay.client.download(self.get(path)["url"]))


def settings_for(data_dir, dns, **overrides):
    storage = stores.section(data_dir) | overrides.pop("storage", {})
    return usual_settings(data_dir, dns, storage=storage, **overrides)


@contextmanager
def running(data_dir, dns, *, capture=False, **overrides):
    settings = Settings.model_validate(settings_for(data_dir, dns, **overrides))
    with server_in_thread(settings, capture=capture) as started:
        server = Server(started.smtp_addresses, started.url, started.operator_key, data_dir)
        server.running = started
        with server.api:
            yield server


def write_config(file, values):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{name} = {toml(inner)}" for name, inner in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    file.write_text("".join(f"{name} = {toml(value)}\n" for name, value in values.items()))
    return file


@contextmanager
def running_process(data_dir, dns, *, command=(sys.executable, "-m", "postbay"), capture=False, **overrides):
    """`postbay serve` as a child, for signals and crashes. Adds `process`, `config`, `banner` and `log`."""
    config = write_config(data_dir.with_suffix(".toml"), settings_for(data_dir, dns, **overrides))
    with serving([*command, "serve", "--config", config, *["--capture"] * capture], data_dir) as server:
        server.config = config
        yield server


@contextmanager
def serving(command, data_dir, **popen):
    log = data_dir.with_suffix(".log")
    with (
        log.open("ab") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True, **popen) as process,
    ):
        try:
            banner = ""
            while "curl" not in banner:
                line = process.stdout.readline()
                assert line, log.read_text()
                banner += line
            host, port = re.search(r"SMTP +(\S+):(\d+)", banner).groups()
            key = (data_dir / "admin.key").read_text().strip()
            server = Server([(host, int(port))], re.search(r"HTTP +(\S+)", banner)[1], key, data_dir)
            server.process, server.banner, server.log = process, banner, log
            with server.api:
                yield server
        finally:
            process.terminate()
