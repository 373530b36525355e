import errno
import re
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner

from postbay import ports
from postbay.cli import postbay
from postbay.config.settings import load_settings
from postbay.hosting import first_config
from tests.operations.certificates import write_certificate
from tests.support.server import settings_for, write_config

HOST = "mx.example.com"


def run(*arguments, **environment):
    return CliRunner().invoke(postbay, list(map(str, arguments)), env=environment, catch_exceptions=False)


def elsewhere(dns):
    """Moves any configuration to loopback."""
    return {
        "POSTBAY_SMTP__LISTEN": "127.0.0.1:0",
        "POSTBAY_HTTP__LISTEN": "127.0.0.1:0",
        "POSTBAY_DNS__NAMESERVERS": dns.address,
    }


def findings(result, subject):
    """The level and text of each. All but `ok` must come with a fix, and the exit status must agree."""
    found = re.findall(r"^(ok|warning|fault) +(.*)\n( +Fix: .*)?", result.output, re.MULTILINE)
    assert all(fix for level, _, fix in found if level != "ok")
    assert result.exit_code == any(level == "fault" for level, _, _ in found)
    return [(level, text + fix) for level, text, fix in found if text.startswith(subject)]


def levels(result, *subjects):
    return [level for subject in subjects for level, _ in findings(result, subject)]


@pytest.fixture
def doctor(tmp_path, dns):
    def examine(server=None, **overrides):
        values = settings_for(server.data_dir if server else tmp_path / "data", dns, **overrides)
        if server:
            values["smtp"]["listen"] = [str(server.smtp_address)]
            values["http"]["listen"] = server.url.partition("//")[2]
        return run("doctor", "--config", write_config(tmp_path / "doctor.toml", values))

    return examine


def test_publishing_what_init_prints_satisfies_doctor(tmp_path, dns):
    file, subjects = tmp_path / "mes données" / "config.toml", ("Addresses", "MX", "SPF", "DKIM", "DMARC")
    printed = run("init", "Example.COM", "--config", file).output
    before = run("doctor", "--config", file, **elsewhere(dns))
    assert levels(before, *subjects) == ["fault", "fault", "warning", "warning", "warning"]
    dns.add(HOST, "A", "192.0.2.1")
    for name, kind, value in re.findall(r"^  (\S+) (MX|TXT) (.*)", printed, re.MULTILINE):
        dns.add(name, kind, value.replace('" "', "").strip('"'))
    after = run("doctor", "--config", file, **elsewhere(dns))
    assert (levels(after, *subjects), after.exit_code) == (["ok"] * 5, 0)

    dns.remove("postbay._domainkey.example.com")
    dns.add("postbay._domainkey.example.com", "TXT", "v=DKIM1; p=AAAA")
    dns.add(HOST, "AAAA", "2001:db8::1")
    assert levels(run("doctor", "--config", file, **elsewhere(dns)), "DKIM", "Addr") == ["fault", "warning"]


@pytest.mark.parametrize(("ipv6", "listen"), [(True, ["0.0.0.0:25", "[::]:25"]), (False, ["0.0.0.0:25"])])
def test_init_takes_port_25_and_trusts_no_network(tmp_path, monkeypatch, ipv6, listen):
    monkeypatch.setattr(first_config, "has_ipv6", lambda: ipv6)
    monkeypatch.chdir(tmp_path)
    assert ("no IPv6" in run("init", "bär.example", "--data-dir", 'a "b" é').output) != ipv6
    settings = load_settings(Path("config.toml"))
    assert list(map(str, settings.smtp.listen)) == listen
    assert (settings.smtp.trusted_networks, settings.agents.allow_networks) == ([], [])
    assert (settings.domains, settings.data_dir) == (["xn--br-via.example"], tmp_path / 'a "b" é')


def test_init_overwrites_nothing_and_leaves_nothing_after_a_failure(tmp_path):
    kept, new = tmp_path / "kept.toml", tmp_path / "new.toml"
    kept.write_text("# mine")
    for arguments, cause in [
        (["example.com", "--config", kept], "exists"),
        (["https://example.com", "--config", new], "not a domain name"),
        (["you@example.com", "--config", new], "not a domain name"),
        (["example.com", "--config", new, "--data-dir", kept], "data_dir"),
    ]:
        result = run("init", *arguments)
        assert (result.exit_code, cause in result.output) == (1, True)
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "# mine")


