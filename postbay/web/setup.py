"""Domains, inboxes, agents and keys, and what has been arriving."""

from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from postbay.web.lists import PAGE_SIZE
from postbay.web.visit import Handler, Visit, action

_DOMAINS_A_PAGE = 10
_POLICY_LISTS = ("allow", "block", "trusted_arc_sealers")
_POLICY_SWITCHES = ("require_verified", "hold_for_review", "refuse_at_smtp")


async def activity(visit: Visit) -> Response:
    hours = (await visit.run("status_hourly")).hours
    refusals = await visit.run_if_allowed(
        "events_list", type="smtp.refused", order="newest", cursor=visit.query.get("cursor")
    )
    peak = max(sum(hour.counts.values()) for hour in hours)
    return await visit.page("activity.html", hours=hours, peak=peak, page=refusals)


async def domains(visit: Visit) -> Response:
    return await visit.page("domains.html", page=await _page(visit, "domains_list", _DOMAINS_A_PAGE))


async def inboxes(visit: Visit) -> Response:
    page = await _page(visit, "inboxes_list")
    return await visit.page("inboxes.html", page=page, agents=await visit.names("agents_list", "name"))


async def inbox(visit: Visit) -> Response:
    found = await visit.run("inboxes_get", id=visit.id)
    shown: Mapping[str, object] = visit.form
    if visit.form.get("action") != "save":
        shown = {name: "\n".join(getattr(found.policy, name)) for name in _POLICY_LISTS}
        shown |= {name: getattr(found.policy, name) for name in _POLICY_SWITCHES}
        shown |= {"agent_id": found.agent_id or "", "retention_days": found.retention_days or ""}
    agents = await visit.names("agents_list", "name")
    return await visit.page("inbox.html", inbox=found, shown=shown, agents=agents)


async def agents(visit: Visit, made: Any = None) -> Response:
    return await visit.page("agents.html", page=await _page(visit, "agents_list"), made=made)


async def keys(visit: Visit, made: Any = None) -> Response:
    page = await _page(visit, "keys_list")
    return await visit.page(
        "keys.html", page=page, inboxes=await visit.names("inboxes_list", "address"), made=made
    )


async def _page(visit: Visit, operation: str, limit: int = PAGE_SIZE) -> Any:
    return await visit.run(operation, limit=limit, cursor=visit.query.get("cursor"))


async def _create_inbox(visit: Visit) -> Response:
    made = await visit.run("inboxes_create", **visit.fields("address", "agent_id"))
    return visit.done("existing" if made.existing else "created", f"/inboxes/{made.id}")


async def _save_inbox(visit: Visit) -> Response:
    form = visit.form
    policy: dict[str, object] = {name: form.get(name, "").replace(",", " ").split() for name in _POLICY_LISTS}
    policy |= {name: name in form for name in _POLICY_SWITCHES}
    cleared_if_blank = {name: form[name] or None for name in ("agent_id", "retention_days") if name in form}
    await visit.dispatch("inboxes_update", {"id": visit.id, "policy": policy, **cleared_if_blank})
    return visit.done("saved")


async def _delete_inbox(visit: Visit) -> Response:
    await visit.run("inboxes_delete", id=visit.id)
    return visit.done("deleted", "/inboxes")


# A secret is shown in the answer to the form itself, so that it is never in an address or kept.
async def _create_agent(visit: Visit) -> Response:
    kind = "webhook" if visit.form.get("url") else "pull"
    return await agents(
        visit, await visit.run("agents_create", kind=kind, **visit.fields("name", "url", "idempotency_key"))
    )


async def _create_key(visit: Visit) -> Response:
    inbox_ids = [one for one in visit.form.getlist("inbox_id") if one] or None
    values = visit.fields("name", "scope", "idempotency_key")
    return await keys(visit, await visit.run("keys_create", inbox_ids=inbox_ids, **values))


DOMAIN_ACTIONS: dict[str, Handler] = {
    "create": action("domains_create", "created", "name", "catch_all"),
    "verify": action("domains_verify", "checked", "id"),
    "delete": action("domains_delete", "deleted", "id"),
}
INBOX_LIST_ACTIONS: dict[str, Handler] = {"create": _create_inbox}
INBOX_ACTIONS: dict[str, Handler] = {"save": _save_inbox, "delete": _delete_inbox}
AGENT_ACTIONS: dict[str, Handler] = {
    "create": _create_agent,
    "delete": action("agents_delete", "deleted", "id"),
}
KEY_ACTIONS: dict[str, Handler] = {"create": _create_key, "delete": action("keys_delete", "revoked", "id")}
