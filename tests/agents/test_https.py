import ssl

from postbay.tls import SELF_SIGNED_FILE
from tests.agents.support import QUICK, Setup, receiving, settled
from tests.support.server import running_process


def test_an_https_webhook_needs_a_trusted_certificate_for_its_own_name(quick, tmp_path, dns, monkeypatch):
    certificate = quick.data_dir / SELF_SIGNED_FILE  # for mx.postbay.test
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)

    def deliver(server, host, status):
        receiver.url = f"https://{host}:{receiver.server_port}/hook"
        return settled(server, Setup(server, receiver, max_attempts=1).send(), status)["status_reason"]

    for names, name in (quick.dns, "mx"), (dns, "mx"), (dns, "other"):
        names.add(f"{name}.postbay.test", "A", "127.0.0.1")
    with receiving(tls) as receiver:
        assert "certificate is not trusted" in deliver(quick, "mx.postbay.test", "failed")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with running_process(tmp_path / "data", dns, agents=QUICK) as trusting:
            assert "mismatch" in deliver(trusting, "other.postbay.test", "failed")
            assert not receiver.jobs
            deliver(trusting, "mx.postbay.test", "processed")
        assert len(receiver.jobs) == 1
