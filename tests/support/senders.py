"""Sender domains with real records on the test's DNS server."""

from functools import cache

from postbay.auth.signing import dns_record, generate_private_key, sign

_private_key = cache(generate_private_key)


def publish(dns, domain="sender.example", *, policy="reject", spf="v=spf1 -all"):
    dns.add(domain, "TXT", spf)
    dns.add(f"mail._domainkey.{domain}", "TXT", dns_record(_private_key()))
    if policy:
        dns.add(f"_dmarc.{domain}", "TXT", f"v=DMARC1; p={policy}")


def signed(raw, domain="sender.example"):
    return sign(raw, domain=domain, selector="mail", private_key_pem=_private_key())
