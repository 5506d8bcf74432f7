#!/usr/bin/env python3
"""Times every command as users call it, on small inputs and on large ones, against the embedded broker.

Writes results/scale.csv, replacing only the cases that it measures. Each figure is one run. The largest cases need
about 10 GB of disk.
"""

import argparse
import csv
import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sidebyside import tools
from sidebyside.model import BenchError, extract
from sidebyside.ports import HOST, accepts, free_ports
from sidebyside.processes import Child, Command, Processes

MANY_KEYS = 10**12
# Per case: X, and the flags of the load that makes the table.
CASES: dict[str, tuple[int, str]] = {
    "small": (100, "-c 8 -n 1000"),
    "2M-operations": (10_000, "-c 512 -n 2000000"),
    "20M-operations": (10_000, "-c 512 -n 20000000"),
    "1M-keys": (500_000, f"-c 512 -n 1500000 --reads 0 --keys {MANY_KEYS}"),
    "10M-keys": (5_000_000, f"-c 512 -n 15000000 --reads 0 --keys {MANY_KEYS}"),
    "long-keys": (2000, "-c 64 -n 10000 --key-bytes 60000"),
    "10k-clients": (10_000, "-c 10000 -n 1000000"),
    "X-of-1": (1, "-c 512 -n 500000"),
    "100k-snapshots": (1, "-c 1 -d 330s --keys 3"),
}
COLUMNS = ["case", "command", "seconds", "peak_mb", "input"]
OUTPUT = tools.ROOT / "results" / "scale.csv"

Line = dict[str, str]


class Case:
    """One table, and the timings of the commands on it."""

    def __init__(self, processes: Processes, folder: Path, name: str) -> None:
        self._processes, self._folder, self._name = processes, folder, name
        self._every, self._load = CASES[name]
        self._kafka, self._replica = (f"{HOST}:{port}" for port in free_ports(2))
        self._lines: list[Line] = []

    def measure(self) -> list[Line]:
        port = int(self._kafka.split(":")[1])
        command: Command = [tools.KAFKATABLE, "broker", "--port", port, "--data", self._folder / "data"]
        with self._processes.start(command) as broker:
            broker.wait_until(lambda: accepts(port))
            with self._serving("replica, new table"):
                self._fill()
            with self._serving("replica, restart"):
                self._read()
            self._maintain()
        summary = json.loads((self._folder / "run" / "summary.json").read_text())
        size = f"X = {self._every}, {self._load}: {summary['compared']['snapshots']} snapshots"
        return [{**line, "input": size} for line in self._lines]

    def _note(self, label: str, seconds: float, peak_mb: float) -> None:
        print(f"{self._name:15} {label:24} {seconds:9.3f} s {peak_mb:8.0f} MB", flush=True)
        self._lines.append(
            {"case": self._name, "command": label, "seconds": f"{seconds:.3f}", "peak_mb": f"{peak_mb:.0f}"}
        )

    def _time(self, label: str, *words: str | int | Path) -> None:
        """Any status but 0 ends the benchmark, so each check here has passed."""
        finished, peak_mb = self._processes.run_weighed([tools.KAFKATABLE, *words])
        self._note(label, finished.wall_s, peak_mb)

    @contextmanager
    def _serving(self, label: str) -> Iterator[None]:
        port = self._replica.split(":")[1]
        with self._processes.start([tools.KAFKATABLE, "replica", self._kafka, "r1", port, self._every, "t"]) as replica:
            self._note(label, replica.wait_until(lambda: re.search(r"\bserving\b", replica.log())), peak_of(replica))
            yield

    def _fill(self) -> None:
        run = self._folder / "run"
        self._time("loadgen", "loadgen", self._replica, *self._load.split(), "-o", run)

    def _read(self) -> None:
        replicas = ["--replicas", self._replica, "--timeout", "60s"]
        self._time("inc", "inc", "k", 1, *replicas)
        self._time("get", "get", "k", *replicas)
        self._time("scan", "scan", "--format", "json", *replicas)
        self._time("debug", "debug", "--format", "json", *replicas)

    def _maintain(self) -> None:
        run, audit = self._folder / "run", self._folder / "audit"
        table = ["--kafka", self._kafka, "--prefix", "t"]
        self._time("export", "export", *table, "-o", run / "log")
        self._time("checker, run folder", "checker", run)
        self._time("checker --log", "checker", "--log", run / "log", "-o", audit)
        self._time("compare", "compare", run, run)
        self._time("topics trim", "topics", "trim", *table, "--yes")
        self._time("topics restore", "topics", "restore", run / "log", "--kafka", self._kafka, "--prefix", "new")
        if self._name == "small":
            self._time("--version", "--version")
            self._time("run -n 1", "run", "-n", 1, "-o", self._folder / "empty")


def peak_of(child: Child) -> float:
    status = Path(f"/proc/{child.process.pid}/status").read_text()
    return int(extract(r"VmHWM:\s*(\d+)", status)) * 1024 / 1e6


def save(name: str, lines: list[Line]) -> None:
    earlier = list(csv.DictReader(OUTPUT.read_text().splitlines())) if OUTPUT.exists() else []
    kept = [line for line in earlier if line["case"] in CASES and line["case"] != name]
    OUTPUT.parent.mkdir(exist_ok=True)
    with OUTPUT.open("w", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted([*kept, *lines], key=lambda line: list(CASES).index(line["case"])))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES), metavar="CASE")
    parser.add_argument("--no-build", action="store_true", help="use target/release/kafkatable as it is")
    arguments = parser.parse_args()
    try:
        with closing(Processes(tools.BUILT)) as processes:
            tools.require("time")
            if not arguments.no_build:
                tools.build_kafkatable(processes)
            for name in arguments.only:
                with processes.folder() as folder:
                    save(name, Case(processes, folder, name).measure())
    except BenchError as error:
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
