"""A scripted mail server to deliver to, and short ways to call the API."""

import email
import email.policy
import itertools
import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass

from tests.support.server import DOMAIN, eventually

_numbers = itertools.count()


@dataclass
class Taken:
    mail_from: str
    rcpt_to: list
    raw: bytes
    over_tls: bool

    @property
    def message(self):
        return email.message_from_bytes(self.raw, policy=email.policy.default)


class Remote(socketserver.ThreadingTCPServer):
    """`script` maps the start of a command (or "." for the end of DATA) to its replies, in turn."""

    daemon_threads = True
    request_queue_size = 100

    def __init__(self, host="127.0.0.1", port=0, *, extensions=("SIZE", "SMTPUTF8", "AUTH PLAIN"), tls=None):
        super().__init__((host, port), _Session)
        self.port = self.server_address[1]
        self.url = f"smtp://{host}:{self.port}"
        self.extensions, self.tls = extensions, tls
        self.script, self.commands, self.taken, self.connections = {}, [], [], 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def reply_to(self, command, usual):
        for start, replies in list(self.script.items()):
            if command.startswith(start) and (reply := next(replies, None)):
                return reply
        return usual

    def answer(self, start, *replies, forever=False):
        self.script[start] = itertools.cycle(replies) if forever else iter(replies)

    def mail_for(self, address):
        return [one for one in self.taken if address in one.rcpt_to]

    def first_for(self, address):
        return eventually(lambda: self.mail_for(address))[0]


class _Session(socketserver.BaseRequestHandler):
    def handle(self):
        self.server.connections += 1
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.lines, self.over_tls = self.request.makefile("rb"), False
        with suppress(OSError):
            self.say("connect", "220 remote.example")
            while line := self.lines.readline():
                self.obey(line.decode().rstrip("\r\n"))
        self.lines.close()
        self.request.close()

    def say(self, command, usual):
        reply = self.server.reply_to(command, usual)
        if reply == "hang up":
            raise OSError
        if reply != "stall":
            self.request.sendall(reply.encode() + b"\r\n")
        return reply[0] in "23"

    def obey(self, command):
        self.server.commands.append(command)
        verb, address = command[:4].upper(), command.partition("<")[2].rpartition(">")[0]
        if verb == "EHLO":
            offered = [*self.server.extensions, *(["STARTTLS"] if self.server.tls else [])]
            self.say(
                command, "".join(f"250-{line}\r\n" for line in ["remote.example", *offered]) + "250 HELP"
            )
        elif verb == "STAR" and self.say(command, "220 Ready"):
            self.lines.close()
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            self.lines, self.over_tls = self.request.makefile("rb"), True
        elif verb == "MAIL":
            self.mail_from, self.rcpt_to = address, []
            self.say(command, "250 Ok")
        elif verb == "RCPT":
            self.rcpt_to += [address] * self.say(command, "250 Ok")
        elif verb == "DATA" and self.say(command, "354 Go on"):
            self.take_message()
        elif verb not in ("STAR", "DATA"):
            self.say(command, {"AUTH": "235 Ok", "QUIT": "221 Bye"}.get(verb, "250 Ok"))

    def take_message(self):
        lines = []
        while (line := self.lines.readline()) != b".\r\n":
            if not line:
                raise OSError
            lines.append(line.removeprefix(b"."))
        reply = self.server.reply_to(".", "250 2.0.0 Queued")
        if reply.startswith("2"):
            self.server.taken.append(Taken(self.mail_from, self.rcpt_to, b"".join(lines), self.over_tls))
        self.say("", reply)


def unique(name, domain="far.example"):
    return f"{name}{next(_numbers)}@{domain}"


def post(api, path, status=202, **values):
    response = api.post(path, json={name.strip("_"): value for name, value in values.items()})
    assert response.status_code == status, response.text
    return response.json()


def send(api, status=202, **values):
    usual = {"subject": "An offer", "body_text": f"Offer {next(_numbers)}.", "wait": True}
    return post(api, "/sent-emails", status, **usual | values)


def reply(api, email_id, status=202, **values):
    usual = {"body_text": f"Answer {next(_numbers)}.", "wait": True}
    return post(api, f"/emails/{email_id}/reply", status, **usual | values)


def gates_of(refusal):
    return [gate["name"] for gate in refusal["error"]["gates"]]


def new_inbox(server, **values):
    return post(server.api, "/inboxes", 201, **{"address": unique("desk", DOMAIN)} | values)


def settled(server, sent, status):
    path = f"/sent-emails/{sent['id']}"
    return eventually(lambda: (now := server.get(path))["status"] == status and now)
