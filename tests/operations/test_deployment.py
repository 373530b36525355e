"""The Dockerfile is carried out in a temporary folder. That takes root, but no container engine."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.server import eventually

pytestmark = pytest.mark.external

PROJECT = Path(__file__).parents[2]


class Image:
    def __init__(self, root):
        self.root = root
        self.steps = {}
        self.folder = root
        for line in self._moved((PROJECT / "Dockerfile").read_text()).splitlines():
            if line and not line.startswith("#"):
                self._carry_out(*line.split(" ", 1))

    def _moved(self, text):
        return re.sub(r'(?<=[ ="])/(?=src|opt|var)', f"{self.root}/", text)

    def _carry_out(self, instruction, rest):
        self.steps[instruction] = rest
        if instruction == "WORKDIR":
            self.folder = Path(rest)
            self.folder.mkdir(parents=True, exist_ok=True)
        elif instruction == "COPY":
            *sources, target = rest.split()
            for source in sources:
                self._copy(source, self.folder / target)
        elif instruction == "RUN":
            path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
            subprocess.run(rest, shell=True, check=True, cwd=self.folder, env=os.environ | {"PATH": path})

    def _copy(self, source, target):
        assert f"!{source}" in (PROJECT / ".dockerignore").read_text().split()
        if (PROJECT / source).is_dir():
            shutil.copytree(PROJECT / source, target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            copy = Path(shutil.copy(PROJECT / source, target))
            copy.write_text(self._moved(copy.read_text()))

    def environment(self):
        return dict(one.split("=") for one in self.steps["ENV"].replace("$PATH", os.environ["PATH"]).split())

    def as_its_user(self, command):
        """Docker lets any user bind port 25. This interpreter may be in a folder closed to that user."""
        user, group = self.steps["USER"].split(":")
        allowed = "+net_bind_service,+dac_read_search"
        identity = [f"--reuid={user}", f"--regid={group}", "--clear-groups"]
        return ["setpriv", *identity, f"--inh-caps={allowed}", f"--ambient-caps={allowed}", *command]


@pytest.fixture
def image():
    with tempfile.TemporaryDirectory() as root:
        Path(root).chmod(0o755)
        yield Image(Path(root))


def test_the_dockerfiles_steps_give_a_server_that_receives_mail_and_trusts_no_network(image):
    place = {
        "cwd": image.folder,
        "env": image.environment() | {"POSTBAY_DOMAINS": "example.com"},
        "text": True,
    }
    only_loopback = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    start = [*only_loopback, *image.as_its_user(json.loads(image.steps["CMD"]))]
    with subprocess.Popen(start, stdout=subprocess.PIPE, **place) as server:

        def inside(*command):
            entering = ["nsenter", f"--target={server.pid}", "--net", *image.as_its_user(command)]
            return subprocess.run(entering, capture_output=True, stdin=subprocess.DEVNULL, **place)

        try:
            assert "receiving mail for example.com" in server.stdout.readline()
            health_check = json.loads(image.steps["HEALTHCHECK"].partition("CMD ")[2])
            eventually(lambda: inside(*health_check).returncode == 0)
            sent = inside("swaks", "-s", "127.0.0.1:25", "-f", "you@localhost", "-t", "support@example.com")
            assert sent.returncode == 0, sent.stdout
            (email,) = json.loads(inside("postbay", "emails", "list", "--json").stdout)["items"]
            assert "trusted" not in email["status_reason"]
            assert "https_required" in inside("curl", "http://127.0.0.1:8025/healthz").stdout
        finally:
            server.terminate()
    assert server.returncode == 0
    assert (Path(image.steps["VOLUME"]) / "postbay.db").stat().st_uid != 0


def test_systemd_accepts_the_unit_and_finds_it_hardened(tmp_path):
    unit = tmp_path / "postbay.service"
    text = (PROJECT / "deploy/postbay.service").read_text()
    unit.write_text(text.replace("/opt/postbay/bin", str(Path(sys.executable).parent)))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (verified.returncode, unit.name in verified.stderr) == (0, False)
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)
