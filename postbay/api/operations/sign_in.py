"""One-time links that sign a browser in to the web inbox."""

import secrets
from dataclasses import astuple

from postbay import clock
from postbay.api.access import OPERATOR
from postbay.api.arguments import Arguments, IdempotencyKey
from postbay.api.operation import Call, operation
from postbay.api.services import Services
from postbay.errors import RequestError
from postbay.storage import spent_tokens
from postbay.storage.browser_sessions import Identity
from postbay.views.base import Time, View
from postbay.views.links import Signer

PATH = "/sign-in/"
_SECONDS = 600


class AskForLink(Arguments):
    idempotency_key: IdempotencyKey | None = None
    """Has no effect: a link is a secret, so each call makes a new one."""


class SignInLink(View):
    url: str
    expires_at: Time


def identity(services: Services, key_id: str, workspace_id: str | None) -> Identity:
    mark = services.gatekeeper.operator_hash[:16] if key_id == OPERATOR else ""
    return Identity(key_id, mark, workspace_id)


def _signer(services: Services) -> Signer:
    return Signer(services.store.secret, "sign-in")


def issue_link(services: Services, base_url: str, key_id: str, workspace_id: str | None) -> SignInLink:
    expires_at, who = clock.after(_SECONDS), identity(services, key_id, workspace_id)
    token = _signer(services).sign([expires_at, secrets.token_hex(8), *astuple(who)])
    return SignInLink.model_validate({"url": base_url.rstrip("/") + PATH + token, "expires_at": expires_at})


async def spend_link(services: Services, token: str) -> Identity:
    match _signer(services).read(token):
        case [int(expires_at), str(nonce), str(key_id), str(mark), str() | None as workspace_id]:
            if expires_at > clock.now() and await services.store.db.write(
                spent_tokens.spend, nonce, expires_at
            ):
                return Identity(key_id, mark, workspace_id)
            raise RequestError(410, "link_spent", "This sign-in link has been used or has expired.")
    raise RequestError(403, "invalid_link", "This sign-in link is incomplete, or is for another server.")


@operation("POST", "/account/sign-in-link", "account.show", "read", status=201)
async def account_sign_in_link(call: Call, arguments: AskForLink) -> SignInLink:
    """Get a link that signs a browser in to the web inbox as this key. It works once, for ten minutes."""
    return issue_link(call.services, call.base_url, call.caller.key_id, call.scope.workspace_id)
