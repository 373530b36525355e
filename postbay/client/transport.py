"""One HTTP exchange. The standard library's client, because httpx alone takes 150 ms to import."""

import http.client
import json
import re
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from postbay.client.errors import ApiError, PostbayError, Unreachable

_CHUNK_BYTES = 256 * 1024
_FIRST_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def check_url(url: str) -> SplitResult:
    with suppress(ValueError):
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port  # a bad port raises
        if parts.scheme in ("http", "https") and host and not parts.username:
            return parts
    raise PostbayError("The server's URL must look like http://127.0.0.1:8025 or https://HOST.")


def trusting_only(file: Path) -> ssl.SSLContext | None:
    """None, which leaves it to the system's authorities, when this user cannot read the file."""
    try:
        own = _FIRST_CERTIFICATE.search(file.read_text(encoding="latin-1"))
    except OSError:
        return None
    if not own:
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False  # it names the public host, and we come by the local address
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the certificate itself, not its issuer
    context.load_verify_locations(cadata=own[0])
    return context


class Transport:
    """Holds no connection, so threads can share it. It follows no redirect: the key goes nowhere else."""

    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        parts = check_url(url)
        self._url, self._host, self._prefix = url, parts.netloc, parts.path
        self._tls = (tls or ssl.create_default_context()) if parts.scheme == "https" else None

    def exchange(
        self, method: str, target: str, headers: Mapping[str, str], body: bytes | None, timeout: float
    ) -> Iterator[bytes]:
        """The body of a successful answer, in pieces."""
        with self._naming_the_cause(), closing(self._connection(timeout)) as connection:
            connection.connect()
            with suppress(ConnectionError):  # a refusal can come before the whole body is sent
                connection.request(method, self._prefix + target, body, headers)
            with connection.getresponse() as response:
                if response.status >= 300:
                    raise self._refusal(response)
                while chunk := response.read(_CHUNK_BYTES):
                    yield chunk
                if response.length:
                    raise Unreachable(f"The answer from {self._url} was cut short.")

    def _connection(self, timeout: float) -> http.client.HTTPConnection:
        if self._tls:
            return http.client.HTTPSConnection(self._host, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(self._host, timeout=timeout)

    def _refusal(self, response: http.client.HTTPResponse) -> PostbayError:
        try:
            return ApiError(response.status, json.loads(response.read())["error"])
        except ValueError, KeyError, TypeError:
            if response.status == 413:  # often from a proxy, and not worth trying again
                message = "The request is larger than the server, or a proxy before it, allows."
                return ApiError(413, {"code": "too_large", "message": message})
            moved = f", to {location}" if (location := response.getheader("location")) else ""
            answer = f"{response.status} {response.reason}{moved}"
            return Unreachable(f"The answer from {self._url} is not Postbay's: {answer}.")

    @contextmanager
    def _naming_the_cause(self) -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            fix = "To trust a self-signed certificate, name its file in SSL_CERT_FILE."
            raise Unreachable(f"Cannot trust {self._url}: {error.verify_message}. {fix}") from None
        except ConnectionRefusedError:
            fix = "Start it with `postbay serve`, or correct the URL."
            raise Unreachable(f"No server is listening at {self._url}. {fix}") from None
        except (OSError, UnicodeError, http.client.HTTPException) as error:
            cause = getattr(error, "strerror", None) or str(error).strip()
            raise Unreachable(f"No answer from {self._url}: {cause}.") from None
