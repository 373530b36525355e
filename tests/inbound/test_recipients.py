import smtplib

import pytest

from tests.support.server import mail


def test_mail_is_routed_by_its_envelope_not_its_headers(shared_server):
    email = shared_server.receive(mail(to="other@elsewhere.example"), to="hidden@postbay.test")
    assert email["envelope"]["rcpt_to"] == ["hidden@postbay.test"]
    assert email["id"] in shared_server.ids(to="HIDDEN@postbay.test")


@pytest.mark.parametrize("together", [True, False])
def test_each_inbox_gets_its_own_copy_and_sees_only_its_own_recipient(start_server, together):
    server, raw = start_server(domains=["one.test", "two.test"]), mail()
    for to in [["a@one.test", "b@two.test"]] if together else ["a@one.test", "b@two.test"]:
        server.send(raw, to=to)
    emails = server.get("/emails")["items"]
    assert sorted(email["envelope"]["rcpt_to"] for email in emails) == [["a@one.test"], ["b@two.test"]]
    assert len({email["inbox_id"] for email in emails}) == len({email["thread_id"] for email in emails}) == 2


def test_every_copy_is_found_by_to_and_cc_but_only_its_own_by_a_hidden_recipient(start_server):
    server = start_server(domains=["one.test", "two.test"])
    server.send(mail(to="A@one.test, o'neil@far.example", cc="a@one.test"), to=["a@one.test", "b@two.test"])
    copies = {email["envelope"]["rcpt_to"][0]: email["id"] for email in server.get("/emails")["items"]}
    for address in "a@one.test", "o'neil@far.example":
        assert sorted(server.ids(to=address)) == sorted(copies.values())
    assert server.ids(to="b@two.test") == [copies["b@two.test"]]


def test_repeated_recipients_and_aliases_of_one_inbox_make_one_copy(server):
    email = server.receive(mail(), to=["a@postbay.test", "A@POSTBAY.test", "b@postbay.test"])
    assert server.ids() == [email["id"]]
    assert email["envelope"]["rcpt_to"] == ["a@postbay.test", "b@postbay.test"]


def test_case_quotes_and_a_tag_reach_the_same_inbox(start_server):
    server = start_server(inboxes=[{"address": "support@postbay.test"}])
    addresses = [
        "support@postbay.test",
        "SUPPORT@Postbay.Test",
        '"support"@postbay.test',
        "support+X1@postbay.test",
    ]
    emails = [server.receive(mail(), to=address) for address in addresses]
    assert len({email["inbox_id"] for email in emails}) == 1
    assert [email["envelope"]["tag"] for email in emails] == [None, None, None, "X1"]
    assert server.receive(mail(), to="sales@postbay.test")["inbox_id"] != emails[0]["inbox_id"]


@pytest.mark.parametrize("configured", ["bär.example", "xn--br-via.example"])
def test_both_spellings_of_an_international_domain_reach_one_inbox(start_server, configured):
    server = start_server(domains=[configured])
    emails = [server.receive(mail(), to=to) for to in ("foo@bär.example", "foo@XN--BR-VIA.example")]
    assert emails[0]["inbox_id"] == emails[1]["inbox_id"]
    assert len(server.ids(to="foo@bär.example")) == 2


def test_postmaster_is_accepted_without_a_domain(shared_server):
    assert shared_server.receive(mail(), to="Postmaster")["envelope"]["rcpt_to"] == ["postmaster"]


@pytest.mark.parametrize("address", ["a@elsewhere.example", "a@sub.postbay.test", "a@[127.0.0.1]"])
def test_another_domain_is_refused_and_the_log_names_the_setting(server, caplog, address):
    caplog.set_level("INFO", "postbay")
    with pytest.raises(smtplib.SMTPResponseException) as refusal:
        server.send(mail(), to=address)
    assert refusal.value.smtp_code == 550
    assert "`domains` setting" in caplog.text
    assert server.ids() == []
