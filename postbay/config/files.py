"""Finding the configuration and the local server. Client commands use this, so it imports nothing slow."""

import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from postbay.errors import StartupError

USUAL_FILES = (Path("config.toml"), Path("/etc/postbay/config.toml"))
ENV_PREFIX = "POSTBAY_"
DATA_DIR = Path("data")
ADMIN_KEY_FILE = "admin.key"
_ADDRESS_FILE = "address.json"


class ApiAddress(NamedTuple):
    url: str
    certificate: str | None  # the file that holds what the server presents over HTTPS


def find_config(file: Path | None) -> Path | None:
    return file or next((usual for usual in USUAL_FILES if usual.exists()), None)


def read_config(file: Path) -> dict[str, Any]:
    try:
        text = file.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except OSError as error:
        raise StartupError(f"Cannot read {file}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise StartupError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise StartupError(f"{file} is not valid TOML: {error}.{_odd_character(text, error)}") from None


def _odd_character(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Text pasted from a web page brings spaces and quotes that look like the plain ones."""
    for line, column in re.findall(r"line (\d+), column (\d+)", str(error)):
        char = text.split("\n")[int(line) - 1][int(column) - 1 : int(column)]
        if not char.isascii():
            return f" That character is a {unicodedata.name(char, 'special one').lower()}: type a plain one."
    return ""


def beside(file: Path | None, path: Path) -> Path:
    """A path in the configuration is relative to its file."""
    return (file.absolute().parent if file else Path.cwd()) / path.expanduser()


def find_data_dir(file: Path | None) -> Path:
    file = find_config(file)
    written = read_config(file).get("data_dir", DATA_DIR) if file else DATA_DIR
    return beside(file, Path(os.environ.get(f"{ENV_PREFIX}DATA_DIR", str(written))))


@contextmanager
def announcing(data_dir: Path, address: ApiAddress) -> Iterator[None]:
    """Tells clients on this machine where the server listens, for as long as it does."""
    file = data_dir / _ADDRESS_FILE
    file.touch(0o600)
    file.write_text(json.dumps(address._asdict()))
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def announced(data_dir: Path) -> ApiAddress | None:
    try:
        return ApiAddress(**json.loads((data_dir / _ADDRESS_FILE).read_bytes()))
    except OSError, ValueError:
        return None
