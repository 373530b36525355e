from starlette.routing import BaseRoute

from postbay.api.services import Services


def web_routes(services: Services) -> list[BaseRoute]:
    return []
