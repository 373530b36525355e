"""The permissions there are, the scopes that stand for sets of them, and who may hand them on."""

import difflib
from collections.abc import Collection, Iterable
from typing import Literal, get_args

from postbay.api.access import Caller
from postbay.api.operation import Level, Operation
from postbay.config.agents import DeclaredAgent
from postbay.errors import RequestError, StartupError, invalid
from postbay.outbound.gates import ANY_RECIPIENT

KeyScope = Literal["read", "write", "admin"]

_WORKSPACE_WIDE = ("agents.", "domains.", "inboxes.create")
_OF_INBOX_KEY = {
    *("emails.list", "emails.show", "emails.download", "emails.wait", "history.read"),
    *("emails.reply", "emails.send", "sent.list", "sent.show", "sent.cancel"),
    *("inboxes.list", "inboxes.show", "account.show", "status.show"),
}


def _operations() -> Iterable[Operation]:
    from postbay.api.table import OPERATIONS  # late, as rows of the table use this module

    return OPERATIONS.values()


def of_scope(scope: KeyScope) -> frozenset[str]:
    levels = get_args(Level)[: get_args(Level).index(scope) + 1]
    found = {one.permission for one in _operations() if one.level in levels}
    return frozenset(found | {ANY_RECIPIENT} if scope == "admin" else found)


def names() -> frozenset[str]:
    """All that a key can have."""
    return of_scope("admin")


def held_by(caller: Caller) -> frozenset[str]:
    if caller.permissions is None:
        return names() | {one.permission for one in _operations()}
    return caller.permissions


def for_inbox_key(maker: Caller) -> frozenset[str]:
    return held_by(maker) & _OF_INBOX_KEY


def confinable(permissions: Iterable[str]) -> frozenset[str]:
    """Without those that reach beyond any one inbox."""
    return frozenset(name for name in permissions if not name.startswith(_WORKSPACE_WIDE))


def check_grant(caller: Caller, permissions: Collection[str]) -> None:
    """Raises unless the caller can give these to a key or an agent."""
    known = names()
    for name in sorted(permissions):
        if name not in known:
            guesses = difflib.get_close_matches(name, known, n=1)
            advice = f"Did you mean {guesses[0]}?" if guesses else "account_get lists this key's own."
            raise invalid(f"{name[:100]!r} is not a permission that can be given. {advice}")
        if not caller.may(name):
            raise RequestError(
                403, "forbidden", f"This key lacks the permission {name}, so it cannot give it."
            )


def check_declared(agents: Iterable[DeclaredAgent]) -> None:
    for agent in agents:
        for name in sorted(set(agent.permissions) - names()):
            fix = f"The one that its replies can use is {ANY_RECIPIENT}."
            raise StartupError(f"The agent {agent.name} is given {name!r}, which is not a permission. {fix}")
