import httpx
from selectolax.lexbor import LexborHTMLParser


class Visitor(httpx.Client):
    def __init__(self, url):
        super().__init__(
            base_url=url,
            headers={"origin": url},
            follow_redirects=True,
            timeout=60,
            verify=False,
            trust_env=False,
        )

    @property
    def is_signed_in(self):
        return self.get("/emails").url.path == "/emails"

    def page(self, path, **params):
        return parsed(self.get(path, params=params or None))

    def act(self, path, action, **fields):
        return self.post(path, data={"action": action, **fields})


def parsed(response, status=200):
    assert response.status_code == status, response.text
    return LexborHTMLParser(response.text)


def texts(page, selector):
    return [" ".join(node.text().split()) for node in page.css(selector)]


def make(server, path, **values):
    return server.api.post(path, json=values).raise_for_status().json()
