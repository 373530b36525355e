"""What stands between a request and a page: the session, the check on writes, errors and headers."""

from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import QueryParams
from starlette.requests import ClientDisconnect, Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from postbay.api.dispatch import request_errors
from postbay.api.operation import Call
from postbay.api.rest import base_url
from postbay.errors import RequestError, invalid
from postbay.web.site import Site
from postbay.web.visit import Handler, Visit

_MAX_FORM_BYTES = 1_000_000
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; frame-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "referrer-policy": "same-origin",  # with no-referrer, our own forms would send `Origin: null`
    "x-content-type-options": "nosniff",
    "x-dns-prefetch-control": "off",
}


def open_route(
    site: Site, path: str, handle: Callable[[Site, Request], Awaitable[Response]], *methods: str
) -> Route:
    """Needs no session."""

    async def endpoint(request: Request) -> Response:
        try:
            with request_errors():
                if request.method == "POST":
                    _refuse_cross_site(site, request)
                response = await handle(site, request)
        except RequestError as error:
            response = (
                _to_sign_in(request)
                if error.status == 401
                else site.page("error.html", error.status, error=error)
            )
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    return Route(path, endpoint, methods=methods, max_body_size=_MAX_FORM_BYTES)


def page_route(site: Site, path: str, show: Handler, actions: Mapping[str, Handler] | None = None) -> Route:
    """A page's forms post to the page itself and name one of its actions."""

    async def handle(site: Site, request: Request) -> Response:
        visit = await visit_of(site, request)
        if actions and request.method == "POST":
            visit.form = await form_of(request)
            try:
                return await actions.get(visit.form.get("action", ""), _unknown_action)(visit)
            except RequestError as error:
                visit.refusal = error
        try:
            # Before the page's data, so that its cursor misses no change.
            visit.counts = await visit.run_if_allowed("status_counts")
            return await show(visit)
        except RequestError as error:
            visit.refusal = error
            return await visit.page("refused.html")

    return open_route(site, path, handle, "GET", *(["POST"] if actions else []))


def plain_route(site: Site, path: str, handler: Handler, method: str = "GET") -> Route:
    """For a signed-in browser, and without the frame of a page."""

    async def handle(site: Site, request: Request) -> Response:
        return await handler(await visit_of(site, request))

    return open_route(site, path, handle, method)


async def visit_of(site: Site, request: Request) -> Visit:
    # With no base, signed links stay on the host that the browser is using.
    return Visit(site, request, Call(site.services, await site.sessions.caller(request), base_url=""))


async def form_of(request: Request) -> QueryParams:
    try:
        return QueryParams(await request.body())
    except ClientDisconnect:
        raise invalid("The form was cut short. Send it again.") from None


async def _unknown_action(_: Visit) -> Response:
    raise invalid("This page has no such action.")


def _refuse_cross_site(site: Site, request: Request) -> None:
    """SameSite is not enough: another port or subdomain counts as the same site.

    Browsers send Sec-Fetch-Site only over HTTPS and to loopback, and Origin with every POST.
    """
    if relation := request.headers.get("sec-fetch-site"):
        is_ours = relation == "same-origin"
    else:
        origin = request.headers.get("origin", "").partition("://")[2]
        is_ours = origin in (request.url.netloc, urlsplit(base_url(site.services, request)).netloc)
    if not is_ours:
        raise RequestError(
            403, "cross_site", "This form did not come from Postbay's own pages. Nothing was changed."
        )


def _to_sign_in(request: Request) -> Response:
    wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
    return RedirectResponse("/sign-in" + ("" if wanted == "/" else f"?{urlencode({'next': wanted})}"), 303)
