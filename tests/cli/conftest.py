import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from postbay.testing import start


class Command:
    """The real `postbay`, run in a folder of its own, which finds its server as a user's would."""

    def __init__(self, folder, data_dir):
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("POSTBAY_")}
        self.environment = inherited | {"TZ": "UTC", "PYTHONUTF8": "1", "PYTHONWARNINGS": "error"}
        for name in "COLUMNS", "NO_COLOR", "PYTHONUNBUFFERED":
            self.environment.pop(name, None)
        self.config = folder.parent / "config.toml"
        self.config.write_text(f'data_dir = "{data_dir}"\n')
        self.environment["POSTBAY_CONFIG"] = str(self.config)

    def start(self, *words, env=None, **streams):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen(
            [sys.executable, "-m", "postbay", *map(str, words)],
            cwd=self.folder,
            env=self.environment | (env or {}),
            **streams,
        )

    def run(self, *words, input=b"", env=None):
        with self.start(*words, env=env) as process:
            out, errors = process.communicate(input)
        return process.returncode, out, errors.decode()

    def __call__(self, *words, **options):
        status, out, errors = self.run(*words, **options)
        assert status == 0, errors
        return out.decode()

    def on_terminal(self, *words, columns=120):
        screen, device = pty.openpty()
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        with self.start(*words, stdout=device, stderr=device), os.fdopen(screen, "rb", buffering=0) as output:
            os.close(device)
            shown = b""
            with suppress(OSError):  # how Linux says that the other end has closed
                while chunk := output.read(65536):
                    shown += chunk
        return shown.decode().replace("\r\n", "\n")


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cli") / "data"


@pytest.fixture(scope="module")
def captured(data_dir):
    with start(data_dir=data_dir) as postbay:
        yield postbay


@pytest.fixture
def cli(captured, data_dir, tmp_path):
    (tmp_path / "here").mkdir()
    return Command(tmp_path / "here", data_dir)
