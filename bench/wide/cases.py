"""What is timed. A case fills a server up to a size, and gives the work for each interface."""

import base64
import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from bench.messages import DOMAIN, RECIPIENT
from bench.wide import mail
from bench.wide.user import User
from postbay.testing.starting import start

Step = Callable[[], Callable[[], object]]
"""Prepares one try, and returns the part that is timed."""
Steps = dict[str, Step]
Caller = Callable[..., Any]

_MOST_RECIPIENTS = 1000


class Case(NamedTuple):
    title: str
    sizes: tuple[int, ...]
    prepare: Callable[[User, int], Steps]


def _callers(user: User) -> dict[str, Caller]:
    return {"REST": user.rest, "MCP": user.mcp, "CLI": user.cli}


def _steps(user: User, call: Callable[[Caller], object], page: str, inboxes: Sequence[str]) -> Steps:
    """For a full store, and ordinary mail to `inboxes`."""
    return _one_message(user, mail.letter, inboxes) | {
        **{name: partial(partial, call, caller) for name, caller in _callers(user).items()},
        "Web": lambda: partial(user.web, page),
    }


def _one_message(user: User, write: Callable[[], bytes], to: Sequence[str] = (RECIPIENT,)) -> Steps:
    """Every try has an email of its own, so no cache helps."""

    def get(caller: Caller) -> Callable[[], object]:
        return partial(caller, "emails_get", id=user.smtp(write(), to))

    def send_and_wait(raw: bytes, message_id: str) -> None:
        user.smtp(raw, to)
        user.fixture.wait_for(to[-1], message_id=message_id)

    def fixture() -> Callable[[], object]:
        raw = write()
        return partial(send_and_wait, raw, raw.partition(b"Message-ID: ")[2].partition(b"\r")[0].decode())

    return {
        "SMTP": lambda: partial(user.smtp, write(), to),
        **{name: partial(get, caller) for name, caller in _callers(user).items()},
        "Web": lambda: partial(user.web, f"/emails/{user.smtp(write(), to)}"),
        "Fixture": fixture,
    }


def _made_of(content: Callable[[int], str]) -> Callable[[User, int], Steps]:
    return lambda user, size: _one_message(user, partial(mail.letter, content(size)))


def _new_inboxes(user: User, count: int, **options: str) -> list[str]:
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(lambda _: user.fixture.new_inbox(**options).address, range(count)))


def _thread(user: User, count: int) -> Steps:
    message_ids: list[str] = []

    def reply() -> bytes:
        message_ids.append(mail.new_message_id())
        return mail.letter(thread=message_ids)

    last = [user.smtp(reply()) for _ in range(count)][-1]
    reading = _steps(
        user,
        lambda call: call("conversations_get", id=last, limit=count),
        f"/conversations/{last}",
        [RECIPIENT],
    )
    replying = _one_message(user, reply)
    return reading | {name: replying[name] for name in ("SMTP", "Fixture")}


def _recipients(user: User, count: int) -> Steps:
    addresses = _new_inboxes(user, count)
    return _one_message(user, partial(mail.letter, to=addresses), addresses)


def _inboxes(user: User, count: int) -> Steps:
    last = _new_inboxes(user, count)[-1]
    return _steps(user, lambda call: call("inboxes_list"), "/inboxes", [last])


def _jobs(user: User, count: int) -> Steps:
    agent_id = user.rest("agents_create", name=f"Queue of {count}", kind="pull")["id"]
    addresses = _new_inboxes(user, min(count, _MOST_RECIPIENTS), agent_id=agent_id)
    for _ in range(count // len(addresses)):
        user.smtp(mail.letter(mail.text(200)), addresses)

    def claim_and_finish(call: Caller) -> None:
        call("jobs_finish", id=call("jobs_claim", id=agent_id)["job"]["id"], outcome="processed")

    return _steps(user, claim_and_finish, f"/emails?agent_id={agent_id}&status=approved", addresses[:1])


def _sending(user: User, size: int) -> Steps:
    def send(call: Caller) -> Callable[[], object]:
        file = {"filename": "scan.pdf", "content_base64": base64.b64encode(random.randbytes(size)).decode()}
        fields = {"from": RECIPIENT, "to": f"sales@{DOMAIN}", "subject": "Scan", "attachments": [file]}
        return partial(call, "emails_send", wait=True, **fields)

    return {name: partial(send, caller) for name, caller in _callers(user).items()}


def _start_and_stop() -> None:
    with start():
        pass


CASES = {
    "thread": Case("A thread of 10 / 1,000", (10, 1000), _thread),
    "recipients": Case("1 / 100 recipients", (1, 100), _recipients),
    "attachments": Case("5 / 500 attachments", (5, 500), _made_of(mail.attachments)),
    "html": Case("50 KB / 5 MB of HTML", (50_000, 5_000_000), _made_of(mail.html)),
    "text": Case("50 KB / 5 MB of text", (50_000, 5_000_000), _made_of(mail.text)),
    "inboxes": Case("100 / 10,000 inboxes", (100, 10_000), _inboxes),
    "jobs": Case("100 / 100,000 waiting jobs", (100, 100_000), _jobs),
    "sending": Case("Sending 200 KB / 20 MB", (200_000, 20_000_000), _sending),
    "start": Case("Starting and stopping", (0,), lambda *_: {"Fixture": lambda: _start_and_stop}),
}
