"""How fast a full store answers, and how well it still takes mail."""

import random
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AsyncExitStack
from itertools import cycle, islice, product
from statistics import median
from time import perf_counter
from typing import Any
from urllib.parse import quote

import httpx

from bench.http_client import HttpClient
from bench.lab import Lab, disk_use
from bench.messages import RECIPIENT, SMALL_INBOX, common_word, rare_word
from bench.report import figure, latency, megabytes, progress, table
from bench.servers import ApiServer, Postbay
from bench.smtp_load import Load

_REQUESTS_A_ROUND = 200


async def run(lab: Lab) -> None:
    stores = await lab.filled_stores()
    async with AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(lab.running(kind, stores[kind])) for kind in lab.api_kinds]
        await _compare(lab, servers, [disk_use(stores[kind]) for kind in lab.api_kinds])
        for server in servers:
            if isinstance(server, Postbay):
                await _every_query(lab, server)
                await _web_pages(lab, server)
    if Postbay in stores:
        await _intake_when_full(lab)


async def time_alone(lab: Lab, server: Postbay) -> None:
    """The same requests, for a filled server that has no peer."""
    requests = (await _everyday_requests(lab, server)).items()
    rows = [[name, latency(await _sample(lab, server.client(), paths))] for name, paths in requests]
    table(f"{server.title}: reads with {lab.options.emails:,} emails", ["Request", "Median / p99, ms"], rows)
    await _every_query(lab, server)
    await _web_pages(lab, server)


async def _sample(lab: Lab, client: HttpClient, paths: Sequence[str]) -> list[float]:
    """Times requests one after another, for a tenth of a run at most."""
    deadline = perf_counter() + lab.options.seconds / 10
    seconds = []
    for path in islice(cycle(random.sample(paths, min(len(paths), _REQUESTS_A_ROUND))), _REQUESTS_A_ROUND):
        seconds.append(await client.time(path))
        if perf_counter() > deadline:
            break
    return seconds


async def _everyday_requests(lab: Lab, server: ApiServer) -> dict[str, list[str]]:
    ids = await server.email_ids(lab.stored)
    words = map(rare_word, lab.stored)
    requests = {
        "List 50": [server.list_path],
        "Get one": [server.get_path.format(email_id) for email_id in ids],
        "Search, a rare word": [server.search_path.format(word) for word in words],
        "Search, a common word": [server.search_path.format(common_word())],
    }
    if isinstance(server, Postbay):
        requests["Conversation"] = [f"/api/v1/conversations/{email_id}" for email_id in ids]
    return requests


async def _compare(lab: Lab, servers: list[ApiServer], disk: list[int]) -> None:
    requests = {server: await _everyday_requests(lab, server) for server in servers}
    times: dict[str, dict[ApiServer, list[float]]] = defaultdict(lambda: defaultdict(list))
    for server in lab.interleaved(servers):
        progress(f"reading from {server.title}")
        for name, paths in requests[server].items():
            times[name][server] += await _sample(lab, server.client(), paths)

    def advantage(costs: Sequence[float]) -> list[str]:
        return [figure(costs[1] / costs[0]) if len(costs) > 1 else "–"] if len(servers) > 1 else []

    rows = []
    for name, by_server in times.items():
        cells = [latency(by_server[server]) if server in by_server else "–" for server in servers]
        rows.append([name, *cells, *advantage([median(seconds) for seconds in by_server.values()])])
    rows.append(["Disk, MB", *map(megabytes, disk), *advantage(disk)])
    header = ["", *(server.title for server in servers), *(f"× {peer.title}" for peer in servers[1:])]
    table(f"Reads with {lab.options.emails:,} emails, median / p99 in ms", header, rows)


async def _every_query(lab: Lab, server: Postbay) -> None:
    progress("timing every filter and sort")
    operator = server.client()
    inboxes = {inbox["address"]: inbox for inbox in (await operator.get("/api/v1/inboxes"))["items"]}
    small = inboxes[SMALL_INBOX]
    queries = await _queries(lab, server, small)
    clients = {"Operator's key": operator}
    for title, own in ("Key to the small inbox", [small]), ("Key to every inbox", [*inboxes.values()]):
        key = await operator.post(
            "/api/v1/keys",
            name=title,
            permissions=["emails.list", "history.read"],
            inbox_ids=[inbox["id"] for inbox in own],
        )
        clients[title] = server.client(key["api_key"])
    await _time_each(lab, clients, "Filters and sorts", queries)


