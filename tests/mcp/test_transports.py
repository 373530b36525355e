import asyncio
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
from mcp.shared.exceptions import MCPError

from tests.accounts.support import listeners
from tests.support.server import eventually, mail

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}


def ping(server, **headers):
    return server.api.post(f"{server.url}/mcp", json=PING, headers=headers)


def test_no_key_is_401_and_says_where_one_is(shared_server):
    response = ping(shared_server, authorization="")
    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert "admin.key" in response.text


@pytest.mark.parametrize(
    "host", ["localhost:8025", "[::1]:8025", "192.0.2.7", "MX.postbay.test", "postbay:8025", "mail.internal"]
)
def test_the_servers_own_and_private_names_are_served(shared_server, host):
    assert ping(shared_server, host=host, origin=f"http://{host}").status_code == 200


@pytest.mark.parametrize("host", ["other.example", "localhost.other.example", "127.0.0.1.other.example", "["])
def test_another_host_name_is_refused_with_the_setting_to_change(shared_server, host):
    response = ping(shared_server, host=host)
    assert (response.status_code, "http.public_url" in response.text) == (421, True)


@pytest.mark.parametrize("origin", ["https://other.example", "http://192.0.2.7", "null"])
def test_a_page_of_another_site_is_refused(shared_server, origin):
    assert ping(shared_server, origin=origin).status_code == 403


def test_a_public_name_behind_a_proxy_is_served(start_server):
    server = start_server(http={"public_url": "https://mail.example.com"})
    assert ping(server, host="mail.example.com", origin="https://mail.example.com").status_code == 200
    assert ping(server, origin="https://mail.example.com").status_code == 200  # the proxy rewrote Host


def test_what_is_not_a_request_gets_a_client_error(shared_server):
    url = f"{shared_server.url}/mcp"
    assert shared_server.api.get(url).status_code == 405
    for body in (b"", b"{", b"[]", b'{"jsonrpc": "2.0"}'):
        response = shared_server.api.post(url, content=body, headers={"content-type": "application/json"})
        assert response.status_code == 400, body


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_claim_whose_caller_has_gone_takes_no_job(shared_server, over_http, mode):
    api = shared_server.api
    agent = api.post("/agents", json={"name": f"gone-{mode}", "kind": "pull"}).json()["id"]
    address = api.post("/inboxes", json={"agent_id": agent}).json()["address"]
    async with over_http(shared_server, mode=mode) as model:
        claiming = asyncio.create_task(model.call("jobs_claim", id=agent, timeout=120))
        await asyncio.to_thread(eventually, lambda: listeners(shared_server, f"jobs:{agent}"))
        claiming.cancel()
        await asyncio.wait([claiming])
    eventually(lambda: not listeners(shared_server, f"jobs:{agent}"))
    email_id = shared_server.send(mail(), to=address)
    async with over_http(shared_server, mode=mode) as model:
        job = (await model.call("jobs_claim", id=agent))["job"]
    assert (job["data"]["email"]["id"], job["attempt"]) == (email_id, 1)


def test_the_server_starts_without_the_sdk():
    program = "import sys, postbay.server; print([name for name in sys.modules if name.startswith('mcp')])"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


async def test_the_command_says_when_the_server_is_down(over_stdio):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        nowhere = SimpleNamespace(url=f"http://127.0.0.1:{unanswered.getsockname()[1]}", key="pb_any")
        async with over_stdio(nowhere, mode="legacy") as model:
            assert "postbay serve" in await model.failure("emails_list")


async def test_the_command_passes_on_why_a_key_was_refused(shared_server, over_stdio):
    async with over_stdio(shared_server, "pb_wrong", "--full") as model:
        with pytest.raises(MCPError, match="unknown, expired or revoked"):
            await model.tools()
