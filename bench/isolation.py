"""Namespaces that keep the benchmark off the network and let none of its processes outlive it."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import BenchError

SCRATCH_VARIABLE = "BENCH_SCRATCH"
"""Set only inside the namespaces."""

# The system's resolver is OpenDMARC's only one. The shell stays as process 1, to reap orphans.
_SET_UP = (
    f'ip link set lo up && mount --bind "${SCRATCH_VARIABLE}/resolv.conf" /etc/resolv.conf && "$@"; exit $?'
)


def run_isolated(parent: Path) -> int:
    """Runs this command again with only loopback and a new scratch folder under `parent`."""
    path = f"{os.environ['PATH']}:/usr/sbin:/sbin"
    if not all(shutil.which(program, path=path) for program in ("unshare", "ip")):
        raise BenchError("the benchmark needs Linux with unshare and ip: apt-get install util-linux iproute2")
    _require_disk(parent)
    command = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    if os.geteuid() != 0:
        command.append("--map-root-user")
    command += ["sh", "-c", _SET_UP, "sh", sys.executable, "-m", "bench", *sys.argv[1:]]
    # Settings from the environment would replace the defaults that are being measured.
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("POSTBAY_", "MP_"))}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="postbay-bench-", dir=parent.resolve()) as scratch:
        Path(scratch).chmod(0o755)  # Postfix works under its own user.
        Path(scratch, "resolv.conf").write_text("nameserver 127.0.0.1\n")
        environment |= {"PATH": path, SCRATCH_VARIABLE: scratch}
        return subprocess.run(command, env=environment).returncode


def is_real_root() -> bool:
    """False in a user namespace that maps one user, where nothing can switch to another."""
    return int(Path("/proc/self/uid_map").read_text().split()[2]) > 1


def _require_disk(folder: Path) -> None:
    if not folder.is_dir():
        raise BenchError(f"{folder} is not a folder; name another with --scratch")
    kind = subprocess.check_output(["stat", "--file-system", "--format=%T", folder], text=True).strip()
    if kind in ("tmpfs", "ramfs"):
        raise BenchError(f"{folder} is in memory, where a sync is free; name a folder on disk with --scratch")
