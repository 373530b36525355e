"""Who is calling, and what they may see and do."""

import hashlib
import hmac
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from postbay.config.settings import Settings
from postbay.errors import RequestError, not_found
from postbay.storage import directory
from postbay.storage.database import Database
from postbay.storage.directory import Workspace
from postbay.storage.scope import Scope
from postbay.storage.wakeups import TopicCache

OPERATOR = "operator"


@dataclass(frozen=True, slots=True)
class Caller:
    key_id: str
    scope: Scope
    permissions: frozenset[str] | None  # None: all of them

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


class Gatekeeper:
    def __init__(self, settings: Settings, db: Database, operator_key: str) -> None:
        self._db = db
        self._operator_hash = key_hash(operator_key)
        self._workspaces: TopicCache[Workspace | None] = TopicCache(db.wakeups, directory.TOPIC)

    async def caller(self, key: str | None, workspace: str | None = None) -> Caller:
        if not key or not hmac.compare_digest(key_hash(key), self._operator_hash):
            problem = "This key is unknown, expired or revoked" if key else "No key was sent"
            fix = (
                "Send `Authorization: Bearer KEY`. The operator's key is in admin.key, in the data directory"
            )
            raise RequestError(401, "unauthorized", f"{problem}. {fix} (data/admin.key by default).")
        chosen = await self._workspaces.get(workspace, lambda: self._db.read(directory.workspace, workspace))
        if chosen is None:
            raise not_found("workspace")
        return Caller(OPERATOR, Scope(chosen.id), None)

    async def is_live(self, key_id: str) -> bool:
        return key_id == OPERATOR
