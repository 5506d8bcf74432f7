"""Starts, times and ends child processes."""

import os
import select
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import guard
from .model import BenchError

Command = Sequence[str | int | Path]
Environment = Mapping[str, str]


def describe(command: Command, env: Environment | None = None) -> str:
    return shlex.join([*(f"{name}={value}" for name, value in (env or {}).items()), *map(str, command)])


def duration(seconds: float) -> str:
    """As kafkatable, h2load and ghz all read it."""
    return f"{round(seconds * 1000)}ms"


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str
    wall_s: float
    cpu_s: float


@dataclass(frozen=True)
class Child:
    command: Command
    process: subprocess.Popen[bytes]
    stdout: Path
    stderr: Path
    began_s: float

    def log(self) -> str:
        return self.stderr.read_text(errors="replace")

    def failure(self, what: str) -> BenchError:
        output = self.stdout.read_text(errors="replace")
        return BenchError(f"`{describe(self.command)}` {what}\n{output[-2000:]}{self.log()[-2000:]}".strip())

    def wait(self, timeout_s: float, check: bool = True) -> Finished:
        # Popen.wait polls when it has a time-out, which would add up to 50 ms to the measured time.
        with open(os.pidfd_open(self.process.pid), "rb") as exit_event:
            if not select.select([exit_event], [], [], timeout_s)[0]:
                raise self.failure(f"did not end in {timeout_s:g} s")
        wall_s = time.monotonic() - self.began_s
        _, raw_status, usage = os.wait4(self.process.pid, 0)
        status = self.process.returncode = os.waitstatus_to_exitcode(raw_status)
        if check and status != 0:
            raise self.failure(f"ended with status {status}")
        return Finished(status, self.stdout.read_text(), self.log(), wall_s, usage.ru_utime + usage.ru_stime)

    def wait_until(self, ready: Callable[[], object], timeout_s: float = 120) -> float:
        """Returns the seconds from the child's start until it was ready."""
        while not ready():
            if self.process.poll() is not None:
                raise self.failure(f"ended with status {self.process.returncode} before it was ready")
            if time.monotonic() - self.began_s > timeout_s:
                raise self.failure(f"was not ready in {timeout_s:g} s")
            time.sleep(0.002)
        return time.monotonic() - self.began_s


class Processes:
    """Owns the children and a scratch folder. `close` or the end of this process, whichever is first, removes both."""

    def __init__(self, parent: Path) -> None:
        parent.mkdir(parents=True, exist_ok=True)
        self._scratch = tempfile.mkdtemp(prefix="scratch-", dir=parent)
        self._guard = subprocess.Popen(
            [sys.executable, "-I", guard.__file__, self._scratch],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def close(self) -> None:
        self._guard.communicate()

    def _tell_guard(self, change: int) -> None:
        assert self._guard.stdin is not None
        self._guard.stdin.write(b"%+d\n" % change)

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch) as name:
            yield Path(name)

    @contextmanager
    def start(self, command: Command, env: Environment | None = None, discard: bool = False) -> Iterator[Child]:
        """Runs the command until the block is left. With `discard`, its standard output goes to /dev/null."""
        with self.folder() as folder:
            stdout, stderr = Path(os.devnull) if discard else folder / "stdout", folder / "stderr"
            with stdout.open("wb") as out, stderr.open("wb") as err:
                began_s = time.monotonic()
                process = subprocess.Popen(
                    list(map(str, command)),
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    env={**os.environ, **(env or {})},
                    start_new_session=True,
                )
            self._tell_guard(process.pid)
            try:
                yield Child(command, process, stdout, stderr, began_s)
            finally:
                guard.end_family(process.pid)
                process.wait()
                self._tell_guard(-process.pid)

    def run(
        self,
        command: Command,
        env: Environment | None = None,
        *,
        timeout_s: float = 600,
        check: bool = True,
        discard: bool = False,
    ) -> Finished:
        with self.start(command, env, discard) as child:
            return child.wait(timeout_s, check)

    def run_weighed(
        self, command: Command, env: Environment | None = None, *, check: bool = True
    ) -> tuple[Finished, float]:
        """Also returns the peak resident memory in MB. GNU time reads it: wait4 here would count Python's own."""
        with self.folder() as folder:
            finished = self.run(["time", "-q", "-f", "%M", "-o", folder / "kib", *command], env, check=check)
            return finished, int((folder / "kib").read_text()) * 1024 / 1e6
