"""Listing and reading threads."""

from typing import Annotated

from pydantic import Field

from postbay import clock
from postbay.api.arguments import ById, Id, Line, Moment, Paged, Viewed, make_cursor, read_cursor
from postbay.api.operation import Call, operation
from postbay.errors import not_found
from postbay.storage import conversations, messages
from postbay.storage.conversations import ConversationFilter
from postbay.storage.messages import Direction
from postbay.storage.search.query import parse_query
from postbay.views import conversations as views
from postbay.views.base import Page
from postbay.views.conversation import Awaiting, Conversation, ConversationStatus, ConversationSummary

_CURSOR = "conversations"
_USUAL_MESSAGES = 100


class ListConversations(Paged):
    direction: Direction | None = None
    """Of the first message."""
    status: ConversationStatus | None = None
    awaiting: Awaiting | None = None
    """`you`: the last word was theirs."""
    inbox_id: Id | None = None
    agent_id: Id | None = None
    search: Line = ""
    """As `q` in emails_search, over every message, replies included."""
    last_message_at_gte: Moment | None = None
    last_message_at_lte: Moment | None = None


class GetConversation(Viewed, ById):
    id: Id
    """The thread's id, or that of any of its emails, received or sent."""
    limit: Annotated[int, Field(ge=1, le=1000)] | None = None
    """How many of the latest messages: 100 by default, or 20 for a model."""
    before: Id | None = None
    """Only messages earlier than this one, to read on when `truncated`."""


class ConversationPage(Page):
    items: list[ConversationSummary]


@operation("GET", "/conversations", "history.read", "read", everyday=True)
async def conversations_list(call: Call, arguments: ListConversations) -> ConversationPage:
    """List threads of received and sent mail, latest activity first. awaiting=you gives those to answer."""
    earliest, latest = arguments.last_message_at_gte, arguments.last_message_at_lte
    ends = [clock.from_datetime(latest) + 1] if latest else []
    ends += read_cursor(arguments.cursor, _CURSOR) if arguments.cursor else []
    wanted = ConversationFilter(
        call.scope.within([arguments.inbox_id]) if arguments.inbox_id else call.scope,
        direction=arguments.direction,
        status=arguments.status,
        awaiting=arguments.awaiting,
        agent_id=arguments.agent_id,
        not_before=clock.from_datetime(earliest) if earliest else None,
        before=min(ends, default=None),
        query=parse_query(arguments.search),
    )
    if wanted.query.terms:
        await call.store.indexer.catch_up()
    found = await call.db.read(conversations.page, call.store.index, wanted, arguments.limit + 1)
    cursor = make_cursor(_CURSOR, found[-2].thread.last_key) if len(found) > arguments.limit else None
    return ConversationPage(
        items=[views.conversation_summary(one) for one in found[: arguments.limit]], cursor=cursor
    )


@operation("GET", "/conversations/{id}", "history.read", "read", everyday=True)
async def conversations_get(call: Call, arguments: GetConversation) -> Conversation:
    """Read a whole thread, oldest first, as turns of a chat. Texts have no quoted history unless `full`."""
    found = await call.db.read(conversations.by_id, call.scope, arguments.id)
    if found is None:
        raise not_found("conversation")
    before = await call.db.read(messages.by_id, call.scope, arguments.before) if arguments.before else None
    if arguments.before and before is None:
        raise not_found("email")
    return await views.conversation(
        call.store,
        found,
        full=not arguments.is_compact(by_default=True),
        limit=arguments.limit or (views.COMPACT_MESSAGES if call.compact_by_default else _USUAL_MESSAGES),
        before=before.key if before else None,
    )
