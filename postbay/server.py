"""Wires the parts into a running server."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_network

from postbay.accounts.declared import declare_domains, declare_inboxes
from postbay.accounts.upkeep import keep_accounts
from postbay.agents.runner import AgentRunner
from postbay.api import permissions
from postbay.api.access import Gatekeeper, operator_key
from postbay.api.app import build_app
from postbay.api.listener import serve_http
from postbay.api.mcp.http import mcp_routes
from postbay.api.services import Services
from postbay.auth.resolver import Resolver
from postbay.auth.verifier import Verifier
from postbay.care.housekeeping import keep_house
from postbay.config.files import ApiAddress, announcing
from postbay.config.settings import Settings
from postbay.config.values import HostPort
from postbay.errors import StartupError
from postbay.inbound.intake import Intake
from postbay.inbound.judge import Judge
from postbay.inbound.recheck import recheck_worker
from postbay.inbound.routing import Router
from postbay.metrics import Metrics
from postbay.outbound.outbox import Outbox
from postbay.ports import bind, explain_bind_failure
from postbay.smtpd.listener import SmtpListener
from postbay.storage.blobs import alone_in
from postbay.storage.store import Store, open_store
from postbay.tls import SELF_SIGNED_FILE
from postbay.views.attachments import AttachmentReader
from postbay.views.links import Links
from postbay.web.routes import web_routes

log = logging.getLogger(__name__)

_RESTART_SECONDS = 1
_EVERYWHERE = [ip_network("0.0.0.0/0"), ip_network("::/0")]


@dataclass(frozen=True, slots=True)
class RunningServer:
    smtp_addresses: list[HostPort]
    url: str
    operator_key: str
    services: Services
    smtp: SmtpListener


@asynccontextmanager
async def run_server(settings: Settings, *, capture: bool = False) -> AsyncIterator[RunningServer]:
    """Parts stop in the reverse of the order in which they start: SMTP first, the store last."""
    async with AsyncExitStack() as stack:
        with _naming_the_fix("http.listen"):
            http_socket = stack.enter_context(bind(settings.http.listen))
        url = f"{settings.http.scheme}://{HostPort(*http_socket.getsockname()[:2]).reachable()}"
        store = await stack.enter_async_context(open_store(settings.data_dir, settings.storage))
        stack.enter_context(_sole_server(store))
        key = operator_key(settings.admin_key_file)
        if store.join_other_nodes:
            await store.join_other_nodes(key)

        resolver = Resolver(settings.dns.nameservers or ([] if capture else None))
        stack.push_async_callback(resolver.close)
        judge = Judge(Verifier(resolver), _EVERYWHERE if capture else settings.smtp.trusted_networks)
        metrics, links = Metrics(), Links(store.secret)
        intake = Intake(store, Router(store.db, any_domain=capture), judge, metrics)
        outbox = Outbox(settings, store, intake, resolver, capture=capture)
        public_url = str(settings.http.public_url or url).rstrip("/")
        webhook_resolver = resolver if settings.dns.nameservers or capture else None
        agents = AgentRunner(settings, store, webhook_resolver, links, outbox, public_url)
        services = Services(
            settings=settings,
            store=store,
            resolver=resolver,
            gatekeeper=Gatekeeper(settings, store.db, key),
            links=links,
            attachments=AttachmentReader(store.reader),
            outbox=outbox,
            agents=agents,
            metrics=metrics,
        )
        await declare_domains(settings, store)
        permissions.check_declared(settings.agents.declared)
        await agents.declare()
        await declare_inboxes(settings, store)

        await stack.enter_async_context(_in_background(store.indexer.run))
        stack.push_async_callback(intake.close)
        for run in (
            store.files.watch,
            recheck_worker(store, judge).run,
            outbox.run,
            agents.run,
            partial(keep_accounts, settings, store, resolver),
            partial(keep_house, settings, store),
        ):
            await stack.enter_async_context(_in_background(run))

        routes = [*await stack.enter_async_context(mcp_routes(services)), *web_routes(services)]
        await stack.enter_async_context(serve_http(build_app(services, routes), http_socket, settings))
        certificate = str(settings.tls.cert or settings.data_dir / SELF_SIGNED_FILE)
        is_https = settings.http.scheme == "https"
        stack.enter_context(announcing(settings.data_dir, ApiAddress(url, certificate if is_https else None)))
        stack.callback(store.db.wakeups.close)
        smtp = SmtpListener(
            intake,
            hostname=settings.hostname,
            smtp=settings.smtp,
            tls=settings.tls,
            data_dir=settings.data_dir,
            capture=capture,
        )
        with _naming_the_fix("smtp.listen"):
            await smtp.start()
        stack.push_async_callback(smtp.stop)
        services.smtp_addresses = smtp.addresses
        yield RunningServer(smtp.addresses, url, key, services, smtp)


@contextmanager
def _naming_the_fix(setting: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StartupError(". ".join(explain_bind_failure(error, setting))) from None


@contextmanager
def _sole_server(store: Store) -> Iterator[None]:
    """A second server would neither wake this one's waiters nor see its changes to inboxes and keys."""
    with alone_in(store.spool_dir, f"Another Postbay is serving {store.spool_dir.parent}. Change data_dir."):
        for leftover in store.spool_dir.iterdir():  # never acknowledged, so its sender will try again
            leftover.unlink()
        yield


@asynccontextmanager
async def _in_background(run: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    async def keep_running() -> None:
        while True:
            try:
                await run()
            except Exception:
                log.exception("A background task failed and will start again")
            await asyncio.sleep(_RESTART_SECONDS)

    task = asyncio.create_task(keep_running())
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
