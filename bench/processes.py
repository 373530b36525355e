"""The processes of one server: starting, weighing and ending them."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from bench import BenchError


class Processes:
    def __init__(self, log: Path) -> None:
        self._log = log
        self._started: list[subprocess.Popen[bytes]] = []

    def start(self, *command: str | Path, cwd: Path | None = None, user: str | None = None) -> None:
        with self._log.open("ab") as log:
            self._started.append(
                subprocess.Popen(
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, cwd=cwd, user=user
                )
            )

    def require_alive(self) -> None:
        for process in self._started:
            if process.poll() is not None:
                raise BenchError(f"the server ended with status {process.returncode}")

    def log_tail(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-15:])

    def memory(self) -> int:
        """Bytes, with descendants. Proportional set size counts a page that they share only once."""
        sizes = (re.search(r"^Pss: +(\d+)", _proc(pid, "smaps_rollup"), re.M) for pid in self._pids())
        return sum(int(size[1]) * 1024 for size in sizes if size)

    def cpu_seconds(self) -> float:
        """In user and system mode, with descendants, those that have ended too."""
        ticks = (_proc(pid, "stat").rpartition(")")[2].split()[11:15] for pid in self._pids())
        return sum(int(count) for counts in ticks for count in counts) / os.sysconf("SC_CLK_TCK")

    def signal_all(self, number: signal.Signals) -> None:
        for pid in self._pids():
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def stop(self, grace: float, by: signal.Signals = signal.SIGTERM) -> None:
        pids = self._pids()
        for process in self._started:
            process.send_signal(by)
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace)
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for process in self._started:
            process.wait()
        self._started.clear()

    def _pids(self) -> list[int]:
        parents = {
            int(entry.name): int(stat.rpartition(")")[2].split()[1])
            for entry in Path("/proc").glob("[0-9]*")
            if (stat := _proc(int(entry.name), "stat"))
        }
        pids = [process.pid for process in self._started if process.returncode is None]
        for pid in pids:
            pids.extend(child for child, parent in parents.items() if parent == pid)
        return pids


def _proc(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text()
    except OSError:  # It has just ended.
        return ""
