"""Mixed load for a real process, with a record of everything that the server promised."""

import hashlib
import itertools
import random
import smtplib
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.reliability.support import everything, found, large_mail, original
from tests.support.senders import signed
from tests.support.server import DOMAIN, eventually, mail

PLAIN, ANSWERED = f"support@{DOMAIN}", f"agent@{DOMAIN}"
_SENDERS = 4
_WORDS = [f"word{number}" for number in range(5000)]
_NO_CAP = 1_000_000


def answer(job):
    return {"reply": {"body_text": f"About {job['data']['email']['subject']}: done."}}


def settings(relay, purge_interval):
    """An agent that answers through `relay`, and deleted mail purged at the next chance."""
    agent = {"name": "answerer", "kind": "function", "function": f"{__name__}:answer", "timeout": 2}
    caps = ("max_per_hour", "max_per_day", "max_agent_replies_per_recipient")
    return {
        "agents": {"declared": [agent], "first_retry": 0.05, "import_path": str(Path(__file__).parents[2])},
        "inboxes": [{"address": ANSWERED, "agent": "answerer"}],
        "outbound": {"relay": relay.url} | dict.fromkeys(caps, _NO_CAP),
        "retention": {"grace_days": 0, "purge_interval": purge_interval},
    }


@dataclass(slots=True)
class Letter:
    word: str  # its subject, which no other message holds
    to: str
    sha256: str
    is_large: bool
    id: str | None = None


class Sender:
    """Like a mail server, it offers the same bytes again until it has a 250. It also reads and deletes."""

    def __init__(self, name, seed):
        self.kept, self.counts = [], Counter()
        self._random = random.Random(f"{seed}{name}")
        self._words = (f"{name}x{number}" for number in itertools.count())
        self._unsent = self._undeleted = None

    def step(self, server):
        self.finish(server)
        self._unsent = self._compose()
        self.finish(server)
        letter, chance = self._random.choice(self.kept), self._random.random()
        if chance < 0.1:
            assert found(server, letter.word) == [letter.id]
            self.counts["searches"] += 1
        elif chance < 0.2:
            assert hashlib.sha256(original(server, letter.id)).hexdigest() == letter.sha256
            self.counts["downloads"] += 1
        elif chance < 0.4 and letter.to == PLAIN:
            self.kept.remove(letter)
            self._undeleted = letter

    def finish(self, server):
        if self._unsent:
            letter, raw = self._unsent
            self.counts["attempts"] += 1
            letter.id = server.send(raw, to=letter.to)
            self.kept.append(letter)
            self.counts.update(acknowledged=1, large=letter.is_large)
            self._unsent = None
        if self._undeleted:
            assert server.api.delete(f"/emails/{self._undeleted.id}").status_code in (204, 404)
            self.counts["deletions"] += 1
            self._undeleted = None

    def pause(self, mean):
        return self._random.expovariate(1 / mean)

    def _compose(self):
        word, to = next(self._words), ANSWERED if self._random.random() < 0.3 else PLAIN
        text = "\n".join(
            " ".join(self._random.choices(_WORDS, k=8)) for _ in range(self._random.choice([5, 50, 500]))
        )
        headers = {"subject": word, "to": to, "message_id": f"<{word}@sender.example>"}
        if is_large := self._random.random() < 0.08:
            raw = large_mail(self._random.randint(300_000, 2_000_000), text, **headers)
        else:
            raw = mail(text, **headers)
        raw = signed(raw)
        return Letter(word, to, hashlib.sha256(raw).hexdigest(), is_large), raw


class Load:
    def __init__(self, per_second, seed):
        self._senders = [Sender(f"s{number}", seed) for number in range(_SENDERS)]
        self._mean_pause = _SENDERS / per_second

    @property
    def kept(self):
        return [letter for sender in self._senders for letter in sender.kept]

    @property
    def counts(self):
        return sum((sender.counts for sender in self._senders), Counter())

    @contextmanager
    def on(self, server):
        """Yields an event to set before killing the server. Until then, any failure is a fault."""
        ending = threading.Event()

        def work(sender):
            try:
                while not ending.wait(sender.pause(self._mean_pause)):
                    sender.step(server)
            except ConnectionError, smtplib.SMTPServerDisconnected, httpx.TransportError:
                if not ending.is_set():
                    raise

        with ThreadPoolExecutor(_SENDERS) as threads:
            working = [threads.submit(work, sender) for sender in self._senders]
            try:
                yield ending
            finally:
                ending.set()
        for one in working:
            one.result()

    def check_mail(self, server, every=1):
        """The store holds what was acknowledged and not deleted, once each, and nothing else."""
        for sender in self._senders:
            sender.finish(server)
        stored = {email["id"]: email["sha256"] for email in everything(server, "/emails")}
        assert stored == {letter.id: letter.sha256 for letter in self.kept}
        for letter in self.kept[::every]:
            assert hashlib.sha256(original(server, letter.id)).hexdigest() == letter.sha256
            assert found(server, letter.word) == [letter.id]

    def check_jobs(self, server):
        """Each job was done, and made exactly one reply. Returns how many there were."""
        eventually(lambda: _statuses(server, "/emails", to=ANSWERED) <= {"processed", "failed"}, 120)
        asked = sorted(letter.id for letter in self.kept if letter.to == ANSWERED)
        assert sorted(email["id"] for email in everything(server, "/emails", status="processed")) == asked
        assert sorted(sent["in_reply_to"] for sent in everything(server, "/sent-emails")) == asked
        return len(asked)

    def check_deliveries(self, server, relay):
        """Each reply reached the relay. Returns how many came again, always as the very same bytes."""
        eventually(lambda: not _statuses(server, "/sent-emails") & {"queued", "deferred"}, 120)
        copies = defaultdict(set)
        for taken in relay.taken:
            copies[taken.message["Subject"]].add(taken.raw)
        assert {subject: len(distinct) for subject, distinct in copies.items()} == {
            f"Re: {letter.word}": 1 for letter in self.kept if letter.to == ANSWERED
        }
        return len(relay.taken) - len(copies)


def _statuses(server, path, **filters):
    """From one list: mail that changes its status could slip between a list for each."""
    return {item["status"] for item in everything(server, path, **filters)}
