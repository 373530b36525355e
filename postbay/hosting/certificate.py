"""Whether the TLS certificate can be used, is in date, and is for our name."""

from collections.abc import Iterator
from datetime import UTC, datetime

from cryptography import x509

from postbay.config.settings import Settings
from postbay.errors import StartupError
from postbay.hosting.audit import Finding
from postbay.ports import is_loopback
from postbay.tls import open_certificate, served_certificate

_SUBJECT = "Certificate"
_RENEW = "Renew it, as with `sudo certbot renew`. Postbay picks up the new files by itself."
_WARNING_DAYS = 14


def check_certificate(settings: Settings) -> Iterator[Finding]:
    obtain = f"Get a certificate for {settings.hostname}, and name its files in tls.cert and tls.key."
    if not settings.tls.cert:
        if is_loopback(settings.hostname):
            yield Finding("ok", _SUBJECT, "self-signed, which is enough on this machine")
        else:
            yield Finding("warning", _SUBJECT, "self-signed: most senders accept it, browsers do not", obtain)
        return
    try:
        open_certificate(settings.tls, settings.data_dir, settings.hostname)
        certificate = served_certificate(settings.tls, settings.data_dir)
    except StartupError as error:
        fix = "Name the full chain in tls.cert and its key in tls.key, readable by the server's user."
        yield Finding("fault", _SUBJECT, str(error), fix)
        return
    yield _dates(certificate)
    names = _names(certificate)
    if not {settings.hostname, f"*.{settings.hostname.partition('.')[2]}"} & set(names):
        problem = f"it is for {', '.join(names) or 'no host'}, not for {settings.hostname}"
        yield Finding("fault", _SUBJECT, problem, obtain)


def _dates(certificate: x509.Certificate) -> Finding:
    start, end, now = certificate.not_valid_before_utc, certificate.not_valid_after_utc, datetime.now(UTC)
    if now < start:
        return Finding("fault", _SUBJECT, f"not valid before {start:%F}", "Check this machine's clock.")
    if now > end:
        return Finding("fault", _SUBJECT, f"expired on {end:%F}", _RENEW)
    # A certificate that lasts only days is renewed with a third of its life left.
    if (end - now).days < _WARNING_DAYS and end - now < (end - start) / 4:
        return Finding("warning", _SUBJECT, f"expires on {end:%F}", _RENEW)
    return Finding("ok", _SUBJECT, f"valid until {end:%F}")


def _names(certificate: x509.Certificate) -> list[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return []
    return [name.lower() for name in names.get_values_for_type(x509.DNSName)]
