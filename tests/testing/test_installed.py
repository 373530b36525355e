"""Postbay as others get it: built, installed, and run outside the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import mail, running_process

pytestmark = pytest.mark.external

CHECKOUT = Path(__file__).parents[2]

APPLICATION = """\
import smtplib
from email.message import EmailMessage

def request_reset(user, smtp_host, smtp_port):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "accounts@shop.example", user, "Reset your password"
    message.set_content("Open https://shop.example/reset?token=abc123 within an hour.")
    message.add_alternative('<a href="https://shop.example/reset?token=abc123">Reset</a>', subtype="html")
    with smtplib.SMTP(smtp_host, smtp_port, "shop") as smtp:
        smtp.login("apikey", "secret")
        smtp.send_message(message)
"""

ITS_TEST = """\
from shop import request_reset


def test_password_reset(postbay):
    request_reset("customer@mail.example", postbay.smtp_host, postbay.smtp_port)

    email = postbay.wait_for(to="customer@mail.example", subject="Reset your password")

    assert email.sender.address == "accounts@shop.example"
    assert email.links[0].url.startswith("https://shop.example/reset?token=")
"""

# Stops any attempt to leave this machine before it is made, and fails the run.
OFFLINE = """\
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto") and arguments[1][0] != "127.0.0.1":
        os._exit(70)
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1":
        os._exit(70)

sys.addaudithook(refuse)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def install(tmp_path_factory):
    """Installs into one fresh environment, so that the dependencies are fetched once."""
    environment = tmp_path_factory.mktemp("installed")
    run(sys.executable, "-m", "venv", "--without-pip", environment)

    def pip(*words):
        return run(sys.executable, "-m", "pip", "--python", environment / "bin/python", *words)

    def install(*requirements):
        pip("uninstall", "--yes", "postbay")
        pip("install", "--no-compile", "-c", CHECKOUT / "requirements.txt", *requirements)
        return environment / "bin"

    return install


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


@pytest.fixture
def repository(tmp_path):
    """A repository of the files as they are now, less those that git ignores."""
    copy = tmp_path / "repository"
    for name in run("git", "ls-files", "-coz", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@postbay.test"]
    for words in ["init"], ["add", "."], [*author, "commit", "-m", "Copy"]:
        run("git", *words, cwd=copy)
    return f"git+{copy.as_uri()}"


@pytest.mark.parametrize("source", ["repository", "wheel"])
def test_an_installed_copy_receives_and_shows_mail(source, request, install, tmp_path, dns, monkeypatch):
    postbay = install(request.getfixturevalue(source)) / "postbay"
    monkeypatch.chdir(tmp_path)
    with running_process(tmp_path / "data", dns, command=[postbay]) as server:
        id = server.send(raw := mail(subject="Installed"))
        found = run(postbay, "emails", "search", "installed", "--json", "--config", server.config)
        assert [item["id"] for item in json.loads(found)["items"]] == [id]
        run(postbay, "emails", "download-eml", id, "--config", server.config)
    assert (tmp_path / f"{id}.eml").read_bytes() == raw


def test_another_project_tests_its_password_reset_mail_offline(install, wheel, tmp_path):
    programs = install(wheel, "pytest")
    for name, content in ("shop", APPLICATION), ("test_shop", ITS_TEST), ("conftest", OFFLINE):
        (tmp_path / f"{name}.py").write_text(content)
    assert "1 passed" in run(programs / "pytest", "-W", "error", cwd=tmp_path)
    assert ITS_TEST in (CHECKOUT / "docs/python.md").read_text()
