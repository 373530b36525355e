"""The shape of an agent."""

from postbay.storage.agents import Kind, State
from postbay.views.base import Time, View


class AgentView(View):
    id: str
    name: str
    kind: Kind
    url: str | None
    """It may hold a secret, so a key that cannot change the agent sees only its host."""
    function: str | None
    timeout: float
    max_attempts: int
    concurrency: int
    permissions: list[str]
    declared: bool
    """It is in the configuration, and is changed there."""
    state: State
    waiting: int
    processing: int
    last_error: str | None
    """Null when the latest attempt went well."""
    created_at: Time
    secret: str | None = None
    """Signs a webhook's requests. Shown only when it is made."""
