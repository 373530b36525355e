"""What all pages share: templates, static files and sessions. Nothing is loaded until a page is asked for."""

import hashlib
from functools import cached_property
from importlib.resources import files
from typing import TYPE_CHECKING

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from postbay.api.services import Services
from postbay.web.frame import Framer
from postbay.web.sessions import Sessions

if TYPE_CHECKING:
    from jinja2 import Environment

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


class Site:
    def __init__(self, services: Services) -> None:
        self.services = services
        self.sessions = Sessions(services)
        self.framer = Framer()

    def page(self, template: str, status: int = 200, /, **context: object) -> Response:
        return HTMLResponse(self._templates.get_template(template).render(context), status)

    async def static(self, request: Request) -> Response:
        name = request.path_params["name"]
        if name not in self._files:
            raise HTTPException(404)
        headers = {"cache-control": "max-age=31536000, immutable", "x-content-type-options": "nosniff"}
        return Response(self._files[name], headers=headers, media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    @cached_property
    def _files(self) -> dict[str, bytes]:
        return {file.name: file.read_bytes() for file in (files(__package__) / "static").iterdir()}

    @cached_property
    def _templates(self) -> Environment:
        from postbay.web.templating import environment

        versions = {name: hashlib.sha256(content).hexdigest()[:8] for name, content in self._files.items()}
        return environment({name: f"/static/{name}?v={version}" for name, version in versions.items()})
