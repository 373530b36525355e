import pytest

from postbay.hosting.audit import audit_domain
from postbay.testing.dns import DnsServer


@pytest.fixture
def dns():
    with DnsServer() as server:
        server.add("mx.example.com", "A", "192.0.2.1")
        yield server


def audit(dns):
    findings = audit_domain("example.com", hostname="mx.example.com", nameservers=[dns.nameserver])
    assert all(finding.fix for finding in findings if finding.level != "ok")
    return findings


def levels(dns):
    return [(finding.subject.split()[0], finding.level) for finding in audit(dns)]


def test_missing_records_are_found_and_the_fixes_mend_them(dns):
    assert levels(dns) == [("MX", "fault"), ("SPF", "warning"), ("DMARC", "warning")]
    for finding in audit(dns):
        name, kind, value = finding.fix.removeprefix("Publish: ").split(" ", 2)
        dns.add(name, kind, value.strip('"'))
    assert levels(dns) == [("MX", "ok"), ("SPF", "ok"), ("DMARC", "ok")]


def test_another_providers_mx_is_a_warning(dns):
    dns.add("example.com", "MX", "10 mx.provider.example")
    finding = audit(dns)[0]
    assert (finding.level, finding.message) == (
        "warning",
        "mail goes to another provider: mx.provider.example",
    )


def test_another_name_for_this_server_is_no_other_provider(dns):
    dns.add("example.com", "MX", "10 mail.example.com")
    dns.add("mail.example.com", "A", "192.0.2.1")
    assert levels(dns)[0] == ("MX", "ok")


@pytest.mark.parametrize("spf", ["v=spf1 ip4:nonsense\x1b[2J -all", "v=spf1 +all"])
def test_broken_records_are_faults_in_printable_words(dns, spf):
    dns.add("example.com", "MX", "0 .")
    dns.add("example.com", "TXT", spf)
    dns.add("_dmarc.example.com", "TXT", "v=DMARC1; p=odd")
    assert levels(dns) == [("MX", "fault"), ("SPF", "fault"), ("DMARC", "fault")]
    assert all(finding.message.isprintable() for finding in audit(dns))


def test_a_failing_name_server_is_not_mistaken_for_missing_records(dns):
    dns.fail("example.com")
    assert [finding.message[:18] for finding in audit(dns)] == ["DNS gave no answer"] * 3
