"""Workspaces, which only the operator manages."""

from dataclasses import asdict
from typing import Annotated

from pydantic import ByteSize, Field

from postbay.accounts import removal
from postbay.api.arguments import MAX_INTEGER, Arguments, ById, Paged
from postbay.api.operation import Call, operation
from postbay.api.operations.directory_pages import oldest_first
from postbay.config.values import WHOLE_SIZE
from postbay.errors import invalid, not_found
from postbay.storage import directory, holdings
from postbay.storage.transaction import Transaction
from postbay.views.base import Page, Time, View

# It travels in the Postbay-Workspace header.
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9 ._-]{0,61}[A-Za-z0-9])?$")]
Quota = Annotated[ByteSize, Field(ge=0, le=MAX_INTEGER), WHOLE_SIZE]


class CreateWorkspace(Arguments):
    name: Name
    quota_bytes: Quota | None = None
    """Bytes, or a size such as `5GB`. Once its mail takes this much, SMTP answers 452."""


class UpdateWorkspace(ById):
    name: Name | None = None
    quota_bytes: Quota | None = None
    """Bytes, or a size such as `5GB`. Null lifts the quota."""


class DeleteWorkspace(ById):
    delete_mail: bool = False
    """Must be true when the workspace still holds mail."""


class Workspace(View):
    id: str
    name: str
    quota_bytes: int | None
    used_bytes: int
    created_at: Time


class WorkspacePage(Page):
    items: list[Workspace]


async def existing_workspace(tx: Transaction, workspace_id: str) -> directory.Workspace:
    if workspace := await directory.workspace(tx, workspace_id):
        return workspace
    raise not_found("workspace")


async def _require_free(tx: Transaction, name: str) -> None:
    if await directory.workspace(tx, name):
        raise invalid(f"There is a workspace named {name} already. Choose another name.", "already_exists")


@operation("POST", "/workspaces", "workspaces.create", "operator", status=201)
async def workspaces_create(call: Call, arguments: CreateWorkspace) -> Workspace:
    """Make a workspace: domains, inboxes, agents and keys that see nothing of any other's."""

    async def create(tx: Transaction) -> directory.Workspace:
        await _require_free(tx, arguments.name)
        return directory.add_workspace(tx, arguments.name, arguments.quota_bytes)

    return Workspace(**asdict(await call.db.write(create)))


@operation("GET", "/workspaces", "workspaces.list", "operator")
async def workspaces_list(call: Call, arguments: Paged) -> WorkspacePage:
    """List the workspaces, oldest first."""
    found, cursor = await oldest_first(call, "workspaces", arguments, directory.workspaces)
    return WorkspacePage(items=[Workspace(**asdict(one)) for one in found], cursor=cursor)


@operation("GET", "/workspaces/{id}", "workspaces.show", "operator")
async def workspaces_get(call: Call, arguments: ById) -> Workspace:
    """Read one workspace, with its quota and the storage that it uses."""
    return Workspace(**asdict(await call.db.read(existing_workspace, arguments.id)))


@operation("PATCH", "/workspaces/{id}", "workspaces.update", "operator")
async def workspaces_update(call: Call, arguments: UpdateWorkspace) -> Workspace:
    """Rename a workspace, or set its storage quota."""

    async def update(tx: Transaction) -> directory.Workspace:
        workspace = await existing_workspace(tx, arguments.id)
        if arguments.name and arguments.name != workspace.name:
            await _require_free(tx, arguments.name)
            await directory.change(tx, workspace, name=arguments.name)
        if "quota_bytes" in arguments.model_fields_set:
            await directory.change(tx, workspace, quota_bytes=arguments.quota_bytes)
        return workspace

    return Workspace(**asdict(await call.db.write(update)))


@operation("DELETE", "/workspaces/{id}", "workspaces.delete", "operator", status=204)
async def workspaces_delete(call: Call, arguments: DeleteWorkspace) -> None:
    """Delete a workspace for good, with its domains, inboxes, agents, keys and mail."""

    async def close(tx: Transaction) -> None:
        if await existing_workspace(tx, arguments.id) == await directory.workspace(tx, None):
            raise invalid("The first workspace holds the configured domains, and stays.", "invalid_state")
        if not arguments.delete_mail and await holdings.has_mail(tx, arguments.id):
            raise invalid("This workspace holds mail. To delete that too, set delete_mail.", "invalid_state")
        await removal.close_workspace(tx, arguments.id)

    await call.db.write(close)
    await removal.delete_workspace(call.db, arguments.id)
