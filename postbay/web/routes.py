"""Where each page is."""

from starlette.routing import BaseRoute, Route

from postbay.api.operations.sign_in import PATH as LINK_PATH
from postbay.api.services import Services
from postbay.web import conversation, letter, lists, setup, sign_in
from postbay.web.guard import open_route, page_route, plain_route
from postbay.web.site import Site


def web_routes(services: Services) -> list[BaseRoute]:
    site = Site(services)
    routes: list[BaseRoute] = [
        page_route(site, "/", lists.conversations),
        page_route(site, "/emails", lists.emails_in(lists.ALL_MAIL)),
        page_route(site, "/held", lists.emails_in(lists.HELD)),
        page_route(site, "/rejected", lists.emails_in(lists.REJECTED)),
        page_route(site, "/failed", lists.emails_in(lists.FAILED)),
        page_route(site, "/sent", lists.sent),
        page_route(site, "/conversations/{id}", conversation.show, letter.ACTIONS),
        page_route(site, "/activity", setup.activity),
        page_route(site, "/domains", setup.domains, setup.DOMAIN_ACTIONS),
        page_route(site, "/inboxes", setup.inboxes, setup.INBOX_LIST_ACTIONS),
        page_route(site, "/inboxes/{id}", setup.inbox, setup.INBOX_ACTIONS),
        page_route(site, "/agents", setup.agents, setup.AGENT_ACTIONS),
        page_route(site, "/keys", setup.keys, setup.KEY_ACTIONS),
        plain_route(site, "/emails/{id}/eml", letter.download),
        plain_route(site, "/changes", lists.changes),
        plain_route(site, "/workspace", sign_in.switch_workspace, "POST"),
        open_route(site, "/sign-in", sign_in.by_key, "GET", "POST"),
        open_route(site, LINK_PATH + "{token}", sign_in.by_link, "GET", "POST"),
        open_route(site, "/sign-out", sign_in.sign_out, "POST"),
        Route("/static/{name}", site.static),
    ]
    for box in letter.RECEIVED, letter.SENT:
        routes += [
            page_route(site, box.path + "/{id}", box.show, letter.ACTIONS),
            plain_route(site, box.path + "/{id}/html", box.html),
            plain_route(site, box.path + "/{id}/files/{part_index}", box.file),
        ]
    return routes
