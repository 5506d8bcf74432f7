#!/usr/bin/env python3
"""Measures strings against counters, and four shards against one: throughput, CPU per operation, and the keys' spread.

The tables take turns, so a drift of the machine falls on each alike. Figures are medians, and go to
results/shapes.csv, or to results/shapes-kafka.csv with --kafka.
"""

import argparse
import csv
import json
import sys
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from statistics import median

from sidebyside import kafka, served, tools
from sidebyside.model import BenchError
from sidebyside.processes import Command, Processes, duration
from sidebyside.served import Layout, Served

FEW_KEYS = 1000
# A third of the incs on a new key are refused, so this fill leaves about 1,000,000.
MANY_KEYS, FILL = 1_150_000, 3_500_000
JVM_WARMUP_ROUNDS = 3

Figures = dict[str, float]


@dataclass(frozen=True)
class Case:
    name: str
    layout: Layout
    keys: int
    clients: int = 512


# A quarter of the keys in a snapshot four times as often: both write the same bytes per operation.
CASES = [
    Case("counters", Layout(10_000), FEW_KEYS),
    Case("strings", Layout(10_000, "strings"), FEW_KEYS),
    Case("1-shard", Layout(1_000_000), MANY_KEYS),
    Case("4-shards", Layout(250_000, shards=4), MANY_KEYS),
    Case("4-shards-2048-clients", Layout(250_000, shards=4), MANY_KEYS, clients=2048),
]


@dataclass(frozen=True)
class Bench:
    processes: Processes
    broker_pids: list[int]

    def load(self, case: Case, table: Served, flags: Command) -> Figures:
        """All CPU time of each part while the load ran, per operation."""
        before = [served.cpu_s(table.pids), served.cpu_s(self.broker_pids)]
        with self.processes.folder() as folder:
            command: Command = [tools.KAFKATABLE, "loadgen", table.addresses, "-c", case.clients, "--keys", case.keys]
            finished = self.processes.run([*command, *flags, "-o", folder / "run", "--format", "json"])
        after = [served.cpu_s(table.pids), served.cpu_s(self.broker_pids)]
        summary = json.loads(finished.stdout)
        if summary["errors"] > 0:
            raise BenchError(f"{case.name}: {summary['errors']} operations were never answered")
        seconds = [after[0] - before[0], after[1] - before[1], finished.cpu_s]
        parts = zip(["replicas_us", "brokers_us", "loadgen_us", "total_us"], [*seconds, sum(seconds)], strict=True)
        return {"ops_per_s": summary["ops_per_s"], **{name: s * 1e6 / summary["operations"] for name, s in parts}}


def describe(case: Case, table: Served, samples: list[Figures]) -> dict[str, str]:
    keys = [replica.metric("keys") for replica in table.replicas[:: case.layout.replicas]]
    rates = [sample["ops_per_s"] for sample in samples]
    return {
        "case": case.name,
        "layout": str(case.layout),
        **{name: f"{median(sample[name] for sample in samples):.2f}" for name in samples[0]},
        "ops_per_s_range": f"{min(rates):.0f} to {max(rates):.0f}",
        "keys": str(sum(keys)),
        "keys_per_shard": " ".join(map(str, keys)),
        "peak_mb": f"{served.peak_mb(table.pids):.0f}",
    }


def measure(processes: Processes, on_kafka: bool, rounds: int, seconds: float) -> list[dict[str, str]]:
    with ExitStack() as stack:
        if on_kafka:
            cluster = stack.enter_context(kafka.cluster(processes))
            address, bench = cluster.address, Bench(processes, cluster.pids)
        else:
            address, pid = stack.enter_context(served.broker(processes))
            bench = Bench(processes, [pid])
        cases = [replace(case, layout=replace(case.layout, replicas=3 if on_kafka else 1)) for case in CASES]
        tables: dict[Layout, Served] = {}
        for case in cases:
            if case.layout not in tables:
                tables[case.layout] = stack.enter_context(served.table(processes, address, case.name, case.layout))
                if case.keys == MANY_KEYS:
                    bench.load(replace(case, clients=2048), tables[case.layout], ["-n", FILL, "--reads", 0])
        warmup = JVM_WARMUP_ROUNDS if on_kafka else 0
        turns = [
            {case: bench.load(case, tables[case.layout], ["-d", duration(seconds)]) for case in cases}
            for _ in range(warmup + rounds)
        ]
        return [describe(case, tables[case.layout], [turn[case] for turn in turns[warmup:]]) for case in cases]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kafka", action="store_true", help="three Kafka nodes, and three replicas for each shard")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=3, help="of each load")
    parser.add_argument("--no-build", action="store_true", help="use target/release/kafkatable as it is")
    arguments = parser.parse_args()
    try:
        with closing(Processes(tools.BUILT)) as processes:
            if not arguments.no_build:
                tools.build_kafkatable(processes)
            lines = measure(processes, arguments.kafka, arguments.rounds, arguments.seconds)
    except BenchError as error:
        print(error, file=sys.stderr)
        return 2
    with (tools.ROOT / "results" / ("shapes-kafka.csv" if arguments.kafka else "shapes.csv")).open("w") as file:
        for out in (file, sys.stdout):
            writer = csv.DictWriter(out, list(lines[0]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(lines)
    return 0


if __name__ == "__main__":
    sys.exit(main())
