import subprocess
import sys

import pytest

from postbay.errors import StartupError
from tests.support.smtp import RawSmtp

TO = "support@postbay.test"


def test_ipv4_and_ipv6_are_served_together(start_mx):
    mx = start_mx(listen=["127.0.0.1:0", "[::1]:0"])
    for address, client_ip in zip(mx.addresses, ["127.0.0.1", "::1"], strict=True):
        with RawSmtp(address) as client:
            assert mx.envelope(client.hello().send(TO))["client_ip"] == client_ip


def test_an_address_in_use_is_named(mx, start_mx):
    with pytest.raises(StartupError, match=f"127.0.0.1:{mx.address[1]}"):
        start_mx(listen=["127.0.0.1:0", f"127.0.0.1:{mx.address[1]}"])


def test_the_limit_on_open_files_is_raised_as_far_as_it_goes():
    program = """
import resource
from postbay.smtpd.admission import make_room_for_connections
resource.setrlimit(resource.RLIMIT_NOFILE, (256, 1024))
print(make_room_for_connections(100), make_room_for_connections(8000))
print(resource.getrlimit(resource.RLIMIT_NOFILE)[0])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["100", "128", "1024"]
    assert "ulimit -n" in result.stderr


@pytest.mark.external
@pytest.mark.parametrize(("port", "options"), [(0, []), (0, ["--tls"]), (25, ["--tls", "--pipeline"])])
def test_swaks_delivers(start_mx, port, options):
    mx = start_mx(listen=[f"127.0.0.1:{port}"])
    command = ["swaks", "--server", str(mx.address), "--from", "you@localhost", "--to", TO, *options]
    transcript = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    email_id = transcript.partition("stored as ")[2].split()[0]
    assert mx.envelope(email_id)["tls"] == ("--tls" in options)
    assert b"X-Mailer: swaks" in mx.raw(email_id)


@pytest.mark.external
def test_a_sender_is_served_among_five_thousand_idle_and_trickling_clients(start_mx):
    mx = start_mx()
    crowd = [mx.connect(source=f"127.0.1.{1 + number % 50}").hello() for number in range(5000)]
    for client in crowd[::2]:
        client.write(b"MAIL FR")
    mx.hello().send(TO)
    assert mx.connection_count == 5001
