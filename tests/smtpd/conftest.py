import asyncio
import hashlib
import itertools
import threading
from contextlib import ExitStack

import pytest

from postbay.inbound.intake import Intake
from postbay.smtpd.client import Client
from tests.support.server import DOMAIN, eventually, running
from tests.support.smtp import MESSAGE, PATIENCE_SECONDS, RawSmtp, stuffed


class Mx:
    """A running server, as these tests use it: mail goes in over SMTP and is read back over HTTP."""

    def __init__(self, server, clients, stop=None):
        self.server = server
        self.addresses = server.smtp_addresses
        self.address = server.smtp_address
        self.stop = stop
        self._clients = clients

    @property
    def connection_count(self):
        return self.server.running.smtp.connection_count

    def connect(self, source=None):
        return self._clients.enter_context(RawSmtp(self.address, source=source))

    def hello(self):
        return self.connect().hello()

    def raw(self, email_id):
        return self.server.download(f"/emails/{email_id}/eml")

    def envelope(self, email_id):
        return self.server.get(f"/emails/{email_id}")["envelope"]

    def copies(self, message):
        digest = hashlib.sha256(message).hexdigest()
        return sum(email["sha256"] == digest for email in self.server.get("/emails")["items"])


@pytest.fixture
def start_mx(tmp_path, dns):
    """Starts a server with these [smtp] settings. Its clients are closed before it stops."""
    numbers = itertools.count()
    with ExitStack() as servers, ExitStack() as clients:

        def start(*, capture=False, tls=None, domains=(DOMAIN,), **smtp):
            data_dir = tmp_path / f"mx{next(numbers)}"
            life = servers.enter_context(ExitStack())
            server = running(data_dir, dns, capture=capture, domains=list(domains), smtp=smtp, tls=tls or {})
            return Mx(life.enter_context(server), clients, life.close)

        yield start


@pytest.fixture
def mx(shared_server):
    """The shared server. It has let go of a test's clients before the next test starts."""
    with ExitStack() as clients:
        shared = Mx(shared_server, clients)
        yield shared
    eventually(lambda: shared.connection_count == 0)


@pytest.fixture
def refusals(monkeypatch):
    """Every refusal that the listener has handed to the intake's record."""
    recorded, note = [], Client._note

    def record(client, reply, detail, recipient=None):
        note(client, reply, detail, recipient)
        refusal = {"reason": reply.name.lower(), "reply": reply, "detail": detail, "recipient": recipient}
        recorded.append({"client_ip": client.envelope.client_ip, **refusal})

    monkeypatch.setattr(Client, "_note", record)
    return recorded


@pytest.fixture
def spools(monkeypatch):
    """Every spool that the intake has handed out."""
    made, new_spool = [], Intake.new_spool

    def record(intake):
        made.append(new_spool(intake))
        return made[-1]

    monkeypatch.setattr(Intake, "new_spool", record)
    return made


class StoppedClock:
    def __init__(self):
        self.now = 0.0

    def advance(self, seconds):
        self.now += seconds


@pytest.fixture
def stopped_clock(monkeypatch):
    """The listener's time-outs go by this, so that a slow machine cannot set one off."""
    clock = StoppedClock()
    for module in "wire", "client", "listener":
        monkeypatch.setattr(f"postbay.smtpd.{module}.monotonic", lambda: clock.now)
    return clock


class SlowStore:
    def __init__(self):
        self.reached, self.released = threading.Event(), threading.Event()

    def hold(self, client, message=MESSAGE):
        """Send a whole message, and return once the server is storing it."""
        client.begin("support@postbay.test")
        client.write(stuffed(message))
        assert self.reached.wait(PATIENCE_SECONDS)

    def release(self):
        self.released.set()


@pytest.fixture
def slow_store(monkeypatch):
    """Keeps each message waiting on its way into the store, until released."""
    store, receive = SlowStore(), Intake.receive

    async def receive_late(intake, envelope, spool):
        store.reached.set()
        while not store.released.is_set():
            await asyncio.sleep(0.002)
        return await receive(intake, envelope, spool)

    monkeypatch.setattr(Intake, "receive", receive_late)
    yield store
    store.release()
