"""Real Postfix as the relay, and OpenDKIM as the judge of what comes out of it. Postfix needs root."""

import base64
import os
import pwd
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from bench.postfix import MAIN_CF, MASTER_CF
from postbay.tls import SELF_SIGNED_FILE
from tests.outbound.support import Remote, send, settled
from tests.support.server import DOMAIN, eventually

pytestmark = pytest.mark.external

RELAYING = """\
mynetworks = 127.0.0.0/8
smtp_dns_support_level = disabled
smtpd_recipient_restrictions = check_recipient_access inline:{{unknown@far.example=REJECT}}
relayhost = [127.0.0.1]:{onward}
transport_maps = inline:{{{domain}=smtp:[127.0.0.1]:{back}}}
"""
SMTP_CLIENT = "smtp unix - - n - - smtp\nscache unix - - n - 1 scache\n"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def behind_postfix(start_server, reserved_port):
    """Postbay, and the server to which Postfix passes its mail. Bounces go back to Postbay."""
    port = reserved_port
    server = start_server(outbound={"relay": f"smtp://127.0.0.1:{port}"})
    with tempfile.TemporaryDirectory() as name, Remote() as far:
        folder, config = Path(name), Path(name) / "config"
        folder.chmod(0o755)
        config.mkdir()
        (folder / "queue").mkdir()
        main = MAIN_CF.format(
            domain="relay.example",
            folder=folder,
            store=folder,
            certificate=server.data_dir / SELF_SIGNED_FILE,
            owner=pwd.getpwnam("nobody"),
            milters="",
        )
        relaying = RELAYING.format(onward=far.port, back=server.smtp_address[1], domain=DOMAIN)
        (config / "main.cf").write_text(main + relaying)
        (config / "master.cf").write_text(MASTER_CF.format(port=port) + SMTP_CLIENT)
        for file in config.iterdir():
            os.utime(file, (0, 0))  # Postfix pauses until its configuration is a few seconds old.
        subprocess.run(["postfix", "-c", config, "start"], check=True)
        try:
            eventually(lambda: is_listening(port))
            yield server, far
        finally:
            subprocess.run(["postfix", "-c", config, "stop"], check=True)


def opendkim_says(server, raw, folder):
    (domain,) = server.get("/domains")["items"]
    (key,) = [one for one in server.get(f"/domains/{domain['id']}")["records"] if one["purpose"] == "dkim"]
    (folder / "keys").write_text(f"{key['name']} {key['value']}\n")
    (folder / "opendkim.conf").write_text(f"Mode v\nTestPublicKeys {folder}/keys\n")
    (folder / "message").write_bytes(raw)
    command = ["opendkim", "-x", folder / "opendkim.conf", "-t", folder / "message"]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_opendkim_verifies_what_postfix_relayed(behind_postfix, tmp_path):
    server, far = behind_postfix
    sent = send(
        server.api,
        from_=f"Büro <sales@{DOMAIN}>",
        to=["a@far.example", "unknown@far.example"],
        subject="Größen " * 30,
        body_text="Trailing space \n.\nFrom here\n" + "long" * 500,
        body_html="<p>Grüße</p>",
        attachments=[
            {"filename": "Maße.bin", "content_base64": base64.b64encode(os.urandom(300_000)).decode()}
        ],
    )
    assert (sent["accepted"], sent["rejected"]) == (["a@far.example"], ["unknown@far.example"])
    assert "queued as" in sent["recipients"][0]["smtp_response_text"]
    raw = far.first_for("a@far.example").raw
    assert b"with ESMTPS" in raw and "succeeded" in opendkim_says(server, raw, tmp_path)
    assert "failed" in opendkim_says(server, raw.replace(b"Trailing", b"Altered"), tmp_path)


def test_postfixs_own_bounce_marks_the_sent_email(behind_postfix):
    server, far = behind_postfix
    far.answer("RCPT", "550 5.1.1 No such user")
    bounced = settled(server, send(server.api, to=["gone@far.example"]), "bounced")
    assert (bounced["error_code"], bounced["smtp_response_code"]) == ("hard_bounce", 550)
    assert server.get(f"/conversations/{bounced['id']}")["status"] == "failed"
