#!/usr/bin/env python3
"""Times every command as users call it, on small inputs and on large ones, against the embedded broker.

Writes results/scale.csv, replacing only the cases that it measures. Each figure is one run. The largest cases need
about 20 GB of disk.
"""

import argparse
import csv
import json
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sidebyside import served, tools
from sidebyside.model import BenchError
from sidebyside.processes import Processes
from sidebyside.served import Layout, Served

MANY_KEYS = 10**12
# Per case: the table, and the flags of the load that makes it.
CASES: dict[str, tuple[Layout, str]] = {
    "small": (Layout(100), "-c 8 -n 1000"),
    "2M-operations": (Layout(10_000), "-c 512 -n 2000000"),
    "20M-operations": (Layout(10_000), "-c 512 -n 20000000"),
    "1M-keys": (Layout(500_000), f"-c 512 -n 1500000 --reads 0 --keys {MANY_KEYS}"),
    "10M-keys": (Layout(5_000_000), f"-c 512 -n 15000000 --reads 0 --keys {MANY_KEYS}"),
    "long-keys": (Layout(2000), "-c 64 -n 10000 --key-bytes 60000"),
    "10k-clients": (Layout(10_000), "-c 10000 -n 1000000"),
    "X-of-1": (Layout(1), "-c 512 -n 500000"),
    "100k-snapshots": (Layout(1), "-c 1 -d 330s --keys 3"),
    "small-strings": (Layout(100, "strings"), "-c 8 -n 1000"),
    "1M-strings": (Layout(500_000, "strings"), f"-c 512 -n 1100000 --reads 0 --keys {MANY_KEYS}"),
    "10M-strings": (Layout(5_000_000, "strings"), f"-c 512 -n 11000000 --reads 0 --keys {MANY_KEYS}"),
    "long-values": (Layout(500, "strings"), "-c 16 -n 2000 --keys 200 --value-bytes 524288"),
    "small-shards": (Layout(100, shards=4), "-c 8 -n 1000"),
    "1M-keys-4-shards": (Layout(125_000, shards=4), f"-c 512 -n 1500000 --reads 0 --keys {MANY_KEYS}"),
    "10M-keys-4-shards": (Layout(1_250_000, shards=4), f"-c 512 -n 15000000 --reads 0 --keys {MANY_KEYS}"),
    "40-shards": (Layout(1000, shards=40), "-c 512 -n 200000"),
}
COLUMNS = ["case", "command", "seconds", "peak_mb", "input"]
OUTPUT = tools.ROOT / "results" / "scale.csv"

Line = dict[str, str]


class Case:
    """One table, and the timings of the commands on it."""

    def __init__(self, processes: Processes, folder: Path, name: str) -> None:
        self._processes, self._folder, self._name = processes, folder, name
        self._layout, self._load = CASES[name]
        self._lines: list[Line] = []

    def measure(self) -> list[Line]:
        with served.broker(self._processes) as (kafka, _):
            with self._serving("replica, new table", kafka) as table:
                self._time("loadgen", "loadgen", table.addresses, *self._load.split(), "-o", self._folder / "run")
            with self._serving("replica, restart", kafka) as table:
                self._read(table)
            self._maintain(kafka)
        summary = json.loads((self._folder / "run" / "summary.json").read_text())
        size = f"{self._layout}, {self._load}: {summary['compared']['snapshots']} snapshots"
        return [{**line, "input": size} for line in self._lines]

    def _note(self, label: str, seconds: float, peak_mb: float) -> None:
        print(f"{self._name:18} {label:24} {seconds:9.3f} s {peak_mb:8.0f} MB", flush=True)
        self._lines.append(
            {"case": self._name, "command": label, "seconds": f"{seconds:.3f}", "peak_mb": f"{peak_mb:.0f}"}
        )

    def _time(self, label: str, *words: str | int | Path) -> None:
        """Any status but 0 ends the benchmark, so each check here has passed."""
        finished, peak_mb = self._processes.run_weighed([tools.KAFKATABLE, *words])
        self._note(label, finished.wall_s, peak_mb)

    @contextmanager
    def _serving(self, label: str, kafka: str) -> Iterator[Served]:
        with served.table(self._processes, kafka, "t", self._layout) as table:
            self._note(label, table.ready_s, served.peak_mb(table.pids))
            yield table

    def _read(self, table: Served) -> None:
        replicas = ["--replicas", table.addresses, "--timeout", "60s"]
        write, read = ("inc", "get") if self._layout.table == "counters" else ("set", "lookup")
        self._time(write, write, "k", 1, *replicas)
        self._time(read, read, "k", *replicas)
        self._time("scan", "scan", "--format", "json", *replicas)
        self._watch(replicas)
        self._time("debug", "debug", "--format", "json", *replicas)

    def _watch(self, replicas: list[str]) -> None:
        """Until it has printed every shard's whole state, which is a line each."""
        with self._processes.start([tools.KAFKATABLE, "watch", "--format", "json", *replicas]) as watch:
            lines = 0

            def has_all() -> bool:
                nonlocal lines
                lines += output.read().count(b"\n")
                return lines >= self._layout.shards

            with watch.stdout.open("rb") as output:
                self._note("watch", watch.wait_until(has_all), served.peak_mb([watch.process.pid]))

    def _maintain(self, kafka: str) -> None:
        run, audit = self._folder / "run", self._folder / "audit"
        table = ["--kafka", kafka, "--prefix", "t"]
        self._time("export", "export", *table, "-o", run / "log")
        self._time("checker, run folder", "checker", run)
        self._time("checker --log", "checker", "--log", run / "log", "-o", audit)
        self._time("compare", "compare", run, run)
        self._time("topics trim", "topics", "trim", *table, "--yes")
        self._time("topics restore", "topics", "restore", run / "log", "--kafka", kafka, "--prefix", "new")
        if self._name == "small":
            self._time("--version", "--version")
            self._time("run -n 1", "run", "-n", 1, "-o", self._folder / "empty")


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
