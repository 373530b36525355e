"""Whether a key can send, and what stands in its way."""

from collections.abc import Iterator

from postbay.accounts import readiness
from postbay.api.arguments import Arguments
from postbay.api.operation import Call, operation
from postbay.clock import DAY, HOUR
from postbay.storage import correspondence
from postbay.views.account import DomainReadiness, InboundAction
from postbay.views.sent import OutboundCounts, OutboundStatus

_MAX_ACTIONS = 20
_WAYS = {
    "relay": "Mail for other domains goes through the relay.",
    "direct": "Mail for other domains goes straight to their servers.",
    "capture": "All mail is captured here, and nothing leaves this machine.",
    "none": "Only managed domains can be reached.",
}


@operation("GET", "/status/outbound", "status.show", "read", everyday=True)
async def status_outbound(call: Call, arguments: Arguments) -> OutboundStatus:
    """Tell whether this key can send, from which domains and to whom, and what to do next if not."""
    services, scope = call.services, call.scope
    outbox, route = services.outbox, services.outbox.courier.route
    domains = (
        await readiness.inbound_status(services.settings, call.store, services.resolver, scope)
    ).domains
    sendable = [domain for domain in domains if domain.ownership_verified and domain.inboxes]
    hour, day = [
        await call.db.read(correspondence.use_within, scope.workspace_id, span) for span in (HOUR, DAY)
    ]
    counts = OutboundCounts(
        sent=await call.db.read(correspondence.sent_by_status, scope, DAY),
        recipients_last_hour=hour.recipients,
        recipients_last_day=day.recipients,
    )
    blockers = list(_blockers(call, sendable, counts))
    actions = [*blockers, *_advice(sendable if route in ("relay", "direct") else [], counts)][:_MAX_ACTIONS]
    return OutboundStatus(
        ready=not blockers,
        summary=" ".join([_WAYS[route], *(action.message for action in actions[:1])]),
        route=route,
        default_sender=await outbox.default_sender(scope),
        sendable_domains=[domain.name for domain in sendable],
        domains=domains,
        counts=counts,
        can_send_to=await outbox.can_send_to(scope, call.caller.permissions),
        next_actions=actions,
    )


def _blockers(call: Call, sendable: list[DomainReadiness], counts: OutboundCounts) -> Iterator[InboundAction]:
    caps = call.services.settings.outbound
    if not (call.caller.may("emails.send") or call.caller.may("emails.reply")):
        message = "This key has neither the permission emails.send nor emails.reply."
        yield InboundAction(kind="use_other_key", message=message, command=None)
    if not sendable:
        message = "There is no inbox on a verified domain to send from."
        yield InboundAction(kind="create_inbox", message=message, command="postbay inboxes create")
    if call.services.outbox.courier.route == "none":
        message = "To reach others, set outbound.relay, or outbound.direct = true, and restart."
        yield InboundAction(kind="configure_route", message=message, command=None)
    if counts.recipients_last_hour >= caps.max_per_hour or counts.recipients_last_day >= caps.max_per_day:
        message = "A cap is used up. Wait, or raise outbound.max_per_hour or outbound.max_per_day."
        yield InboundAction(kind="wait_for_cap", message=message, command=None)


def _advice(domains: list[DomainReadiness], counts: OutboundCounts) -> Iterator[InboundAction]:
    for domain in domains:
        if not domain.outbound_verified:
            message = f"Publish the SPF and DKIM records of {domain.name}, or its mail may be taken for spam."
            yield InboundAction(
                kind="publish_dkim", message=message, command=f"postbay domains verify {domain.id}"
            )
    if count := counts.sent.get("deferred"):
        message = f"Deferred emails, which will be tried again: {count}."
        yield InboundAction(
            kind="check_deferred", message=message, command="postbay sent list --status deferred"
        )
