"""Measures a command together with every process that it starts. Linux only.

The measuring is done in a small process of its own, because a child's ru_maxrss starts at the size of its parent.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PR_SET_CHILD_SUBREAPER = 36
SAMPLE_S = 0.05


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_bytes: int


class Failed(Exception):
    """A command failed, or its output is wrong."""


def measure(command: list[str], folder: Path) -> Usage:
    """Runs the command in the folder."""
    done = subprocess.run(
        [sys.executable, "-S", __file__, *command], cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise Failed(f"exit status {done.returncode}\n{done.stderr[-3000:].strip()}")
    return Usage(*json.loads(done.stdout))


def resident_bytes(session: int) -> dict[str, int]:
    sizes = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            if os.getsid(int(pid)) == session:
                sizes[pid] = int(Path("/proc", pid, "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return sizes


def sample(session: int, totals: list[int]) -> None:
    # A process counts from its second sample on: between fork and exec it shows its parent's pages as its own.
    before: dict[str, int] = {}
    while True:
        now = resident_bytes(session)
        totals.append(sum(size for pid, size in now.items() if pid in before))
        before = now
        time.sleep(SAMPLE_S)


def supervise(command: list[str]) -> int:
    # PySpark exits without waiting for its JVM. Adopting orphans is what brings their usage here.
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0):
        raise OSError("cannot adopt orphaned processes")
    peaks: list[int] = []
    cpu = 0.0
    start = time.perf_counter()
    pid = os.posix_spawnp(command[0], command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)], setsid=True)
    threading.Thread(target=sample, args=(pid, peaks), daemon=True).start()
    try:
        with suppress(ChildProcessError):
            while True:
                ended, status, usage = os.wait4(-1, 0)
                if ended == pid:
                    wall, code = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
                cpu += usage.ru_utime + usage.ru_stime
                peaks.append(usage.ru_maxrss * 1024)
    except KeyboardInterrupt:
        os.killpg(pid, signal.SIGKILL)
        raise
    print(json.dumps(Usage(wall, cpu, max(peaks))))
    return code if code >= 0 else 128 - code


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1:]))
