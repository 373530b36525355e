"""Keeps a trace of mail that was turned away: one log line, and an event for whoever it was for."""

import asyncio
import logging
from contextlib import suppress

from postbay.errors import StorageUnavailable
from postbay.inbound.envelope import Envelope
from postbay.inbound.routing import Router
from postbay.logs import printable
from postbay.metrics import Metrics
from postbay.storage import events
from postbay.storage.database import Database
from postbay.storage.transaction import Transaction

log = logging.getLogger(__name__)

_MAX_UNWRITTEN = 1000  # a flood of refusals is still logged, but cannot fill memory

_Owners = tuple[str | None, str | None]
_Refusal = tuple[_Owners, dict[str, object]]


class RefusalLog:
    def __init__(self, db: Database, router: Router, metrics: Metrics) -> None:
        self._db = db
        self._router = router
        self._metrics = metrics
        self._writing: set[asyncio.Task[None]] = set()

    def note(
        self, envelope: Envelope, *, recipient: str | None, reason: str, reply: str, detail: str
    ) -> None:
        recipients = [recipient] if recipient else list(envelope.rcpt_to)
        log.info(
            "refused %s from=<%s> to=<%s> client=%s reply=%r: %s",
            *(reason, envelope.mail_from, ">,<".join(recipients), envelope.client_ip, reply, detail),
        )
        self._metrics.smtp_refused(reason)
        if len(self._writing) >= _MAX_UNWRITTEN:
            return
        facts = {
            "reason": reason,
            "reply": reply,
            "mail_from": envelope.mail_from,
            "helo": envelope.helo or "",
        }
        data: dict[str, object] = {name: printable(text) for name, text in facts.items()}
        data["client_ip"] = envelope.client_ip
        task = asyncio.create_task(
            self._record([printable(one) for one in recipients], data, printable(detail))
        )
        self._writing.add(task)
        task.add_done_callback(self._writing.discard)

    async def drain(self) -> None:
        await asyncio.gather(*self._writing)

    async def _record(self, recipients: list[str], data: dict[str, object], detail: str) -> None:
        with suppress(StorageUnavailable):  # then the log line is all there is
            by_owner: dict[_Owners, list[str]] = {} if recipients else {(None, None): []}
            for address in recipients:
                by_owner.setdefault(await self._router.owners(address), []).append(address)
            for owners, addresses in by_owner.items():
                # The detail may name every recipient, and one owner must not learn of another.
                own_detail = detail if len(by_owner) == 1 else _parts_about(addresses, detail)
                await self._db.write_batched(
                    _add, (owners, {**data, "rcpt_to": addresses, "detail": own_detail})
                )


def _parts_about(addresses: list[str], detail: str) -> str:
    return "; ".join(
        part for part in detail.split("; ") if "@" not in part or part.split(" ")[0] in addresses
    )


async def _add(tx: Transaction, refusals: list[_Refusal]) -> list[None]:
    for (workspace_id, inbox_id), data in refusals:
        events.record(tx, events.REFUSED, data, workspace_id=workspace_id, inbox_id=inbox_id)
    return [None] * len(refusals)
