"""The [agents] section."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, SecretStr, model_validator

from postbay.config.values import Listed, Network, Seconds, Section, Size

AgentName = Annotated[str, Field(min_length=1, max_length=200)]
AgentTimeout = Annotated[float, Field(ge=0.1, le=86_400)]
Attempts = Annotated[int, Field(ge=1, le=1000)]
Concurrency = Annotated[int, Field(ge=1, le=500)]


class DeclaredAgent(Section):
    name: AgentName
    """What an inbox in this file calls it."""
    kind: Literal["webhook", "pull", "function"]
    """`webhook` needs `url` and `secret`; `function` needs `function`."""
    url: SecretStr | None = None
    """Where a webhook's jobs are posted."""
    secret: SecretStr | None = None
    """Signs a webhook's requests: `whsec_` and the output of `openssl rand -base64 32`."""
    function: Annotated[str, Field(pattern=r"^[\w.]+:[\w.]+$")] | None = None
    """The Python callable, as `module:callable`."""
    timeout: AgentTimeout | None = None
    """Seconds for one attempt. Unset: 30, or 300 for a pull agent."""
    max_attempts: Attempts | None = None
    """Unset: 30, which take about three days."""
    concurrency: Concurrency | None = None
    """Jobs in flight at once. Unset: 100 for a webhook, 8 for a function."""
    permissions: list[str] = []
    """For its replies, such as `send.any_recipient`."""
    workspace: str | None = None
    """The name or id of its workspace. Unset: the first."""

    @model_validator(mode="after")
    def _has_what_its_kind_needs(self) -> Self:
        for name, kind in ("url", "webhook"), ("secret", "webhook"), ("function", "function"):
            if self.kind == kind and getattr(self, name) is None:
                hint = ": whsec_ and the output of `openssl rand -base64 32`" if name == "secret" else ""
                raise ValueError(f"a {kind} agent needs `{name}`{hint}")
            if self.kind != kind and getattr(self, name) is not None:
                raise ValueError(f"only a {kind} agent takes `{name}`")
        return self


class AgentsSettings(Section):
    allow_networks: Listed[Network] = []
    """Private ranges that webhooks may reach, such as `127.0.0.0/8`."""
    first_retry: Seconds = 5
    """Seconds before the first retry. Each later pause is twice as long, up to four hours."""
    accepted_timeout: Seconds = 3600
    """Seconds that a webhook has to call `jobs_finish` after answering 202."""
    max_response_size: Size = ByteSize(25_000_000)
    """Of a webhook's JSON answer, with the attachments of its reply."""
    import_path: Path = Path()
    """Where functions' modules are looked for after the installed ones, relative to this file."""
    declared: list[DeclaredAgent] = []
    """Agents to make, or bring up to date, at start."""
