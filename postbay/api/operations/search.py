"""Searching received mail."""

from typing import Literal

from postbay.api.arguments import Paged, Viewed, make_cursor, read_cursor
from postbay.api.operation import Call, operation
from postbay.api.operations.email_filters import SearchFilters, Sort
from postbay.api.operations.emails import sorted_page
from postbay.storage.filters import Filter
from postbay.storage.finding import MAX_COUNTED, Finder
from postbay.storage.messages import Message
from postbay.storage.search.index import body_of
from postbay.storage.search.snippets import around_match
from postbay.views import emails as views
from postbay.views.base import Page, View
from postbay.views.email import EmailSummary

_FACET_VALUES = 10


class SearchEmails(Viewed, Paged, SearchFilters):
    sort: Sort | Literal["relevance"] = "-received_at"
    include_facets: bool = False
    """Also count the matches by status, inbox, sender and attachments."""


class FacetValue(View):
    value: str | bool | None
    count: int


class Facets(View):
    total: int
    complete: bool
    """False when only the newest 20,000 matches were counted."""
    status: list[FacetValue]
    inbox_id: list[FacetValue]
    sender: list[FacetValue]
    sender_verified: list[FacetValue]
    has_attachment: list[FacetValue]


class SearchPage(Page):
    items: list[EmailSummary]
    facets: Facets | None = None


@operation("GET", "/emails/search", "emails.list", "read", everyday=True)
async def emails_search(call: Call, arguments: SearchEmails) -> SearchPage:
    """Find received emails by words in their addresses, subject, text or file names.

    Case and accents are ignored. Each snippet shows the text around the match.
    """
    wanted, is_compact = arguments.to_filter(call.scope), arguments.is_compact(call.compact_by_default)
    if is_compact and not arguments.status:
        wanted.approved = True
    if wanted.terms:
        await call.store.indexer.catch_up()
    if arguments.sort != "relevance":
        found, cursor = await sorted_page(call, wanted, arguments.sort, arguments)
    elif any(not term.excluded for term in wanted.terms):
        found, cursor = await _ranked_page(call, wanted, arguments)
    else:
        found, cursor = await sorted_page(call, wanted, "-received_at", arguments)
    items = [views.email_summary(message, is_compact=is_compact) for message in found]
    if wanted.terms:
        snippets = await call.store.reader.each(
            found, lambda parsed: around_match(body_of(parsed), wanted.terms)
        )
        for item, snippet in zip(items, snippets, strict=True):
            item.snippet = snippet or item.snippet
    page = SearchPage(items=items, cursor=cursor)
    if arguments.include_facets:
        page.facets = await _facets(call, wanted)
    return page


async def _ranked_page(call: Call, wanted: Filter, paging: Paged) -> tuple[list[Message], str | None]:
    offset = max(0, read_cursor(paging.cursor, "relevance")[0]) if paging.cursor else 0
    found = await call.db.read(
        lambda tx: Finder(tx, call.store.index, wanted).most_relevant(paging.limit + 1, offset)
    )
    more = len(found) > paging.limit
    return found[: paging.limit], make_cursor("relevance", offset + paging.limit) if more else None


async def _facets(call: Call, wanted: Filter) -> Facets:
    counts = await call.db.read(lambda tx: Finder(tx, call.store.index, wanted).facets())
    total = sum(counts["status"].values())
    facets = {
        name: [{"value": value, "count": count} for value, count in values.most_common(_FACET_VALUES)]
        for name, values in counts.items()
    }
    return Facets.model_validate({"total": total, "complete": total < MAX_COUNTED, **facets})
