"""Which mail a caller may see."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Scope:
    workspace_id: str
    inbox_ids: tuple[str, ...] | None = None  # None: all of the workspace's

    def sees(self, workspace_id: str, inbox_id: str) -> bool:
        return workspace_id == self.workspace_id and (self.inbox_ids is None or inbox_id in self.inbox_ids)

    def within(self, inbox_ids: Collection[str]) -> Scope:
        kept = tuple(inbox_id for inbox_id in inbox_ids if self.sees(self.workspace_id, inbox_id))
        return Scope(self.workspace_id, kept)

    @property
    def topic(self) -> str:
        """Woken whenever mail in this scope arrives or changes."""
        return self.inbox_ids[0] if self.inbox_ids and len(self.inbox_ids) == 1 else self.workspace_id