def test_the_shipped_configuration_has_no_fault_and_needs_no_dns(tmp_path, dns):
    shipped = Path(__file__).parents[2] / "config.toml"
    result = run("doctor", "--config", shipped, POSTBAY_DATA_DIR=str(tmp_path / "data"), **elsewhere(dns))
    assert levels(result, "Certificate", "DNS", "Sending") == ["ok"] * 3
    assert (result.exit_code, dns.queries, list(tmp_path.iterdir())) == (0, [], [])


def test_doctor_knows_a_running_server_and_the_domains_in_its_store(start_server, doctor, dns):
    settings = {"hostname": HOST, "http": {"tls": True}, "smtp": {"trusted_proxies": ["127.0.0.1"]}}
    server = start_server(domains=["example.org"], **settings)
    dns.add("example.org", "MX", "10 mx.provider.example")
    result = doctor(server, domains=["example.com"], **settings)
    assert levels(result, "SMTP on", "HTTP on", "MX of example.com") == ["ok", "ok", "fault"]
    ((level, text),) = findings(result, "MX of example.org")
    assert (level, "another provider: mx.provider.example" in text) == ("warning", True)


def test_a_full_disk_is_a_fault_for_doctor_and_ready(start_server, doctor, tmp_path):
    storage = {"min_free_space": "1000PB"}
    assert levels(doctor(start_server(storage=storage), storage=storage), "Disk", "HTTP") == ["fault"] * 2
    result = run("ready", "--config", tmp_path / "doctor.toml")
    assert (result.exit_code, "min_free_space" in result.output) == (1, True)


def test_doctor_makes_no_store_on_a_new_volume(doctor, tmp_path):
    (tmp_path / "data" / "lost+found").mkdir(parents=True)
    assert levels(doctor(), "Disk") == ["ok"]
    assert [one.name for one in (tmp_path / "data").iterdir()] == ["lost+found"]


def test_a_real_domain_needs_a_real_host_name(doctor):
    assert levels(doctor(hostname="localhost", domains=["example.com"]), "Host name") == ["fault"]


def test_a_port_that_another_program_holds_is_a_fault(doctor, dns):
    with socket.create_server(("127.0.0.1", 0)) as other:
        result = doctor(http={"listen": f"127.0.0.1:{other.getsockname()[1]}"})
    ((level, text),) = findings(result, "HTTP")
    assert (level, "Another program" in text) == ("fault", True)


@pytest.mark.parametrize(
    ("name", "days", "expected"),
    [
        (HOST, 60, ["ok"]),
        ("*.example.com", 60, ["ok"]),
        (HOST, 5, ["warning"]),
        (HOST, -1, ["fault"]),
        ("example.com", 60, ["ok", "fault"]),
    ],
)
def test_the_certificate_must_be_in_date_and_for_our_name(doctor, tmp_path, name, days, expected):
    tls = write_certificate(tmp_path, name, days=days)
    assert levels(doctor(hostname=HOST, tls=tls), "Certificate") == expected


def test_the_relay_is_tried_without_sending_mail_or_showing_its_password(start_server, doctor):
    relay = start_server(capture=True)
    url = f"smtp://user:hunter2@{relay.smtp_address}"
    assert levels(doctor(outbound={"relay": url}), "Relay") == ["ok"]
    assert relay.ids() == []
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = doctor(outbound={"relay": f"smtp://user:hunter2@127.0.0.1:{deaf.getsockname()[1]}"})
    assert (levels(result, "Relay"), "hunter2" in result.output) == (["fault"], False)


@pytest.mark.parametrize(
    ("number", "address", "fix"),
    [
        (errno.EACCES, "0.0.0.0:25", "ip_unprivileged_port_start=25"),
        (errno.EADDRINUSE, "0.0.0.0:25", "Postfix"),
        (errno.EAFNOSUPPORT, "[::]:25", 'Remove "[::]:25" from smtp.listen'),
        (errno.EADDRNOTAVAIL, "192.0.2.1:25", "an address of this machine"),
    ],
)
def test_a_failure_to_listen_names_its_fix(monkeypatch, number, address, fix):
    monkeypatch.setattr(ports, "has_ipv6", lambda: False)
    assert fix in ports.explain_bind_failure(OSError(number, "", address), "smtp.listen")[1]
