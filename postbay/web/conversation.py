"""A thread as a chat. One that has a single message leads to that email."""

from typing import Any, NamedTuple

from starlette.responses import RedirectResponse, Response

from postbay.mail.reading.quotes import without_history
from postbay.storage.reader import off_loop
from postbay.web import letter
from postbay.web.visit import Visit

_MESSAGES = 100
_MAX_TURN_CHARS = 20_000


class Turn(NamedTuple):
    message: Any
    own_text: str
    folded_text: str
    is_cut: bool


async def show(visit: Visit) -> Response:
    thread = await visit.run(
        "conversations_get", id=visit.id, full=True, limit=_MESSAGES, before=visit.query.get("before")
    )
    if thread.message_count == 1 and thread.messages:
        only = thread.messages[0]
        box = letter.RECEIVED if only.direction == "inbound" else letter.SENT
        if visit.may(box.read):
            return RedirectResponse(f"{box.path}/{only.id}", 303)
    received = [message for message in thread.messages if message.direction == "inbound"]
    can_reply = received and visit.may("emails_reply") and "before" not in visit.query
    size = sum(len(message.text) for message in thread.messages)
    return await visit.page(
        "conversation.html",
        thread=thread,
        turns=await off_loop(size, lambda: list(map(_turn, thread.messages))),
        to_answer=can_reply and await visit.run_if_allowed("emails_get", id=received[-1].id, view="compact"),
    )


def _turn(message: Any) -> Turn:
    text = message.text[:_MAX_TURN_CHARS].strip()
    own = without_history(text, message.subject).strip()
    return Turn(message, own, text.removeprefix(own).strip(), len(message.text) > _MAX_TURN_CHARS)
