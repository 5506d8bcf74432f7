"""Our side: kafkatable, called as a user calls it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import served
from .kafka import Kafka
from .model import WARMUP_S, BenchError, Contender, Sample, extract
from .processes import Command, Processes, describe, duration
from .tools import KAFKATABLE, ROOT

_ONE_REPLICA = served.Layout(every=10_000)
_REPLAY_FLAGS = ["--from-snapshot", "none"]


@dataclass(frozen=True)
class Recording:
    """A run that passed, kept as the input of other measurements."""

    folder: Path
    prefix: str
    operations: int
    description: str


class Product:
    def __init__(self, processes: Processes) -> None:
        if not KAFKATABLE.exists():
            raise BenchError(f"{KAFKATABLE} is missing; leave out --no-build")
        self._processes = processes
        self._version = processes.run([KAFKATABLE, "--version"]).stdout.strip()
        commit = processes.run(["git", "-C", ROOT, "describe", "--always"], check=False).stdout.strip()
        if commit:
            self._version += f" ({commit})"

    def run(self, flags: Command, folder: Path, kafka: Kafka | None) -> Any:
        """Returns the summary of a run that passed its check. Without `kafka` it uses the embedded broker."""
        log = ["--kafka", kafka.address] if kafka else []
        command: Command = [KAFKATABLE, "run", *log, *flags, "-o", folder, "--format", "json"]
        summary = json.loads(self._processes.run(command).stdout)
        if summary["verdict"] != "pass":
            raise BenchError(f"`{describe(command)}` gave the verdict {summary['verdict']}")
        return summary

    def record(self, flags: Command, folder: Path, kafka: Kafka | None = None) -> Recording:
        summary = self.run([*flags, "--warmup", "0s", *(["--keep-topics"] if kafka else [])], folder, kafka)
        prefix = json.loads((folder / "run.json").read_text())["prefix"]
        return Recording(folder, prefix, summary["operations"], f"recorded by {describe(['run', *flags])}")

    def get(self, replica: str, key: str) -> int:
        return int(extract(r"(\d+)", self._processes.run([KAFKATABLE, "get", key, "--replicas", replica]).stdout))

    @contextmanager
    def empty_table(self) -> Iterator[str]:
        """Yields the address of one replica on an embedded broker."""
        with (
            served.broker(self._processes) as (kafka, _),
            served.table(self._processes, kafka, "bench", _ONE_REPLICA) as table,
        ):
            yield table.addresses

    def serving(self, kafka: Kafka, clients: int, reads: int, seconds: float) -> Contender:
        flags: Command = ["--replicas", 3, "-c", clients, "--reads", reads, "--keys", 1000]
        flags = [*flags, "-d", duration(seconds), "--warmup", duration(WARMUP_S)]

        def measure() -> Sample:
            with self._processes.folder() as folder:
                summary = self.run(flags, folder / "run", kafka)
            latency = {name: summary["latency"][name] for name in ("p50_us", "p99_us")}
            return Sample({"ops_per_s": summary["ops_per_s"], **latency})

        return Contender("kafkatable", self._version, f"{describe(['run', *flags])} on {kafka.description}", measure)

    def loadgen(self, clients: int, seconds: float) -> Contender:
        # No warm-up, so that all CPU time is spent on counted calls.
        flags: Command = ["-c", clients, "-d", duration(seconds), "--warmup", "0s", "--reads", 0]

        def measure() -> Sample:
            with self.empty_table() as replica, self._processes.folder() as folder:
                command: Command = [KAFKATABLE, "loadgen", replica, *flags, "-o", folder / "run", "--format", "json"]
                finished = self._processes.run(command)
            summary = json.loads(finished.stdout)
            return Sample(
                {"calls_per_cpu_s": summary["operations"] / finished.cpu_s, "ops_per_s": summary["ops_per_s"]}
            )

        settings = f"{describe(['loadgen', *flags])}, history included, against one replica on the embedded broker"
        return Contender("kafkatable", self._version, settings, measure)

    def _check(self, source: Command) -> tuple[float, float]:
        """Returns the checker's seconds and peak memory in MB. It ends with status 0 only if all holds."""
        with self._processes.folder() as folder:
            finished, memory_mb = self._processes.run_weighed([KAFKATABLE, "checker", *source, "-o", folder / "out"])
        return finished.wall_s, memory_mb

    def checking_files(self, recording: Recording, name: str = "kafkatable") -> Contender:
        def measure() -> Sample:
            wall_s, memory_mb = self._check([recording.folder])
            return Sample({"ops_per_s": recording.operations / wall_s, "peak_memory_mb": memory_mb})

        return Contender(name, self._version, f"checker on the run folder {recording.description}", measure)

    def checking_kafka(self, kafka: Kafka, recording: Recording, records: int) -> Contender:
        def measure() -> Sample:
            wall_s, _ = self._check(["--kafka", kafka.address, "--prefix", recording.prefix])
            return Sample({"records_per_s": records / wall_s})

        settings = f"checker --kafka on the topics {recording.description}, on {kafka.description}"
        return Contender("kafkatable", self._version, settings, measure)

    def replaying(self, kafka: Kafka, recording: Recording, records: int) -> Contender:
        def measure() -> Sample:
            with served.table(self._processes, kafka.address, recording.prefix, _ONE_REPLICA, _REPLAY_FLAGS) as table:
                return Sample({"records_per_s": records / table.ready_s})

        settings = (
            f"{describe(['replica', *_REPLAY_FLAGS])} from its start until it serves, "
            f"on the topics {recording.description}, on {kafka.description}"
        )
        return Contender("kafkatable", self._version, settings, measure)
