"""One request from a signed-in browser. All that it reads or changes goes through the operation table."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from postbay.api.operation import Call
from postbay.api.rest import dispatch_while_connected
from postbay.api.table import OPERATIONS
from postbay.errors import RequestError
from postbay.web.site import Site

_MAX_CHOICES = 100


@dataclass(slots=True)
class Visit:
    site: Site
    request: Request
    call: Call
    form: QueryParams = field(default_factory=QueryParams)
    refusal: RequestError | None = None  # of the form, which is then shown again as it was filled in
    counts: Any = None

    @property
    def id(self) -> str:
        return str(self.request.path_params["id"])

    @property
    def query(self) -> QueryParams:
        return self.request.query_params

    def may(self, operation: str) -> bool:
        """Only for leaving out what would be refused: the dispatcher decides."""
        return self.call.caller.may(OPERATIONS[operation].permission)

    def fields(self, *names: str) -> dict[str, str]:
        return {name: self.form.get(name, "").strip() for name in names}

    async def dispatch(self, operation: str, values: Mapping[str, object]) -> Any:
        return await dispatch_while_connected(OPERATIONS[operation], self.call, values, self.request)

    async def run(self, operation: str, /, **values: object) -> Any:
        """A blank field counts as not given."""
        given = {name: value for name, value in values.items() if value not in (None, "")}
        return await self.dispatch(operation, given)

    async def run_if_allowed(self, operation: str, /, **values: object) -> Any:
        return await self.run(operation, **values) if self.may(operation) else None

    async def names(self, operation: str, attribute: str) -> dict[str, str]:
        """By id, to choose from."""
        page = await self.run_if_allowed(operation, limit=_MAX_CHOICES)
        return {item.id: getattr(item, attribute) for item in page.items} if page else {}

    def here(self, **changes: str | None) -> str:
        """This page, with other values in its query."""
        query = {name: value for name, value in {**self.query, "done": None, **changes}.items() if value}
        return f"{self.request.url.path}?{urlencode(query)}".removesuffix("?")

    def done(self, what: str, destination: str | None = None) -> Response:
        return RedirectResponse(f"{destination}?done={what}" if destination else self.here(done=what), 303)

    async def page(self, template: str, /, **context: object) -> Response:
        workspaces = await self.names("workspaces_list", "name")
        status = self.refusal.status if self.refusal else 200
        return self.site.page(template, status, visit=self, workspaces=workspaces, **context)


Handler = Callable[[Visit], Awaitable[Response]]


def action(operation: str, done: str, *fields: str) -> Handler:
    """Runs an operation with these fields of the form, and goes back to the page."""

    async def act(visit: Visit) -> Response:
        await visit.run(operation, **visit.fields(*fields))
        return visit.done(done)

    return act
