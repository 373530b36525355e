"""DMARC records: no policy is invented, and nothing that follows a valid tag can weaken it."""

from postbay.auth.dmarc_record import POLICIES, parse_record

SEEDS = [b"v=DMARC1; p=reject; sp=quarantine; np=none; adkim=s; aspf=r; psd=n; t=y; rua=mailto:a@example.org"]
WORDS = ["v=DMARC1", "; p=", "; sp=", "; np=", "; t=y", "; pct=0", "; psd=y", *POLICIES, "\u212a", "\xa0"]


def check(data: bytes) -> None:
    text = data.decode(errors="replace")
    if record := parse_record(text):
        assert "".join(text.split()).casefold().replace("ı", "i").startswith("v=dmarc1")
        policies = {record.policy, record.subdomain_policy, record.nonexistent_policy}
        assert policies <= set(POLICIES)
        assert "reject" not in policies or "reject" in text.lower()
        assert policies == {"none"} or "reject" in text.lower() or "quarantine" in text.lower()
        assert parse_record(text.replace(";", " ;\t") + "; unknown=tag;") == record
    strict = parse_record(f"v=DMARC1; p=reject; t=n; pct=100; adkim=s; {text}")
    assert strict and strict.policy == "reject" and strict.strict_dkim
