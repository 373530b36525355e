"""A small internet on loopback: domains that publish keys and policies, and mail that they sign."""

from email.parser import BytesHeaderParser
from email.utils import getaddresses
from functools import cache

import dkim
from cryptography.hazmat.primitives import serialization

from postbay.auth import signing
from postbay.auth.evidence import gather_evidence
from postbay.auth.resolver import Resolver
from postbay.auth.verifier import Verifier

CLIENT_IP = "192.0.2.1"
private_key = cache(signing.generate_private_key)


def mail(author="customer@example.com", *, extra="", body="Hello\r\n"):
    return (
        f"From: {author}\r\nTo: support@example.org\r\nSubject: Order\r\nReply-To: orders@example.com\r\n"
        f"Content-Type: text/plain\r\n{extra}\r\n{body}"
    ).encode()


def stock_signature(message, domain="example.com", selector="s", **options):
    """A DKIM-Signature field from unmodified dkimpy."""
    options.setdefault("canonicalize", (b"relaxed", b"relaxed"))
    return dkim.sign(message, selector.encode(), domain.encode(), private_key().encode(), **options)


@cache
def key_object():
    return serialization.load_pem_private_key(private_key().encode(), None)


class World:
    def __init__(self, dns):
        self.dns = dns
        self.resolver = Resolver([dns.nameserver])

    def key(self, domain="example.com", selector="s", tags=""):
        self.dns.add(f"{selector}._domainkey.{domain}", "TXT", signing.dns_record(private_key()) + tags)

    def dmarc(self, domain="example.com", tags="p=reject"):
        self.dns.add(f"_dmarc.{domain}", "TXT", f"v=DMARC1; {tags}")

    def spf(self, domain="example.com", terms=f"ip4:{CLIENT_IP} -all"):
        self.dns.add(domain, "TXT", f"v=spf1 {terms}")

    def signed(self, message, domain="example.com"):
        self.key(domain)
        return signing.sign(message, domain=domain, selector="s", private_key_pem=private_key())

    async def verify(self, message, *, shown=None, **envelope):
        """`shown` defaults to the From addresses that the standard library finds."""
        if shown is None:
            authors = BytesHeaderParser().parsebytes(message).get_all("From", [])
            shown = [address for _, address in getaddresses(map(str, authors)) if address]
        defaults = {"client_ip": CLIENT_IP, "helo": "mx", "mail_from": "you@localhost", "timeout": 60}
        return await Verifier(self.resolver).verify(gather_evidence(message, shown), **defaults | envelope)
