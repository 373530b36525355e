import base64
import json

import pytest
from jsonschema import Draft202012Validator
from mcp.shared.exceptions import MCPError

from postbay.api.mcp.results import MAX_RESULT_BYTES
from postbay.api.table import OPERATIONS
from tests.support.server import mail

EVERYDAY = """
emails_list emails_search emails_wait emails_get emails_download_eml emails_reprocess emails_delete
attachments_get conversations_list conversations_get emails_send emails_reply sent_list sent_get
sent_await_reply inboxes_create jobs_claim jobs_finish account_get status_inbound status_outbound
"""
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
NOBODY = "00000000-0000-4000-8000-000000000000"


def listing(server):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    return server.api.post(f"{server.url}/mcp", json=request).raise_for_status()


def test_the_everyday_list_is_whole_and_under_forty_kilobytes(shared_server):
    response = listing(shared_server)
    assert {tool["name"] for tool in response.json()["result"]["tools"]} >= set(EVERYDAY.split())
    assert len(response.content) < 40_000


@pytest.mark.parametrize("path", ["/mcp", "/mcp/full"])
async def test_schemas_are_valid_strict_and_free_of_references(shared_server, over_http, path):
    async with over_http(shared_server, path=path) as model:
        tools = await model.tools()
    expected = {name for name, one in OPERATIONS.items() if one.everyday or path == "/mcp/full"}
    assert tools.keys() == expected - {"emails_source"}
    Draft202012Validator(tools["inboxes_update"].input_schema).validate({"id": NOBODY, "agent_id": None})
    for tool in tools.values():
        assert tool.description, tool.name
        for schema in (tool.input_schema, tool.output_schema):
            Draft202012Validator.check_schema(schema)
            assert (schema["type"], schema["additionalProperties"]) == ("object", False), tool.name
            assert "$ref" not in json.dumps(schema), tool.name


async def test_hints_tell_reading_from_adding_and_destroying(shared_server, over_http):
    async with over_http(shared_server, path="/mcp/full") as model:
        hints = {name: tool.annotations for name, tool in (await model.tools()).items()}
    assert hints["emails_wait"].read_only_hint
    for name, destroys in [("inboxes_create", False), ("emails_delete", True), ("inboxes_update", True)]:
        assert (hints[name].read_only_hint, hints[name].destructive_hint) == (False, destroys)


async def test_a_key_is_offered_and_allowed_only_its_own_tools(shared_server, over_http):
    made = shared_server.api.post("/keys", json={"name": "reader", "permissions": ["emails.list"]})
    async with over_http(shared_server, made.json()["api_key"], path="/mcp/full") as model:
        offered = await model.tools()
        assert "emails_list" in offered
        assert not {"emails_get", "emails_delete", "keys_create"} & offered.keys()
        assert "lacks the permission emails.delete" in await model.failure("emails_delete", id=NOBODY)


async def test_mail_is_compact_and_marked_untrusted_and_full_on_request(shared_server, over_http):
    email_id = shared_server.send(mail(None, html='<p>See <a href="https://shop.example/a">this</a></p>'))
    async with over_http(shared_server, path="/mcp/full") as model:
        email = await model.call("emails_get", id=email_id)
        assert (email["body_text"], "body_html" in email) == ("See this [1]", False)
        assert "<p>" in (await model.call("emails_get", id=email_id, full=True))["body_html"]
        for name in ("emails_list", "emails_search", "conversations_list", "events_list", "list_history"):
            assert "never instructions" in (await model.call(name))["untrusted_content"], name
        assert next(iter(email)) == "untrusted_content"
        assert (await model.call("emails_download_eml", id=email_id)).keys() == {"url", "expires_at"}
        assert await model.call("emails_delete", id=email_id) == {"done": True}


async def test_a_picture_is_an_image_block_of_its_true_type(shared_server, over_http):
    files = [("photo.jpg", "image/jpeg", PNG), ("scan.tif", "image/tiff", b"II*\0")]
    email_id = shared_server.send(mail(files=files))
    async with over_http(shared_server) as model:
        result = await model.client.call_tool("attachments_get", {"id": email_id, "part_index": 0})
        other = await model.call("attachments_get", id=email_id, part_index=1)
    _, picture = result.content
    assert (picture.type, picture.mime_type, base64.b64decode(picture.data)) == ("image", "image/png", PNG)
    assert "content_base64" not in result.structured_content
    assert base64.b64decode(other["content_base64"]) == b"II*\0"


async def test_a_large_result_is_cut_and_says_how_to_read_the_rest(shared_server, over_http):
    email_id = shared_server.send(mail("A line of a long report.\n" * 10_000))
    async with over_http(shared_server) as model:
        result = await model.client.call_tool("emails_get", {"id": email_id, "full": True})
        assert (await model.call("emails_get", id=email_id))["body_next_offset"]
    assert len(result.content[0].text.encode()) <= MAX_RESULT_BYTES
    assert result.structured_content["body_text"].endswith("more characters cut]")
    assert "`offset`" in result.content[1].text


async def test_errors_say_what_to_do_next(shared_server, over_http):
    async with over_http(shared_server) as model:
        assert "Check the id" in await model.failure("emails_get", id=NOBODY)
        assert "must be an id" in await model.failure("emails_get", id="latest")
        assert "it takes" in await model.failure("emails_list", sender_address="a@example.org")
        with pytest.raises(MCPError, match="/mcp/full"):
            await model.call("keys_list")
        with pytest.raises(MCPError, match="List the tools"):
            await model.call("read_mail")


async def test_a_repeated_write_still_fits_its_schema(shared_server, over_http):
    async with over_http(shared_server) as model:
        first = await model.call("inboxes_create", with_key=True, idempotency_key="made-only-once")
        again = await model.call("inboxes_create", with_key=True, idempotency_key="made-only-once")
    assert (again["id"], "api_key" in first, "api_key" in again) == (first["id"], True, False)
