"""The lists of conversations, received mail and sent mail."""

import shlex
from dataclasses import dataclass
from typing import Any

from starlette.responses import JSONResponse, RedirectResponse, Response

from postbay.web.visit import Handler, Visit

PAGE_SIZE = 50


@dataclass(frozen=True, slots=True)
class Folder:
    title: str
    status: str | None = None
    when_empty: str | None = None


HELD = Folder("Held", "received", "Mail waits here for your review, or for a DNS look-up to be tried again.")
REJECTED = Folder(
    "Rejected", "rejected", "Mail that an inbox's policy rejects is kept here, to read or release."
)
FAILED = Folder("Failed", "failed", "Mail that an agent could not process comes here, to be tried again.")
ALL_MAIL = Folder("All mail")


async def conversations(visit: Visit) -> Response:
    if not visit.may("conversations_list") and visit.may("emails_list"):
        return RedirectResponse("/emails", 303)
    filters = _chosen(visit, "inbox_id", "agent_id", "direction", "status")
    if filters.get("status") in ("you", "them"):
        filters["awaiting"] = filters.pop("status")
    page = await visit.run("conversations_list", search=visit.query.get("q"), limit=PAGE_SIZE, **filters)
    return await _listing(visit, "conversations.html", page, Folder("Conversations"))


def emails_in(folder: Folder) -> Handler:
    async def emails(visit: Visit) -> Response:
        filters = _chosen(visit, "q", "inbox_id", "agent_id", "status")
        if folder.status:
            filters["status"] = folder.status
        page = await visit.run("emails_search", limit=PAGE_SIZE, **filters)
        return await _listing(visit, "emails.html", page, folder)

    return emails


async def sent(visit: Visit) -> Response:
    page = await visit.run("sent_list", limit=PAGE_SIZE, **_chosen(visit, "inbox_id", "status"))
    return await _listing(
        visit, "sent.html", page, Folder("Sent", when_empty="Replies and new mail come here.")
    )


async def changes(visit: Visit) -> Response:
    """Answers once mail may have changed, or after a while."""
    return JSONResponse({"cursor": (await visit.run("status_counts", since=visit.query.get("since"))).cursor})


def _chosen(visit: Visit, *names: str) -> dict[str, str]:
    return {name: visit.query[name] for name in (*names, "cursor") if name in visit.query}


async def _listing(visit: Visit, template: str, page: Any, folder: Folder) -> Response:
    inboxes = await visit.names("inboxes_list", "address")
    first_inbox = inboxes.get(visit.query.get("inbox_id", "")) or next(iter(inboxes.values()), None)
    return await visit.page(
        template,
        page=page,
        folder=folder,
        inboxes=inboxes,
        agents=await visit.names("agents_list", "name"),
        test_command=None if page.items or not first_inbox else _swaks(visit, first_inbox),
    )


def _swaks(visit: Visit, address: str) -> str:
    settings = visit.call.services.settings
    listening = (visit.call.services.smtp_addresses or settings.smtp.listen)[0]
    is_public = listening != listening.reachable()
    server = f"{settings.hostname}:{listening.port}" if is_public else str(listening)
    return shlex.join(
        ["swaks", "--server", server, "--from", "you@localhost", "--to", address.replace("*@", "hello@")]
    )
