"""What the server prints at start."""

import base64
import hashlib
import shlex

from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from postbay import __version__
from postbay.config.settings import Settings
from postbay.server import RunningServer
from postbay.tls import served_certificate
from postbay.web.sign_in import operator_link


def banner(server: RunningServer, *, capture: bool, on_terminal: bool) -> str:
    """Anything but a terminal may be a log, and is shown no secret."""
    settings = server.services.settings
    web = str(settings.http.public_url or server.url).rstrip("/")
    if on_terminal:
        sign_in = f"sign in, once, with {operator_link(server.services, web)}"
    else:
        sign_in = "sign in with `postbay open`"
    if capture:
        doing = "in capture mode: it accepts mail for anyone, trusts every client, and sends nothing out"
    else:
        doing = f"receiving mail for {', '.join(settings.domains) or 'the domains added over the API'}"
    return f"""Postbay {__version__} is {doing}
  SMTP  {", ".join(map(str, server.smtp_addresses))}
  HTTP  {server.url}
  Web   {web} ({sign_in})

Send a message, then read it:
  {_swaks(server, settings)}
  {_curl(server, settings)}
"""


def _swaks(server: RunningServer, settings: Settings) -> str:
    domain = settings.domains[0] if settings.domains else "YOUR-DOMAIN"
    address = shlex.quote(str(server.smtp_addresses[0].reachable()))
    return f"swaks --server {address} --from you@localhost --to hello@{domain}"


def _curl(server: RunningServer, settings: Settings) -> str:
    key = f"$(cat {shlex.quote(str(settings.admin_key_file))})"
    pin = f"-k --pinnedpubkey {_key_pin(settings)} " if settings.http.scheme == "https" else ""
    return f'curl {pin}-H "Authorization: Bearer {key}" {shlex.quote(f"{server.url}/api/v1/emails")}'


def _key_pin(settings: Settings) -> str:
    """Has curl accept this server and no other, whoever signed its certificate and for whatever name."""
    key = served_certificate(settings.tls, settings.data_dir).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    return f"sha256//{base64.b64encode(digest).decode()}"
