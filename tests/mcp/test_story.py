"""With one key and no other help, a model signs up somewhere and then corresponds."""

import asyncio

import pytest

from tests.support.pdfs import make_pdf
from tests.support.server import mail

SHOP = "sales@shop.example"


@pytest.mark.parametrize(
    ("transport", "mode"), [("over_http", "auto"), ("over_http", "legacy"), ("over_stdio", "auto")]
)
async def test_a_model_gets_a_code_reads_a_pdf_answers_and_awaits_the_reply(
    request, start_server, dns, transport, mode
):
    dns.add("shop.example", "TXT", "v=spf1 ip4:127.0.0.1 -all")
    shop = start_server(domains=["shop.example"], smtp={"trusted_networks": ["127.0.0.1"]})
    server = start_server(outbound={"relay": f"smtp://{shop.smtp_address}"})
    key = server.api.post("/keys", json={"name": "assistant", "scope": "write"}).json()["api_key"]

    def from_shop(to, body, **more):
        message = mail(body, from_=SHOP, to=to, **more)
        return asyncio.to_thread(server.send, message, to=to, mail_from=SHOP)

    async with request.getfixturevalue(transport)(server, key, mode=mode) as model:
        assert "emails_wait" in model.client.instructions
        inbox = await model.call("inboxes_create")
        address = inbox["address"]

        signed_up, _ = await asyncio.gather(
            model.call("emails_wait", inbox_id=inbox["id"], since=inbox["cursor"]),
            from_shop(address, "Your verification code is 482913.", subject="Confirm your address"),
        )
        assert (signed_up["email"]["codes"], signed_up["email"]["sender_verified"]) == (["482913"], True)

        offer = [("offer.pdf", "application/pdf", make_pdf("Forty chairs for 1200 euros"))]
        await from_shop(address, "Our offer is attached.", subject="Offer", files=offer)
        email = (await model.call("emails_wait", inbox_id=inbox["id"], since=signed_up["cursor"]))["email"]
        pdf = await model.call("attachments_get", id=email["id"], part_index=0)
        assert "Forty chairs for 1200 euros" in pdf["text"]

        sent = await model.call("emails_reply", id=email["id"], body_text="When can you deliver?", wait=True)
        (delivered,) = shop.get("/emails")["items"]
        assert (delivered["from"]["address"], delivered["subject"]) == (address, "Re: Offer")

        answer, _ = await asyncio.gather(
            model.call("sent_await_reply", id=sent["id"]),
            from_shop(address, "On Friday.", subject="Re: Offer", in_reply_to=delivered["message_id"]),
        )
        assert (answer["status"], answer["reply"]["body_text"]) == ("replied", "On Friday.")
        thread = await model.call("conversations_get", id=email["id"])
        assert [each["role"] for each in thread["messages"]] == ["user", "assistant", "user"]
