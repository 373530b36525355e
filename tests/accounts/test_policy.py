import dkim
import pytest

from postbay.auth import signing
from tests.accounts.support import Api, smtp_refusal
from tests.auth.support import private_key
from tests.support.server import mail

STRICT, LAX, BROKEN = "customer@strict.example", "customer@lax.example", "customer@broken.example"


@pytest.fixture(scope="module", autouse=True)
def _senders(zone):
    for domain in "strict.example", "eu.strict.example", "lax.example", "notlax.example", "list.example":
        zone.add(f"s._domainkey.{domain}", "TXT", signing.dns_record(private_key()))
    zone.add("_dmarc.strict.example", "TXT", "v=DMARC1; p=reject")
    zone.fail("broken.example")


def signed(author, domain=None, **headers):
    domain = domain or author.rpartition("@")[2]
    return signing.sign(
        mail(from_=author, **headers), domain=domain, selector="s", private_key_pem=private_key()
    )


def forged(author, **headers):
    return mail(from_=author, **headers)


def forwarded(author, results="dmarc=pass header.from=strict.example"):
    raw = f"Authentication-Results: list.example; {results}\r\n".encode() + forged(author)
    return b"".join(dkim.arc_sign(raw, b"s", b"list.example", private_key().encode(), b"list.example")) + raw


def outcome(api, inbox, raw, **envelope):
    email = api.emails_get(id=api.server.send(raw, to=inbox["address"], **envelope))
    return f"{email['status']} {email['status_reason']}"


SEALERS = {"trusted_arc_sealers": ["list.example"]}


@pytest.mark.parametrize(
    ("policy", "make", "author", "expected"),
    [
        ({}, signed, STRICT, "approved default"),
        ({}, forged, LAX, "approved default"),
        ({}, forged, STRICT, "rejected dmarc_reject"),
        ({}, forged, BROKEN, "received dns_retry"),
        ({"block": [STRICT]}, signed, "Customer+x@STRICT.example", "rejected block_list"),
        ({"block": [STRICT]}, signed, "other@strict.example", "approved default"),
        ({"block": ["*@strict.example"]}, signed, "a@eu.strict.example", "rejected block_list"),
        ({"block": ["lax.example"]}, signed, "a@notlax.example", "approved default"),
        ({"block": ["sender.example"]}, signed, LAX, "rejected block_list"),
        ({"block": ["bär.example"]}, forged, "a@xn--br-via.example", "rejected block_list"),
        ({"block": [LAX], "allow": [LAX]}, signed, LAX, "rejected block_list"),
        ({"require_verified": True}, signed, LAX, "approved default"),
        ({"require_verified": True}, forged, LAX, "rejected require_verified"),
        ({"require_verified": True}, lambda a: signed(a, "notlax.example"), LAX, "rejected require_verified"),
        ({"allow": ["lax.example"]}, signed, LAX, "approved allow_list"),
        ({"allow": ["lax.example"]}, forged, LAX, "rejected allow_list"),
        ({"allow": ["lax.example"]}, signed, "a@notlax.example", "rejected allow_list"),
        (
            {"allow": [LAX]},
            lambda a: signed(a, "notlax.example"),
            f'"{LAX}" <a@notlax.example>',
            "rejected allow_list",
        ),
        (
            {"allow": [LAX]},
            lambda a: signed(a, "lax.example"),
            f"{LAX}, b@lax.example",
            "rejected allow_list",
        ),
        ({"allow": [STRICT]}, forged, STRICT, "rejected dmarc_reject"),
        ({"allow": [BROKEN]}, forged, BROKEN, "received dns_retry"),
        ({"hold_for_review": True}, signed, LAX, "received hold_for_review"),
        ({"hold_for_review": True}, forged, STRICT, "rejected dmarc_reject"),
        ({"hold_for_review": True, "allow": [LAX]}, signed, LAX, "approved allow_list"),
        ({"hold_for_review": True, "allow": [LAX]}, forged, LAX, "received hold_for_review"),
        ({"hold_for_review": True, "refuse_at_smtp": True}, signed, LAX, "received hold_for_review"),
        ({}, forwarded, STRICT, "rejected dmarc_reject"),
        (SEALERS, forwarded, STRICT, "approved default"),
        (SEALERS, lambda a: forwarded(a) + b"Altered.\r\n", STRICT, "rejected dmarc_reject"),
        (
            SEALERS,
            lambda a: forwarded(a, "dmarc=fail header.from=strict.example"),
            STRICT,
            "rejected dmarc_reject",
        ),
        ({"trusted_arc_sealers": ["lax.example"]}, forwarded, STRICT, "rejected dmarc_reject"),
        (SEALERS | {"allow": [STRICT]}, forwarded, STRICT, "rejected allow_list"),
        (SEALERS | {"require_verified": True}, forwarded, STRICT, "rejected require_verified"),
    ],
)
def test_the_first_rule_to_speak_decides(operator, policy, make, author, expected):
    assert outcome(operator, operator.inboxes_create(policy=policy), make(author)) == expected


