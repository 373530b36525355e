"""The public SPF, DKIM, DMARC and ARC suites, through the verifier and a name server."""

import json
from collections import Counter

import dns.rcode
import pytest
import yaml

from postbay.testing.dns import DnsServer
from tests.auth.support import World, mail
from tests.support.corpus import CORPUS

pytestmark = pytest.mark.external


class SpfZone(DnsServer):
    """The suite's TIMEOUT: a name fails for every type of which it has no record."""

    def __init__(self, zone):
        super().__init__()
        self.silent = {name.lower() for name, entries in zone.items() if "TIMEOUT" in entries}
        for name, entries in zone.items():
            records = [next(iter(entry.items())) for entry in entries if entry != "TIMEOUT"]
            has_txt = any(kind == "TXT" for kind, _ in records)
            for kind, value in records:
                if value != "NONE" and not (kind == "SPF" and has_txt):
                    self.load(name, kind, value)

    def load(self, name, kind, value):
        if max(map(len, name.split("."))) > 63:
            return
        if kind in ("TXT", "SPF"):  # the suite asks for SPF records to be served as TXT
            self.add(name, "TXT", "".join(value).encode("latin-1"))
        else:
            self.add(name, kind, f"{value[0]} {value[1] or '.'}" if kind == "MX" else value)

    def respond(self, query):
        response = super().respond(query)
        name = query.question[0].name.to_text(omit_final_dot=True)
        if name in self.silent and not response.answer:
            response.set_rcode(dns.rcode.SERVFAIL)
        return response


async def test_all_203_spf_cases_give_an_expected_result():
    outcomes = {}
    for number, section in enumerate(
        yaml.safe_load_all((CORPUS / "spf/pyspf/rfc7208-tests.yml").read_bytes())
    ):
        with SpfZone(section["zonedata"]) as zone:
            world = World(zone)
            for name, case in section["tests"].items():
                verdict = await world.verify(
                    b"", client_ip=case["host"], helo=case["helo"], mail_from=case["mailfrom"]
                )
                expected = case["result"] if isinstance(case["result"], list) else [case["result"]]
                outcomes[number, name] = verdict.spf.result, expected
    assert {name: outcome for name, outcome in outcomes.items() if outcome[0] not in outcome[1]} == {}
    assert len(outcomes) == 203


async def test_all_171_arc_cases_give_the_expected_result():
    suite = (CORPUS / "auth/arc_test_suite/arc-draft-validation-tests.yml").read_bytes()
    outcomes = {}
    for number, section in enumerate(yaml.safe_load_all(suite)):
        with DnsServer() as zone:
            for name, record in (section.get("txt-records") or {}).items():
                zone.add(name, "TXT", record)
            world = World(zone)
            for name, case in section["tests"].items():
                verdict = await world.verify(case["message"].replace("\n", "\r\n").encode())
                # The suite leaves cv empty where a seal says cv=fail; RFC 8617 §5.2 makes that "fail".
                outcomes[number, name] = verdict.arc.result, case["cv"].strip().lower() or "fail"
    assert {name: outcome for name, outcome in outcomes.items() if outcome[0] != outcome[1]} == {}
    assert len(outcomes) == 171


@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
async def test_all_5_dkim_signatures_pass(world, line_end):
    expected = json.loads((CORPUS / "auth/mimekit/expected.json").read_bytes())
    for name, record in expected["dns"].items():
        world.dns.add(name, "TXT", record)
    totals = Counter()
    for name, results in expected["cases"].items():
        message = (
            (CORPUS / "auth/mimekit" / name).read_bytes().replace(b"\r\n", b"\n").replace(b"\n", line_end)
        )
        assert [signature.result for signature in (await world.verify(message)).dkim] == results, name
        totals.update(results)
    assert totals == {"pass": 5}


async def test_all_18_dmarc_cases_give_the_expected_result():
    cases = json.loads((CORPUS / "auth/mailauth-dmarc/expected.json").read_bytes())["cases"]
    for case in cases:
        with DnsServer() as zone:
            world = World(zone)
            for name, record in case["dns"].items():
                zone.add(name, "TXT", record)
            message = mail("customer@" + case["header_from"].rpartition("@")[2])
            for domain in case["dkim_pass"]:
                message = world.signed(message, domain)
            sender = ""
            for domain in case["spf_pass"]:
                world.spf(domain)
                sender = f"bounces@{domain}"
            dmarc = (await world.verify(message, mail_from=sender)).dmarc
        assert (dmarc.result, dmarc.policy) == (case["result"], case.get("policy", dmarc.policy)), case
    assert len(cases) == 18
