"""Signing in and out."""

import re

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from postbay.api.access import OPERATOR
from postbay.api.operations.sign_in import identity, issue_link, spend_link
from postbay.api.services import Services
from postbay.errors import RequestError
from postbay.web.guard import form_of, visit_of
from postbay.web.site import Site
from postbay.web.visit import Visit

_OWN_PAGE = re.compile(r"/(?![/\\]|sign-|workspace)[!-~]*")


def operator_link(services: Services, base_url: str) -> str:
    """Signs one browser in as the operator, once."""
    return issue_link(services, base_url, OPERATOR, None).url


async def by_key(site: Site, request: Request) -> Response:
    if request.method != "POST":
        return site.page("sign_in.html")
    try:
        caller = await site.services.gatekeeper.caller((await form_of(request)).get("key", "").strip())
    except RequestError as error:
        problem = "This key is unknown, expired or revoked." if error.status == 401 else error.message
        return site.page("sign_in.html", error.status, problem=problem, by_key=True)
    wanted = request.query_params.get("next", "")
    who = identity(site.services, caller.key_id, caller.scope.workspace_id)
    return await site.sessions.begin(request, who, wanted if _OWN_PAGE.fullmatch(wanted) else "/")


async def by_link(site: Site, request: Request) -> Response:
    """A link that a page or a mail led to must be confirmed, or it could sign someone in as its maker."""
    headers = request.headers
    is_picture = headers.get("accept", "").startswith("image/")
    led_here = headers.get("sec-fetch-site", "none") != "none" or "referer" in headers or is_picture
    if request.method == "HEAD" or (request.method == "GET" and led_here):
        return site.page("sign_in.html", confirm=True)
    try:
        return await site.sessions.begin(
            request, await spend_link(site.services, request.path_params["token"])
        )
    except RequestError as error:
        if error.code == "link_spent" and await _is_signed_in(site, request):
            return RedirectResponse("/", 303)
        problem = "The key that made this link no longer works." if error.status == 401 else error.message
        return site.page("sign_in.html", error.status, problem=problem)


async def _is_signed_in(site: Site, request: Request) -> bool:
    try:
        await visit_of(site, request)
    except RequestError:
        return False
    return True


async def sign_out(site: Site, request: Request) -> Response:
    return await site.sessions.end(request)


async def switch_workspace(visit: Visit) -> Response:
    chosen = (await form_of(visit.request)).get("workspace")
    who = identity(visit.site.services, visit.call.caller.key_id, chosen)
    return await visit.site.sessions.begin(visit.request, who)
