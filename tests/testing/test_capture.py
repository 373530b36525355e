import smtplib
import socket

import pytest

from tests.support.server import eventually, mail, running_process


def dmarc_of_a_forgery(server):
    return server.receive(mail(from_="a@bank.example"), mail_from="a@bank.example")["auth"]["dmarc"]["result"]


def test_serve_capture_takes_anything_and_sends_nothing_out(tmp_path, dns):
    dns.add("_dmarc.bank.example", "TXT", "v=DMARC1; p=reject")
    with socket.create_server(("127.0.0.1", 0)) as relay:
        outbound = {"relay": f"smtp://127.0.0.1:{relay.getsockname()[1]}"}
        with running_process(tmp_path / "data", dns, capture=True, outbound=outbound) as server:
            # A trusted client waits a second at most for DNS, so the answers must be cached first.
            eventually(lambda: dmarc_of_a_forgery(server) == "fail")
            for mechanism in "plain", "login":
                with smtplib.SMTP(*server.smtp_address, "app") as smtp:
                    smtp.ehlo()
                    assert not smtp.has_extn("starttls")
                    smtp.user, smtp.password = "anyone", "anything"
                    smtp.auth(mechanism.upper(), getattr(smtp, f"auth_{mechanism}"))
                    smtp.sendmail("a@bank.example", "user@mail.example", mail(from_="a@bank.example"))
                email = server.postbay.wait_for("user@mail.example")
                assert (email.status, email.auth.dmarc.result) == ("approved", "fail")
                assert not email.sender_verified
            server.postbay.client.call("emails_reply", id=email.id, body_text="Thanks.", wait=True)
        relay.setblocking(False)
        with pytest.raises(BlockingIOError):
            relay.accept()
