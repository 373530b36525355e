"""Who is calling, and what they may see and do."""

import hashlib
import hmac
import os
import secrets
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path

from postbay import clock
from postbay.api.interruption import unless
from postbay.api.rate_limit import RateLimit
from postbay.config.settings import Settings
from postbay.errors import RequestError, not_found
from postbay.storage import directory, keys
from postbay.storage.database import Database
from postbay.storage.directory import Workspace
from postbay.storage.keys import Key
from postbay.storage.scope import Scope
from postbay.storage.wakeups import TopicCache, wait_for_event

OPERATOR = "operator"


@dataclass(frozen=True, slots=True)
class Caller:
    key_id: str
    scope: Scope
    permissions: frozenset[str] | None  # None: all of them
    expires_at: int | None = None

    @property
    def is_operator(self) -> bool:
        return self.key_id == OPERATOR

    @property
    def is_confined(self) -> bool:
        return self.scope.inbox_ids is not None

    def may(self, permission: str) -> bool:
        return self.permissions is None or permission in self.permissions


def new_key() -> str:
    return f"pb_{secrets.token_urlsafe(32)}"


def key_hash(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def operator_key(file: Path) -> str:
    """Made when the file is missing, so deleting the file and restarting replaces the key."""
    if not file.exists() or not file.stat().st_size:
        file.touch(0o600)
        with file.open("w") as out:
            print(new_key(), file=out, flush=True)
            os.fsync(out.fileno())
    return file.read_text(encoding="utf-8-sig").strip()


def _unauthorized(problem: str = "This key is unknown, expired or revoked") -> RequestError:
    fix = "Send `Authorization: Bearer KEY`. The operator's key is in admin.key, in the data directory"
    return RequestError(401, "unauthorized", f"{problem}. {fix} (data/admin.key by default).")


class Gatekeeper:
    def __init__(self, settings: Settings, db: Database, operator_key: str) -> None:
        self._db = db
        self.operator_hash = key_hash(operator_key)
        self._rate_limit = RateLimit(settings.api.rate_limit)
        self._workspaces: TopicCache[Workspace | None] = TopicCache(db.wakeups, directory.TOPIC)
        self._keys: TopicCache[Key | None] = TopicCache(db.wakeups, keys.TOPIC)

    async def caller(self, key: str | None, workspace: str | None = None) -> Caller:
        if not key:
            raise _unauthorized("No key was sent")
        digest = key_hash(key)
        if hmac.compare_digest(digest, self.operator_hash):
            return await self.caller_by_id(OPERATOR, workspace)
        return await self._holder_of(await self._live_key(digest), workspace)

    async def caller_by_id(self, key_id: str, workspace: str | None = None) -> Caller:
        """For one who has shown the key before."""
        if key_id == OPERATOR:
            return Caller(OPERATOR, Scope((await self._workspace(workspace)).id), None)
        return await self._holder_of(await self._live_key(key_id), workspace)

    async def is_live(self, key_id: str) -> bool:
        return key_id == OPERATOR or await self._live_key(key_id) is not None

    async def admit(self, caller: Caller, permission: str) -> None:
        if not await self.is_live(caller.key_id):  # a request's body may come long after its key was checked
            raise _unauthorized()
        self._rate_limit.count(caller.key_id)
        if not caller.may(permission):
            raise RequestError(403, "forbidden", f"This key lacks the permission {permission}.")

    async def while_valid[T](self, caller: Caller, work: Awaitable[T]) -> T:
        """Ends the work with a 401 as soon as the caller's key is revoked or expires."""
        if caller.is_operator:
            return await work
        result = await unless(self._end_of(caller), work)
        if not await self.is_live(caller.key_id):
            raise _unauthorized()
        return result

    async def _end_of(self, caller: Caller) -> RequestError:
        with self._db.wakeups.watch(keys.topic(caller.key_id)) as woken:
            while await self.is_live(caller.key_id):
                await wait_for_event(
                    woken, caller.expires_at and (caller.expires_at - clock.now()) / clock.SECOND
                )
        return _unauthorized()

    async def _live_key(self, id_or_hash: str) -> Key | None:
        key = await self._keys.get(id_or_hash, lambda: self._db.read(keys.find, id_or_hash))
        return key if key and (key.expires_at is None or key.expires_at > clock.now()) else None

    async def _holder_of(self, key: Key | None, workspace: str | None) -> Caller:
        if key is None:
            raise _unauthorized()
        if workspace and (await self._workspace(workspace)).id != key.workspace_id:
            raise not_found("workspace")
        return Caller(key.id, Scope(key.workspace_id, key.inbox_ids), key.permissions, key.expires_at)

    async def _workspace(self, id_or_name: str | None) -> Workspace:
        found = await self._workspaces.get(
            id_or_name, lambda: self._db.read(directory.workspace, id_or_name or None)
        )
        if found is None:
            raise not_found("workspace")
        return found
