"""Conversations, under the names that history clients use."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from postbay import clock
from postbay.api.arguments import Arguments, Id, Line, Moment, Offset
from postbay.api.operation import Call, operation
from postbay.api.operations.conversations import GetConversation, conversations_get
from postbay.storage import conversations, sent
from postbay.storage.conversations import ConversationFilter
from postbay.storage.messages import Direction
from postbay.storage.search.query import parse_query
from postbay.storage.transaction import Transaction
from postbay.views import conversations as views
from postbay.views.base import View
from postbay.views.conversation import Conversation, ConversationStatus, ConversationSummary


def _end_of_day(value: object) -> object:
    is_date = isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d", value)
    return f"{value}T23:59:59.999999" if is_date else value


class ListHistory(Arguments):
    type: Literal["email"] = "email"
    direction: Direction | None = None
    """Of the first message."""
    status: ConversationStatus | None = None
    assistant_id: Id | None = None
    """The agent's id."""
    campaign_id: Line | None = None
    """The value of a sent email's `campaign_id` tag."""
    search: Line = ""
    earliest: Moment | None = Field(None, alias="from")
    """The earliest time of the last message."""
    latest: Annotated[Moment, BeforeValidator(_end_of_day)] | None = Field(None, alias="to")
    """The latest. A date alone includes that whole day."""
    limit: Annotated[int, Field(ge=1, le=100)] = 25
    offset: Offset = 0


class HistoryItem(ConversationSummary):
    id: str
    type: Literal["email"]
    assistant_id: str | None


class History(View):
    items: list[HistoryItem]
    total: int


class WholeHistoryItem(Conversation, HistoryItem):
    pass


def _as_item(conversation: ConversationSummary) -> dict[str, object]:
    names = {"id": conversation.thread_id, "type": "email", "assistant_id": conversation.agent_id}
    return dict(conversation) | names


@operation("GET", "/history", "history.read", "read")
async def list_history(call: Call, arguments: ListHistory) -> History:
    """List conversations, latest activity first, with a total and paging by offset."""
    wanted = ConversationFilter(
        call.scope,
        direction=arguments.direction,
        status=arguments.status,
        agent_id=arguments.assistant_id,
        not_before=clock.from_datetime(arguments.earliest) if arguments.earliest else None,
        before=clock.from_datetime(arguments.latest) + 1 if arguments.latest else None,
        query=parse_query(arguments.search),
        with_message=[sent.tagged("campaign_id", arguments.campaign_id)] if arguments.campaign_id else [],
    )
    index = call.store.index

    async def read(tx: Transaction) -> tuple[list[conversations.Conversation], int]:
        page = await conversations.page(tx, index, wanted, arguments.limit, arguments.offset)
        return page, await conversations.count(tx, index, wanted)

    if wanted.query.terms:
        await call.store.indexer.catch_up()
    page, total = await call.db.read(read)
    items = [HistoryItem.model_validate(_as_item(views.conversation_summary(one))) for one in page]
    return History(items=items, total=total)


@operation("GET", "/history/emails/{id}", "history.read", "read")
async def get_email_history_item(call: Call, arguments: GetConversation) -> WholeHistoryItem:
    """Read one conversation, by the id of its thread or of any of its emails."""
    conversation = await conversations_get.handler(call, arguments)
    assert isinstance(conversation, Conversation)
    return WholeHistoryItem.model_validate(_as_item(conversation))
