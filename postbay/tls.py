"""The certificate of both listeners: the configured one, followed as it is renewed, or a self-signed one."""

import logging
import os
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from postbay.config.smtp import TlsSettings
from postbay.errors import StartupError
from postbay.mail.domains import ascii_domain

log = logging.getLogger(__name__)

SELF_SIGNED_FILE = "self-signed.pem"
_SELF_SIGNED_LIFE = timedelta(days=20 * 365)


class Certificate:
    def __init__(self, chain: Path, key: Path) -> None:
        """Raises OSError when the files cannot be used."""
        self._files = (chain, key)
        self._version = self._version_on_disk()
        self._context = self._load()

    def context(self) -> ssl.SSLContext:
        """A renewal writes two files one after the other: until they match, the last good pair serves."""
        version = self._version_on_disk()
        if version != self._version:
            self._version = version
            try:
                self._context = self._load()
            except OSError as error:
                log.warning("Keeping the previous TLS certificate: %s", _describe(error))
            else:
                log.info("Loaded the new TLS certificate from %s", self._files[0])
        return self._context

    def _version_on_disk(self) -> list[tuple[int, int, int]] | None:
        try:
            return [(stat.st_ino, stat.st_ctime_ns, stat.st_size) for stat in map(os.stat, self._files)]
        except OSError:
            return None

    def _load(self) -> ssl.SSLContext:
        for path in self._files:
            path.open("rb").close()  # OpenSSL would not say which file it could not read
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_2
        context.options |= ssl.OP_NO_RENEGOTIATION
        # Outlook.com has been seen to hang up on TLS 1.3 session tickets, and few senders resume.
        context.num_tickets = 0
        context.load_cert_chain(*self._files, password="")  # or OpenSSL would ask at the terminal
        return context


def open_certificate(settings: TlsSettings, data_dir: Path, hostname: str) -> Certificate:
    own = data_dir / SELF_SIGNED_FILE
    try:
        if settings.cert and settings.key:
            return Certificate(settings.cert, settings.key)
        if not own.exists():
            _write_privately(own, _self_signed(hostname))
        return Certificate(own, own)
    except OSError as error:
        if settings.cert:
            subject, fix = f"tls.cert ({settings.cert}) and tls.key ({settings.key})", ""
        else:
            subject, fix = str(own), " Delete it to have a new one made." if own.exists() else ""
        raise StartupError(f"Cannot use {subject} for TLS: {_describe(error)}.{fix}") from error


def served_certificate(settings: TlsSettings, data_dir: Path) -> x509.Certificate:
    file = settings.cert or data_dir / SELF_SIGNED_FILE
    try:
        return x509.load_pem_x509_certificate(file.read_bytes())
    except OSError as error:
        raise StartupError(f"Cannot read the server's certificate: {_describe(error)}.") from None
    except ValueError:
        raise StartupError(f"{file} holds no PEM certificate.") from None


def _describe(error: OSError) -> str:
    if not isinstance(error, ssl.SSLError):
        return f"{error.filename}: {error.strerror}"
    if error.reason in ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED"):
        return "the key does not belong to the certificate"
    return f"expected a PEM certificate chain and a PEM key without a passphrase ({error.strerror})"


def _self_signed(hostname: str) -> bytes:
    """A key and its certificate. Senders encrypt to any certificate rather than send in the clear."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "Postbay self-signed")])
    hosts: list[x509.GeneralName] = [
        *map(x509.DNSName, dict.fromkeys([ascii_domain(hostname) or "localhost", "localhost"])),
        *(x509.IPAddress(ip_address(address)) for address in ("127.0.0.1", "::1")),
    ]
    yesterday = datetime.now(UTC) - timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
        .not_valid_before(yesterday)
        .not_valid_after(yesterday + _SELF_SIGNED_LIFE)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + certificate.public_bytes(pem)


def _write_privately(path: Path, content: bytes) -> None:
    descriptor, name = tempfile.mkstemp(dir=path.parent)  # mode 0600
    with os.fdopen(descriptor, "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(descriptor)
    Path(name).replace(path)
