"""Cleans up after the benchmark, even one that was killed with SIGKILL.

Run as `guard.py FOLDER`, it reads `+PID` when the benchmark starts a child and `-PID` when it has ended it. Its input
closes when the benchmark dies. It then ends the children that are left, and deletes the folder.
"""

import contextlib
import os
import shutil
import signal
import sys
import time
from pathlib import Path


def _family(leader: int) -> list[int]:
    """The live processes in the POSIX session of `leader`, which holds also those that took a group of their own."""
    members = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError):
            state, _, _, sid = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()[:4]
            if int(sid) == leader and state != b"Z":
                members.append(int(pid))
    return members


def end_family(leader: int) -> None:
    """Kills a child that was started with setsid, and all that it started."""
    while members := _family(leader):
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def main() -> None:
    leaders: set[int] = set()
    for change in map(int, sys.stdin):
        if change > 0:
            leaders.add(change)
        else:
            leaders.discard(-change)
    for leader in leaders:
        end_family(leader)
    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
