import importlib
import subprocess
import sys

import pytest

from fuzz import TARGETS

pytestmark = pytest.mark.sqlite_only

# Inputs that once broke an invariant.
FINDINGS = [
    pytest.param("query", "ᏣᎳᎩ ꮳꮃꭹ".encode(), id="Cherokee, which folds to upper case, is found"),
]


@pytest.mark.parametrize(("name", "data"), FINDINGS)
def test_what_fuzzing_found_stays_mended(name, data):
    importlib.import_module(f"fuzz.{name}").check(data)


@pytest.mark.external
@pytest.mark.parametrize("name", TARGETS)
def test_a_short_seeded_run_breaks_no_invariant(tmp_path, pytestconfig, name):
    command = [sys.executable, "-m", "fuzz", name, tmp_path, "-seed=1", "-runs=2000"]
    done = subprocess.run(
        command, cwd=pytestconfig.rootpath, capture_output=True, text=True, errors="replace"
    )
    assert done.returncode == 0 and "Done 2000 runs" in done.stderr, done.stdout + done.stderr[-3000:]
