import json
import re
import subprocess

import pytest

from postbay.cli.banner import banner
from tests.operations.certificates import write_certificate
from tests.support.server import running


def test_the_sign_in_link_is_shown_only_on_a_terminal(shared_server):
    logged, seen = (banner(shared_server.running, capture=False, on_terminal=one) for one in (False, True))
    assert f"{shared_server.url}/sign-in/" in seen
    assert "/sign-in/" not in logged
    assert shared_server.key not in logged + seen


def test_capture_mode_is_named(shared_server):
    assert "capture mode" in banner(shared_server.running, capture=True, on_terminal=False)


@pytest.mark.external
@pytest.mark.parametrize("certificate", [None, "self-signed", "configured"])
def test_the_swaks_and_curl_lines_work_as_pasted(tmp_path, dns, certificate):
    tls = write_certificate(tmp_path, "mx.example.com") if certificate == "configured" else {}
    with running(tmp_path / "l'été $HOME", dns, http={"tls": bool(certificate)}, tls=tls) as server:
        text = banner(server.running, capture=False, on_terminal=False)
        for line in re.findall(r"^ +((?:swaks|curl) .*)", text, re.MULTILINE):
            pasted = subprocess.run(
                line, shell=True, check=True, capture_output=True, stdin=subprocess.DEVNULL
            )
    assert [email["envelope"]["mail_from"] for email in json.loads(pasted.stdout)["items"]] == [
        "you@localhost"
    ]