def test_a_trusted_network_excuses_verdicts_but_not_lists(start_server):
    api = Api(start_server(smtp={"trusted_networks": ["127.0.0.0/8"]}))
    inbox = api.inboxes_create(policy={"require_verified": True, "block": [LAX]})
    assert outcome(api, inbox, forged(STRICT)) == "approved trusted_network"
    assert outcome(api, inbox, forged(LAX)) == "rejected block_list"


def test_an_allow_list_holds_inside_a_thread(api):
    inbox = api.inboxes_create(policy={"allow": [LAX]})
    first = api.server.send(signed(LAX, message_id="<1@lax.example>"), to=inbox["address"])
    for intruder in signed(STRICT, in_reply_to="<1@lax.example>"), forged(LAX, in_reply_to="<1@lax.example>"):
        assert outcome(api, inbox, intruder) == "rejected allow_list"
    assert outcome(api, inbox, signed(LAX, in_reply_to="<1@lax.example>")) == "approved allow_list"
    assert api.conversations_get(id=first)["message_count"] == 2


def test_smtp_refuses_only_when_every_inbox_does(api):
    refusing = {"require_verified": True, "refuse_at_smtp": True}
    first, second, plain = (api.inboxes_create(policy=policy) for policy in (refusing, refusing, {}))
    assert smtp_refusal(api.server.send, forged(LAX), to=[first["address"], second["address"]]) == 550
    assert api.ids("emails_list") == []
    reader = api.with_key(scope="read", inbox_ids=[first["id"]])
    (refusal,) = reader.events_list(type="smtp.refused", since="start")["items"]
    assert "require_verified" in refusal["data"]["detail"]
    assert second["address"] not in str(refusal)
    api.server.send(forged(LAX), to=[first["address"], plain["address"]])
    states = {email["inbox_id"]: email["status"] for email in api.emails_list()["items"]}
    assert states == {first["id"]: "rejected", plain["id"]: "approved"}


def test_a_changed_policy_applies_to_the_next_message(api):
    inbox = api.inboxes_create()
    assert outcome(api, inbox, forged(LAX)) == "approved default"
    api.inboxes_update(id=inbox["id"], policy={"block": ["lax.example"]})
    assert outcome(api, inbox, forged(LAX)) == "rejected block_list"
    assert "neither an address nor a domain" in api.request("inboxes_create", policy={"allow": ["a b"]}).text


def test_review_releases_mail_to_its_agent_once_and_leaves_it_unverified(api):
    agent = api.agents_create(name="triage", kind="pull")["id"]
    sent = api.deliver(api.inboxes_create(agent_id=agent, policy={"hold_for_review": True})["address"])
    assert api.emails_reject(id=sent)["status"] == "rejected"
    assert api.refusal("emails_reject", id=sent) == (422, "invalid_state")
    assert (api.jobs_claim(id=agent, timeout=0)["job"], api.ids("emails_list", view="compact")) == (None, [])
    released = api.emails_approve(id=sent)
    assert (released["status"], released["sender_verified"]) == ("approved", False)
    assert api.conversations_get(id=sent)["thread_id"] == released["thread_id"]
    for name in "emails_approve", "emails_reject":
        assert api.refusal(name, id=sent) == (422, "invalid_state")
    assert api.jobs_claim(id=agent, timeout=0)["job"]["data"]["email"]["id"] == sent
    assert api.jobs_claim(id=agent, timeout=0)["job"] is None
