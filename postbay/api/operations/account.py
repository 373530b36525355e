"""What a key is, and whether its workspace is ready for mail."""

from dataclasses import asdict

from postbay.accounts import readiness
from postbay.api import permissions
from postbay.api.arguments import MAX_TIMEOUT, Arguments
from postbay.api.operation import Call, operation
from postbay.api.operations.workspaces import existing_workspace
from postbay.storage import directory, keys
from postbay.views.account import Account, InboundStatus


@operation("GET", "/account", "account.show", "read", everyday=True)
async def account_get(call: Call, arguments: Arguments) -> Account:
    """Show this key's workspace, permissions, inboxes, limits, storage use and default sender."""
    caller, settings = call.caller, call.services.settings
    workspace = await call.db.read(existing_workspace, call.scope.workspace_id)
    key = await call.db.read(keys.find, caller.key_id)
    counts = await call.db.read(directory.inbox_counts, call.scope)
    return Account.model_validate(
        {
            "workspace": asdict(workspace),
            "key": {
                "id": caller.key_id,
                "name": key.name if key else "operator",
                "expires_at": caller.expires_at,
            },
            "operator": caller.is_operator,
            "permissions": sorted(permissions.held_by(caller)),
            "inbox_ids": call.scope.inbox_ids,
            "default_sender": await call.services.outbox.default_sender(call.scope),
            "limits": {
                "requests_per_second": settings.api.rate_limit,
                "max_message_bytes": settings.smtp.max_message_size,
                "max_timeout": MAX_TIMEOUT,
                "quota_bytes": workspace.quota_bytes,
                "recipients_per_hour": settings.outbound.max_per_hour,
                "recipients_per_day": settings.outbound.max_per_day,
            },
            "usage": {
                "inboxes": sum(inboxes for inboxes, _ in counts.values()),
                "used_bytes": None if caller.is_confined else workspace.used_bytes,
            },
        }
    )


@operation("GET", "/status/inbound", "status.show", "read", everyday=True)
async def status_inbound(call: Call, arguments: Arguments) -> InboundStatus:
    """Tell whether mail can arrive and be processed, domain by domain, and what to do next if not."""
    services = call.services
    return await readiness.inbound_status(services.settings, call.store, services.resolver, call.scope)
