"""The cookie that stands for a key."""

import hmac
import secrets

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from postbay import clock
from postbay.api.access import Caller, key_hash
from postbay.api.operations.sign_in import identity
from postbay.api.rest import base_url
from postbay.api.services import Services
from postbay.errors import RequestError
from postbay.storage import browser_sessions
from postbay.storage.browser_sessions import Identity

_SECONDS = 14 * 24 * 3600


class Sessions:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._db = services.store.db
        # Cookies are not kept apart by port, so each store on a host needs a name of its own.
        self._cookie = "postbay_" + hmac.digest(services.store.secret, b"cookie", "sha256")[:4].hex()

    async def caller(self, request: Request) -> Caller:
        """The key is looked up each time, so a session ends with it."""
        token = request.cookies.get(self._cookie)
        who = await self._db.read(browser_sessions.identity_of, key_hash(token)) if token else None
        if who is None:
            raise RequestError(401, "unauthorized", "Sign in first.")
        return await self._caller(who)

    async def begin(self, request: Request, who: Identity, destination: str = "/") -> Response:
        await self._caller(who)
        await self._forget(request)
        token = secrets.token_urlsafe(32)
        await self._db.write(browser_sessions.begin, key_hash(token), who, clock.after(_SECONDS))
        response = RedirectResponse(destination, 303)
        secure = request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:")
        secure = secure or base_url(self._services, request) == f"https://{request.url.netloc}"
        response.set_cookie(self._cookie, token, _SECONDS, secure=secure, httponly=True, samesite="lax")
        return response

    async def end(self, request: Request) -> Response:
        await self._forget(request)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(self._cookie, httponly=True)
        return response

    async def _forget(self, request: Request) -> None:
        if token := request.cookies.get(self._cookie):
            await self._db.write(browser_sessions.end, key_hash(token))

    async def _caller(self, who: Identity) -> Caller:
        if who != identity(self._services, who.key_id, who.workspace_id):
            raise RequestError(401, "unauthorized", "The operator's key has been replaced.")
        try:
            return await self._services.gatekeeper.caller_by_id(who.key_id, who.workspace_id)
        except RequestError as error:
            if error.status == 404:
                raise RequestError(401, "unauthorized", "That workspace has been deleted.") from None
            raise
