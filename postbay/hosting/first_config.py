"""What `postbay init` writes and says."""

import asyncio
import json
import re
import shlex
from pathlib import Path

from postbay.accounts.dns_records import DnsRecord, needed_records
from postbay.config.files import DATA_DIR, USUAL_FILES
from postbay.config.settings import Settings, load_settings
from postbay.errors import StartupError
from postbay.hosting.audit import zone_line
from postbay.mail.domains import ascii_domain
from postbay.ports import has_ipv6
from postbay.storage import directory
from postbay.storage.store import open_store

_SYSTEM_FILE = USUAL_FILES[-1]
_SYSTEM_DATA_DIR = Path("/var/lib/postbay")


def set_up(file: Path, domain: str, hostname: str | None, data_dir: Path | None) -> str:
    """Writes the file, makes the store and the DKIM key, and returns what to do next."""
    domain = _public_name(domain)
    hostname = _public_name(hostname or f"mx.{domain}")
    usual_dir = _SYSTEM_DATA_DIR if file == _SYSTEM_FILE else DATA_DIR
    ipv6 = has_ipv6()
    _write_new(file, _config(domain, hostname, data_dir.absolute() if data_dir else usual_dir, ipv6=ipv6))
    try:
        settings = load_settings(file)
        records = asyncio.run(_declare(settings, domain))
    except BaseException:
        file.unlink()  # so that the command can be run again
        raise
    lines = [
        f"{settings.hostname}. A THIS-SERVER'S-PUBLIC-IPV4-ADDRESS",
        *([f"{settings.hostname}. AAAA ITS-PUBLIC-IPV6-ADDRESS-IF-IT-HAS-ONE"] if ipv6 else []),
        *(zone_line(record.name, record.type, record.value) for record in records),
    ]
    return "\n\n".join(
        [
            f"Wrote {file}, and made the store in {settings.data_dir}."
            + ("" if ipv6 else "\nThis machine has no IPv6, so mail is taken over IPv4 only."),
            "Publish these DNS records:\n" + "\n".join(f"  {line}" for line in lines),
            _next_steps(file, settings.hostname),
        ]
    )


def _public_name(text: str) -> str:
    name = ascii_domain(text)
    if not name or not re.fullmatch(r"(?:[a-z0-9-]+\.)+[a-z][a-z0-9-]*", name):
        raise StartupError(f"{text!r} is not a domain name. Write it like example.com.")
    return name


async def _declare(settings: Settings, name: str) -> list[DnsRecord]:
    async with open_store(settings.data_dir, settings.storage) as store:
        await store.db.write(directory.ensure_domains, [name])
        domain = await store.db.read(directory.proven_domain, name)
        assert domain
        return await needed_records(settings, store.db, domain)


def _config(domain: str, hostname: str, data_dir: Path, *, ipv6: bool) -> str:
    if ipv6:
        listen = 'listen = ["0.0.0.0:25", "[::]:25"]'
    else:
        listen = 'listen = ["0.0.0.0:25"]   # add "[::]:25" once this machine has IPv6'
    return f"""\
# Postbay as the MX of {domain}. Every setting is listed in docs/reference/configuration.md.
# A variable such as POSTBAY_SMTP__LISTEN overrides the file.

hostname = "{hostname}"   # the host that the MX record names
data_dir = {json.dumps(str(data_dir), ensure_ascii=False)}   # mail and keys
domains = ["{domain}"]   # made at start if missing, each with the catch-all inbox *@domain

[smtp]
{listen}
trusted_networks = []   # mail from these is approved whatever its verdicts

[tls]   # unset: a self-signed certificate, made at first start
# cert = "fullchain.pem"   # reloaded when the files change
# key = "privkey.pem"

[http]
listen = "127.0.0.1:8025"   # any other address, such as "0.0.0.0:8025", is served over HTTPS
# public_url = "https://{hostname}:8025"

[outbound]   # unset: mail goes to managed domains only
# relay = "smtp://user:password@relay.example.com:587"
# direct = true   # or deliver to each recipient's MX
"""


def _write_new(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as out:
            out.write(text)
    except OSError as error:
        problem = "exists, and was left as it is" if file.exists() else f"cannot be written: {error.strerror}"
        raise StartupError(f"{file} {problem}. Name another file with --config.") from None


def _next_steps(file: Path, hostname: str) -> str:
    config = f"--config {shlex.quote(str(file))}"
    start = "sudo systemctl enable --now postbay" if file == _SYSTEM_FILE else f"postbay serve {config}"
    return f"""\
Changing the MX takes the domain's mail away from any provider that has it now. To keep those
mailboxes, give Postbay a subdomain instead. If there is an SPF record already, add `mx` to that one.

Next:
  1. Let port 25 in through the firewall, and your hosting provider's.
  2. Get a certificate for {hostname}, and name it under [tls].
  3. Start the server:  {start}
  4. Check everything:  postbay doctor {config}"""
