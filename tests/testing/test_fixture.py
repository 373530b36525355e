import asyncio
import re
import smtplib
import subprocess
import sys

import aiosmtplib
import pytest

from postbay.client import NoMail
from postbay.testing import start
from tests.support.server import mail


def test_an_application_logs_in_and_sends_between_any_domains(postbay):
    html = '<a href="https://shop.example/reset?token=a&amp;b">Reset</a>'
    with smtplib.SMTP(*postbay.smtp_address, "app") as smtp:
        smtp.login("anyone", "anything")
        assert not smtp.has_extn("starttls")
        smtp.sendmail("app@shop.example", "user@mail.example", mail(None, html=html, subject="Your password"))
    email = postbay.wait_for(to="User@mail.example", subject="PASSWORD")
    assert [link.url for link in email.links] == ["https://shop.example/reset?token=a&b"]
    assert (email.body_html.strip(), email.sender_verified) == (html, False)


async def test_waiting_leaves_the_loop_free_to_send(postbay):
    waits = [asyncio.create_task(postbay.wait_for(postbay.inbox.address)) for _ in range(2)]
    await asyncio.sleep(0)
    for subject in "One", "Two":
        await aiosmtplib.send(
            mail(subject=subject),
            sender="app@shop.example",
            recipients=[postbay.inbox.address],
            hostname=postbay.smtp_host,
            port=postbay.smtp_port,
            local_hostname="app",
        )
    emails = await asyncio.gather(*waits)
    assert sorted(email.subject for email in emails) == ["One", "Two"]
    assert {email.inbox_id for email in emails} == {postbay.inbox.id}


def test_asking_again_gives_the_next_match(postbay):
    for subject in "Code -1", "News", "Code -2":
        postbay.send(mail(subject=subject), to="user@mail.example")
    assert [postbay.wait_for(subject="code -").subject for _ in range(2)] == ["Code -1", "Code -2"]
    assert postbay.wait_for(subject=re.compile(r"\d$")).subject == "Code -1"
    postbay.clear()
    assert postbay.emails() == []


def test_no_match_is_lost_among_other_subjects(postbay):
    for subject in "News", "News", "Code 1", "News", "Code 2", "News", "News":
        postbay.send(mail(subject=subject), to="user@mail.example")
    assert [postbay.wait_for(subject="code").subject for _ in range(2)] == ["Code 1", "Code 2"]
    with pytest.raises(NoMail):
        postbay.wait_for(subject="code", timeout=0)
    postbay.send(mail(subject="Code 3"), to="user@mail.example")
    assert postbay.wait_for(subject="code").subject == "Code 3"


def test_a_time_out_lists_what_did_arrive(postbay):
    with pytest.raises(NoMail, match=f"Nothing arrived at {postbay.smtp_address}"):
        postbay.wait_for(timeout=0)
    postbay.send(mail(subject="Welcome"), to="other@mail.example")
    with pytest.raises(NoMail) as raised:
        postbay.wait_for("user@mail.example", timeout=0.05)
    assert str(raised.value).splitlines() == [
        "No email for wait_for(to='user@mail.example') within 0.05 s.",
        "What arrived:",
        "  to other@mail.example from customer@sender.example: 'Welcome'",
    ]


class TestAsARealMx:
    @pytest.fixture
    def postbay_options(self, dns):
        dns.add("good.example", "TXT", "v=spf1 ip4:127.0.0.1 -all")
        dns.add("_dmarc.bank.example", "TXT", "v=DMARC1; p=reject")
        return {"dns": dns, "domains": ["app.example"]}

    def test_senders_are_judged_by_the_tests_dns(self, postbay):
        postbay.send(mail(from_="a@bank.example"), to="in@app.example", mail_from="a@bank.example")
        postbay.send(mail(from_="a@good.example"), to="in@app.example", mail_from="a@good.example")
        with pytest.raises(smtplib.SMTPResponseException):
            postbay.send(mail(), to="in@elsewhere.example")
        assert postbay.wait_for().sender_verified
        postbay.client.call("events_list", type="smtp.refused", since="start")  # it is written after the 550
        with pytest.raises(
            NoMail, match=r"(?s)a@bank.example: 'A question' \(rejected: .*Refused.*elsewhere"
        ):
            postbay.wait_for(timeout=0)


def test_the_users_configuration_has_no_say(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.toml").write_text("not TOML")
    for name in "CONFIG", "DATA_DIR", "URL", "KEY", "WORKSPACE", "SMTP__LISTEN", "STORAGE__DATABASE":
        monkeypatch.setenv(f"POSTBAY_{name}", "nonsense")
    with start() as postbay:
        assert postbay.send(mail(), to="a@mail.example") == postbay.wait_for().id
    assert [file.name for file in tmp_path.iterdir()] == ["config.toml"]


def test_the_plugin_imports_nothing_until_it_is_used():
    program = "import sys, pytest; old = {*sys.modules}; import postbay.testing.plugin; "
    program += "print(*sorted({*sys.modules} - old))"
    imported = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert imported.split() == ["postbay", "postbay.testing", "postbay.testing.plugin"]
