import importlib
import subprocess
import sys

import pytest

from fuzz import TARGETS
from postbay.mail.reading.compact import compact

pytestmark = pytest.mark.sqlite_only

# Inputs that once broke an invariant.
FINDINGS = [
    pytest.param("query", "ᏣᎳᎩ ꮳꮃꭹ".encode(), id="Cherokee, which folds to upper case, is found"),
    pytest.param("reading", b"<pre>a&#13;b&#12;c", id="an entity puts no control into preformatted text"),
    pytest.param("reading", b'<a href="https://a.example/&#13;b\xc2\x9b">c</a>', id="nor into a link"),
]


@pytest.mark.parametrize(("name", "data"), FINDINGS)
def test_what_fuzzing_found_stays_mended(name, data):
    importlib.import_module(f"fuzz.{name}").check(data)


def test_a_link_on_the_same_line_as_the_attribution_is_kept():
    html = (
        'Online: <a href="https://example.org/a">here</a> On Tue, 1 Jul 2025 at 10:52, Support '
        "&lt;support@example.org&gt; wrote:<blockquote type=cite>Where?</blockquote>"
    )
    body = compact(None, html)
    assert (body.text, body.links) == ("Online: here [1]", ["https://example.org/a"])


@pytest.mark.external
@pytest.mark.parametrize("name", TARGETS)
def test_a_short_seeded_run_breaks_no_invariant(tmp_path, pytestconfig, name):
    command = [sys.executable, "-m", "fuzz", name, tmp_path, "-seed=1", "-runs=2000"]
    done = subprocess.run(
        command, cwd=pytestconfig.rootpath, capture_output=True, text=True, errors="replace"
    )
    assert done.returncode == 0 and "Done 2000 runs" in done.stderr, done.stdout + done.stderr[-3000:]
