"""API keys. None can make a key that may do more, see more or live longer than itself."""

from dataclasses import asdict
from typing import Annotated, Self

from pydantic import Field, model_validator

from postbay import clock
from postbay.api import permissions
from postbay.api.access import Caller, key_hash, new_key
from postbay.api.arguments import Arguments, ById, Id, Line, Moment, Paged
from postbay.api.operation import Call, operation
from postbay.api.operations.directory_pages import oldest_first
from postbay.api.permissions import KeyScope
from postbay.errors import RequestError, invalid, not_found
from postbay.storage import directory, events, keys
from postbay.storage.transaction import Transaction
from postbay.views.base import Page, Time, View

_LAST_YEAR = 9000


class CreateKey(Arguments):
    name: Annotated[str, Field(min_length=1, max_length=400)] = "key"
    scope: KeyScope | None = None
    """Stands for a set of permissions."""
    permissions: Annotated[list[Line], Field(max_length=200)] | None = None
    """Such as `emails.list`, instead of `scope` or on top of it."""
    inbox_ids: Annotated[list[Id], Field(min_length=1, max_length=1000)] | None = None
    """Confine the key to these inboxes. Left out: the calling key's."""
    expires_at: Moment | None = None
    """Left out: when the calling key expires."""

    @model_validator(mode="after")
    def _says_what_it_may_do(self) -> Self:
        if self.scope is None and self.permissions is None:
            raise ValueError("give `scope` (read, write or admin), or a list of `permissions`")
        return self


class Key(View):
    id: str
    name: str
    permissions: list[str]
    inbox_ids: list[str] | None
    """Null: the whole workspace."""
    created_by: str
    """The id of the key that made it, or `operator`."""
    created_at: Time
    expires_at: Time | None
    api_key: str | None = None
    """Shown only once, on creation."""


class KeyPage(Page):
    items: list[Key]


def _view(key: keys.Key, **more: str) -> Key:
    return Key.model_validate(asdict(key) | {"permissions": sorted(key.permissions)} | more)


def issue_key(
    tx: Transaction,
    maker: Caller,
    name: str,
    granted: frozenset[str],
    inbox_ids: tuple[str, ...] | None,
    expires_at: int | None,
) -> tuple[keys.Key, str]:
    """The record and its secret."""
    secret, workspace_id = new_key(), maker.scope.workspace_id
    key = keys.Key(
        clock.new_id(),
        workspace_id,
        name,
        key_hash(secret),
        granted,
        inbox_ids,
        maker.key_id,
        clock.now(),
        expires_at,
    )
    keys.add(tx, key)
    events.record(tx, "key.created", {"id": key.id, "name": name}, workspace_id=workspace_id)
    return key, secret


def _granted(caller: Caller, arguments: CreateKey) -> frozenset[str]:
    listed = frozenset(arguments.permissions or ())
    scoped = permissions.of_scope(arguments.scope) if arguments.scope else frozenset()
    is_confined = arguments.inbox_ids or caller.is_confined
    granted = listed | (permissions.confinable(scoped) if is_confined else scoped)
    permissions.check_grant(caller, granted)
    if is_confined and (wider := listed - permissions.confinable(listed)):
        raise invalid(
            f"A key confined to inboxes cannot have {min(wider)}, which reaches the whole workspace."
        )
    return granted


def _expiry(caller: Caller, arguments: CreateKey) -> int | None:
    if arguments.expires_at is None:
        return caller.expires_at
    moment = clock.from_datetime(arguments.expires_at)
    if moment <= clock.now() or arguments.expires_at.year > _LAST_YEAR:
        raise invalid(f"expires_at must lie between now and the year {_LAST_YEAR}.")
    if caller.expires_at is not None and moment > caller.expires_at:
        raise RequestError(403, "forbidden", "A key cannot make one that outlives it. Leave out expires_at.")
    return moment


def _family(caller: Caller) -> str | None:
    """A confined key sees only itself and the keys that it made."""
    return caller.key_id if caller.is_confined else None


async def _visible_key(tx: Transaction, caller: Caller, key_id: str) -> keys.Key:
    key = await keys.find(tx, key_id)
    if (
        key
        and key.workspace_id == caller.scope.workspace_id
        and _family(caller) in (None, key.id, key.created_by)
    ):
        return key
    raise not_found("key")


@operation("POST", "/keys", "keys.create", "admin", status=201)
async def keys_create(call: Call, arguments: CreateKey) -> Key:
    """Make an API key with a `scope` or `permissions`, no stronger than this one. `api_key` is shown once."""
    granted, expires_at = _granted(call.caller, arguments), _expiry(call.caller, arguments)
    inbox_ids = tuple(dict.fromkeys(arguments.inbox_ids)) if arguments.inbox_ids else call.scope.inbox_ids

    async def create(tx: Transaction) -> tuple[keys.Key, str]:
        if inbox_ids and arguments.inbox_ids:
            scope = call.scope.within(inbox_ids)
            if len(await directory.inboxes(tx, scope, limit=len(inbox_ids), include_expired=True)) < len(
                inbox_ids
            ):
                raise not_found("inbox")
        return issue_key(tx, call.caller, arguments.name, granted, inbox_ids, expires_at)

    key, secret = await call.db.write(create)
    return _view(key, api_key=secret)


@operation("GET", "/keys", "keys.list", "admin")
async def keys_list(call: Call, arguments: Paged) -> KeyPage:
    """List the workspace's API keys, oldest first, without their secrets."""
    workspace_id, family = call.scope.workspace_id, _family(call.caller)
    found, cursor = await oldest_first(
        call, "keys", arguments, lambda tx, after, limit: keys.page(tx, workspace_id, family, after, limit)
    )
    return KeyPage(items=[_view(key) for key in found], cursor=cursor)


@operation("GET", "/keys/{id}", "keys.show", "admin")
async def keys_get(call: Call, arguments: ById) -> Key:
    """Read one API key's permissions, inboxes and expiry."""
    return _view(await call.db.read(_visible_key, call.caller, arguments.id))


@operation("DELETE", "/keys/{id}", "keys.delete", "admin", status=204)
async def keys_delete(call: Call, arguments: ById) -> None:
    """Revoke an API key. Its waits, streams and links end at once."""

    async def revoke(tx: Transaction) -> None:
        key = await _visible_key(tx, call.caller, arguments.id)
        await keys.revoke(tx, key.id)
        events.record(tx, "key.revoked", {"id": key.id, "name": key.name}, workspace_id=key.workspace_id)

    await call.db.write(revoke)