async def _queries(lab: Lab, server: Postbay, small_inbox: dict[str, str]) -> dict[str, str]:
    client = server.client()

    async def email_at(share: float) -> Any:
        return await client.get(
            server.get_path.format(await server.find(lab.stored[int(share * len(lab.stored))]))
        )

    email, early = await email_at(0.5), await email_at(0.1)
    filters = {
        "status=approved": "approved",
        "status=failed": "failed",
        "inbox_id": small_inbox["id"],
        "agent_id": small_inbox["agent_id"],
        "domain_id": small_inbox["domain_id"],
        "message_id": email["message_id"],
        "from": email["from"]["address"],
        "to": RECIPIENT,
    }
    for time in ("created_at", "received_at", "processed_at"):
        filters |= {f"sort={order}{time}": order + time for order in ("", "-")}
        filters |= {time + bound: email["received_at"] for bound in ("_gte", "_lte")}
    queries = {
        f"List, `{name}`": f"{server.list_path}&{name.partition('=')[0]}={quote(value)}"
        for name, value in filters.items()
    }
    for sort in "-received_at", "-processed_at":
        sorted_path = f"{server.list_path}&sort={sort}"
        if cursor := (await client.get(f"{sorted_path}&received_at_lte={early['received_at']}"))["cursor"]:
            queries[f"List, `sort={sort}`, a page 90% down"] = f"{sorted_path}&cursor={cursor}"
    queries["List, `since=start`"] = f"{server.list_path}&since=start"
    queries["Conversations"] = "/api/v1/conversations?limit=50"
    for extra in ("sort=relevance", "include_facets=true", "has_attachment=true", "sender_verified=true"):
        queries[f"Search, a common word, `{extra}`"] = f"{server.search_path.format(common_word())}&{extra}"
    return queries


async def _web_pages(lab: Lab, server: Postbay) -> None:
    progress("timing the web inbox")
    client, middle = server.client(), lab.stored[len(lab.stored) // 2]
    link = (await client.post("/api/v1/account/sign-in-link"))["url"]
    async with httpx.AsyncClient(trust_env=False) as browser:
        client.send_cookie((await browser.get(link)).headers["set-cookie"].partition(";")[0])
    email = await client.get(server.get_path.format(await server.find(middle)))
    threads = (await client.get("/api/v1/conversations?limit=100"))["items"]
    longest = max(threads, key=lambda thread: thread["message_count"])
    pages = {
        "Conversations": "/",
        "Conversations, one inbox": f"/?inbox_id={email['inbox_id']}",
        "Conversations, a status that none has": "/?status=failed",
        "Conversations, a rare word": f"/?q={rare_word(middle)}",
        "Conversations, a common word": f"/?q={common_word()}",
        "All mail": "/emails",
        "All mail, a common word": f"/emails?q={common_word()}",
        "One conversation": f"/conversations/{longest['thread_id']}",
        "One email": f"/emails/{email['id']}",
        "One email, details": f"/emails/{email['id']}?tab=details",
    }
    pages |= {name.title(): f"/{name}" for name in ("sent", "held", "activity", "domains", "inboxes")}
    await _time_each(lab, {"Operator": client}, "Web pages", pages)


async def _time_each(lab: Lab, clients: dict[str, HttpClient], title: str, paths: dict[str, str]) -> None:
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    for name, caller in lab.interleaved(list(product(paths, clients))):
        times[name, caller] += await _sample(lab, clients[caller], [paths[name]])
    rows = ([name, *(latency(times[name, caller]) for caller in clients)] for name in paths)
    table(f"{title} with {lab.options.emails:,} emails, median / p99 in ms", ["Request", *clients], rows)


async def _intake_when_full(lab: Lab) -> None:
    stores = [None, (await lab.filled_stores())[Postbay]]
    rates = defaultdict(list)
    for store in lab.interleaved(stores):
        lab.messages(Load())
        async with lab.running(Postbay, store) as server:
            rates[store].append((await lab.intake(server, Load())).rate)
    empty, full = (median(rates[store]) for store in stores)
    header = ["Server", "Empty store", f"{lab.options.emails:,} emails", "Kept"]
    row = [Postbay.title, figure(empty), figure(full), f"{full / empty:.0%}"]
    table("Intake into a full store, messages a second", header, [row])
