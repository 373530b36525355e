"""A real HTTP receiver, and the steps that the agents' tests share."""

import json
import threading
import uuid
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook

from tests.support.server import DOMAIN, eventually, mail

QUICK = {"allow_networks": ["127.0.0.0/8"], "first_retry": 0.05}


class Receiver(ThreadingHTTPServer):
    """`answer(job)` gives a status, or a status, a body and headers. Only well-signed jobs reach it."""

    request_queue_size = 200

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.secret = None
        self.jobs = []
        self.connections = 0
        self.answer = lambda job: 200
        self.released = threading.Event()

    def hang(self, job):
        self.released.wait()
        return 200

    def wait_for(self, count):
        eventually(lambda: len(self.jobs) >= count)
        return self.jobs


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections += 1
        with suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        job = Webhook(self.server.secret).verify(body, dict(self.headers))
        self.server.jobs.append(job | {"headers": self.headers, "path": self.path})
        answer = self.server.answer(job)
        status, content, headers = (answer, b"", {}) if isinstance(answer, int) else answer
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def receiving(tls=None):
    with Receiver() as receiver:
        if tls:
            receiver.socket = tls.wrap_socket(receiver.socket, server_side=True)
        threading.Thread(target=receiver.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.released.set()
            receiver.shutdown()


def post(server, path, expect=None, **arguments):
    response = server.api.post(path, json=arguments)
    assert response.status_code == expect if expect else response.is_success, response.text
    return response.json()


def subject_of(job):
    return job["data"]["email"]["subject"]


class Setup:
    """An agent with an inbox of its own: a webhook when given a receiver, else a pull agent."""

    def __init__(self, server, receiver=None, **options):
        self.server = server
        kind = {"kind": "webhook", "url": receiver.url} if receiver else {"kind": "pull"}
        self.agent = post(server, "/agents", 201, name="helper", **kind | options)
        self.path = f"/agents/{self.agent['id']}"
        if receiver:
            receiver.secret = self.agent["secret"]
        self.inbox = self.add_inbox()

    def add_inbox(self):
        address = f"{uuid.uuid4().hex}@{DOMAIN}"
        return post(self.server, "/inboxes", address=address, agent_id=self.agent["id"])

    def send(self, *body, **headers):
        return self.server.send(mail(*body, to=self.inbox["address"], **headers), to=self.inbox["address"])

    def claim(self, timeout=30):
        return post(self.server, f"{self.path}/claim", timeout=timeout)["job"]

    def finish(self, job, outcome="processed", expect=200, **more):
        return post(self.server, f"/jobs/{job['id']}/finish", expect, outcome=outcome, **more)


def settled(server, email_id, status="processed"):
    eventually(lambda: server.get(f"/emails/{email_id}")["status"] == status)
    return server.get(f"/emails/{email_id}")


def events_of(server, email_id, event_type):
    items = server.get("/events", email_id=email_id, limit=100)["items"]
    return [event["data"] for event in items if event["type"] == event_type]
