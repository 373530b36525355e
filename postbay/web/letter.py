"""One email, received or sent, and what can be done with it."""

from dataclasses import dataclass
from typing import Any

from starlette.responses import RedirectResponse, Response

from postbay.mail.reading.compact import compact
from postbay.storage.reader import off_loop
from postbay.web.frame import has_remote_pictures
from postbay.web.visit import Handler, Visit, action

_SOURCE_BYTES = 300_000
_EVENTS = 100


@dataclass(frozen=True, slots=True)
class Box:
    path: str
    source: str
    read: str  # the operation

    async def show(self, visit: Visit) -> Response:
        return await _page(visit, self)

    async def html(self, visit: Visit) -> Response:
        mail = await visit.run(self.read, id=visit.id)
        inline = {
            part.content_id.lower(): f"{self.path}/{mail.id}/files/{part.part_index}"
            for part in reversed(mail.attachments)
            if part.content_id
        }
        allow_remote = visit.query.get("images") == "remote"
        return await visit.site.framer.page(mail.body_html or "", inline, allow_remote=allow_remote)

    async def file(self, visit: Visit) -> Response:
        link = await visit.run("attachments_link", source=self.source, **visit.request.path_params)
        return RedirectResponse(link.url, 303)


RECEIVED = Box("/emails", "received", "emails_get")
SENT = Box("/sent", "sent", "sent_get")


async def _page(visit: Visit, box: Box) -> Response:
    mail = await visit.run(box.read, id=visit.id)
    offered = {
        "html": bool(mail.body_html),
        "text": True,
        "headers": box is RECEIVED,
        "raw": visit.may("emails_source"),
        "details": True,
    }
    tabs = [name for name, is_offered in offered.items() if is_offered]
    tab = visit.query["tab"] if visit.query.get("tab") in tabs else tabs[0]
    return await visit.page(
        "email.html" if box is RECEIVED else "sent_email.html",
        mail=mail,
        path=f"{box.path}/{mail.id}",
        thread=mail.thread_id and await visit.run_if_allowed("conversations_get", id=mail.thread_id, limit=1),
        tabs=tabs,
        tab=tab,
        agents=await visit.names("agents_list", "name"),
        **await _tab_content(visit, box, mail, tab),
    )


async def _tab_content(visit: Visit, box: Box, mail: Any, tab: str) -> dict[str, object]:
    html = mail.body_html or ""
    match tab:
        case "html":
            return {"has_remote_pictures": await off_loop(len(html), lambda: has_remote_pictures(html))}
        case "text":
            return {"text": mail.body_text or await off_loop(len(html), lambda: _html_text(mail))}
        case "raw":
            return {
                "raw": await visit.run(
                    "emails_source", id=mail.id, source=box.source, max_bytes=_SOURCE_BYTES
                )
            }
        case "details":
            return {"events": await visit.run_if_allowed("events_list", email_id=mail.id, limit=_EVENTS)}
    return {}


def _html_text(mail: Any) -> str | None:
    """By way of the compact body, which is remembered when it is long."""
    return compact(mail.body_text, mail.body_html, mail.subject).html_text


async def download(visit: Visit) -> Response:
    return RedirectResponse((await visit.run("emails_download_eml", id=visit.id)).url, 303)


async def _reply(visit: Visit) -> Response:
    form = visit.form
    reply = await visit.run(
        "emails_reply",
        id=form.get("id"),
        body_text=form.get("body_text", "").replace("\r\n", "\n"),
        reply_all="reply_all" in form,
        idempotency_key=form.get("once"),
    )
    return visit.done(
        "replied", f"/conversations/{reply.thread_id}" if visit.may("conversations_get") else None
    )


async def _delete(visit: Visit) -> Response:
    await visit.run("emails_delete", id=visit.form.get("id"))
    return visit.done("deleted", "/")


ACTIONS: dict[str, Handler] = {
    "reply": _reply,
    "delete": _delete,
    "approve": action("emails_approve", "approved", "id"),
    "reject": action("emails_reject", "rejected", "id"),
    "reprocess": action("emails_reprocess", "reprocessed", "id", "agent_id"),
    "cancel": action("sent_cancel", "canceled", "id"),
}
