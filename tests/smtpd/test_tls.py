import ssl
import stat

import pytest
from cryptography.hazmat.primitives import serialization

from postbay.config.smtp import TlsSettings
from postbay.errors import StartupError
from postbay.tls import SELF_SIGNED_FILE, open_certificate
from tests.support.server import eventually
from tests.support.smtp import MESSAGE

TO = "support@postbay.test"
CERTIFICATE_START = "-----BEGIN CERTIFICATE-----"


def new_pair(directory):
    """A certificate and its key, in PEM."""
    directory.mkdir()
    open_certificate(TlsSettings(), directory, "mx.example.com")
    key, start, certificate = (directory / SELF_SIGNED_FILE).read_text().partition(CERTIFICATE_START)
    return start + certificate, key


def test_starttls_starts_the_session_afresh_and_only_once(mx):
    client = mx.hello()
    client.say("STARTTLS now", "501 ")
    client.say("MAIL FROM:<plain@example.org>", "250 ")
    client.start_tls()
    client.say(f"RCPT TO:<{TO}>", "503 ")
    client.say("MAIL FROM:<>", "503 5.5.1 Send EHLO")
    extensions = client.say("EHLO secure.example.org", "250")
    assert "STARTTLS" not in extensions
    assert "AUTH" not in extensions
    client.say("STARTTLS", "503 ")
    message = MESSAGE + b"A line of a large message.\r\n" * 40_000
    email_id = client.send(TO, message=message)
    assert mx.raw(email_id) == message
    assert mx.envelope(email_id)["tls"] is True
    assert not client.socket.session.has_ticket
    client.say("QUIT", "221 ")
    client.expect_hang_up()


def test_plain_text_sent_behind_starttls_is_discarded(mx):
    client = mx.hello()
    client.say("STARTTLS\r\nEHLO injected\r\nMAIL FROM:<injected@example.org>", "220 ")
    client.handshake()
    client.say("NOOP", "250 2.0.0")
    client.say(f"RCPT TO:<{TO}>", "503 ")


@pytest.mark.parametrize("instead", [b"", b"EHLO not a handshake\r\n"])
def test_a_failed_handshake_is_recorded_with_the_client(mx, refusals, instead):
    with mx.hello() as client:
        client.say("STARTTLS", "220 ")
        client.write(instead)
    eventually(lambda: mx.connection_count == 0)
    assert [(each["reason"], each["client_ip"]) for each in refusals] == [("tls_failed", "127.0.0.1")]


def test_a_connection_is_counted_once_across_starttls(mx):
    eventually(lambda: mx.connection_count == 0)
    with mx.hello() as client:
        client.start_tls()
        client.say("NOOP", "250 ")
        assert mx.connection_count == 1
    eventually(lambda: mx.connection_count == 0)


def test_the_self_signed_certificate_is_private_and_made_once(tmp_path):
    open_certificate(TlsSettings(), tmp_path, "bär.example")
    (file,) = tmp_path.iterdir()
    first = file.read_bytes()
    open_certificate(TlsSettings(), tmp_path, "bär.example")
    assert (stat.S_IMODE(file.stat().st_mode), file.read_bytes()) == (0o600, first)


def test_a_renewed_pair_is_served_once_it_is_whole(start_mx, tmp_path):
    (old, old_key), (new, new_key) = new_pair(tmp_path / "old"), new_pair(tmp_path / "new")
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    cert.write_text(old)
    key.write_text(old_key)
    mx = start_mx(tls={"cert": cert, "key": key})
    for change, served in [
        (cert.unlink, old),
        (lambda: cert.write_text(new[:200]), old),
        (lambda: cert.write_text(new), old),
        (lambda: key.write_text(""), old),
        (lambda: key.write_text(new_key), new),
    ]:
        change()
        assert mx.hello().start_tls() == ssl.PEM_cert_to_DER_cert(served)


def test_an_unusable_pair_stops_the_start_and_says_why(tmp_path):
    (certificate, own_key), (_, other_key) = new_pair(tmp_path / "one"), new_pair(tmp_path / "two")
    locked = serialization.load_pem_private_key(own_key.encode(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"passphrase"),
    )
    settings = TlsSettings(cert=tmp_path / "cert.pem", key=tmp_path / "key.pem")
    settings.cert.write_text(certificate)
    with pytest.raises(StartupError, match=r"key\.pem: No such file"):
        open_certificate(settings, tmp_path, "localhost")
    for key, cause in [(other_key, "does not belong"), ("text", "PEM"), (locked.decode(), "passphrase")]:
        settings.key.write_text(key)
        with pytest.raises(StartupError, match=cause):
            open_certificate(settings, tmp_path, "localhost")
