"""A client for the server on this machine, found through its configuration."""

from pathlib import Path
from urllib.parse import urlsplit

from postbay.client.client import Client
from postbay.client.errors import PostbayError
from postbay.config.files import ADMIN_KEY_FILE, ApiAddress, announced, find_data_dir


def connect(
    config_file: Path | str | None = None,
    url: str | None = None,
    key: str | None = None,
    workspace: str | None = None,
) -> Client:
    """What is left out is the local server's: its URL, the operator's key, and trust in its certificate."""
    from postbay.client.transport import check_url

    if url:
        check_url(url)
    if url and key and not (url.startswith("https:") and _is_loopback(url)):
        return Client(url, key, workspace=workspace)
    file = Path(config_file) if config_file else None
    data_dir = find_data_dir(file)
    return local_client(data_dir, announced(data_dir) or _configured(file), url, key, workspace)


def local_client(
    data_dir: Path,
    local: ApiAddress,
    url: str | None = None,
    key: str | None = None,
    workspace: str | None = None,
) -> Client:
    from postbay.client.transport import trusting_only

    url = url or local.url
    if url.rstrip("/") != local.url and not _is_loopback(url):
        raise PostbayError("Give a key with this URL: the operator's key is sent only to this machine.")
    tls = trusting_only(Path(local.certificate)) if local.certificate else None
    return Client(url, key or _operator_key(data_dir / ADMIN_KEY_FILE), workspace=workspace, tls=tls)


def _is_loopback(url: str) -> bool:
    from postbay.ports import is_loopback

    return is_loopback(urlsplit(url).hostname or "")


def _configured(file: Path | None) -> ApiAddress:
    """The slow way, for when the server is down or its data directory is another user's."""
    from postbay.config.settings import load_settings

    settings = load_settings(file)
    return ApiAddress(
        f"{settings.http.scheme}://{settings.http.listen.reachable()}",
        str(settings.tls.cert) if settings.tls.cert else None,
    )


def _operator_key(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        fix = (
            "`postbay serve` writes it at first start. Name that server's file with --config"
            if isinstance(error, FileNotFoundError)
            else "Run this as the server's user"
        )
        raise PostbayError(
            f"Cannot read the operator's key, {file}: {error.strerror}. {fix}, or give --key or POSTBAY_KEY."
        ) from None
