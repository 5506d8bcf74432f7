#!/usr/bin/env python3
"""Measures kafkatable side by side with etcd, ghz, Porcupine and kcat, on an otherwise idle Linux machine.

Writes results/peers.csv and results/peers-runs.csv, replacing only the rows that it measures. Ends with status 2 if
a row could not be measured; a missed target is a result, not an error.
"""

import argparse
import logging
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing

from sidebyside import results, table, tools
from sidebyside.lab import Lab
from sidebyside.model import BenchError
from sidebyside.processes import Processes
from sidebyside.rounds import interleave
from sidebyside.rows import ROWS

log = logging.getLogger(__name__)


def row_names(text: str) -> list[str]:
    names = text.split(",")
    if unknown := [name for name in names if name not in ROWS]:
        raise argparse.ArgumentTypeError(f"there is no row {unknown[0]!r}; the rows are {', '.join(ROWS)}")
    return [name for name in ROWS if name in names]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=positive, default=3, help="runs of each contender (default: %(default)s)")
    parser.add_argument("--seconds", type=positive, default=5, help="length of a timed load (default: %(default)s)")
    parser.add_argument("--only", type=row_names, default=list(ROWS), metavar="ROW,...", help=", ".join(ROWS))
    parser.add_argument("--no-build", action="store_true", help="use target/release/kafkatable as it is")
    return parser.parse_args()


def measure_row(lab: Lab, row: str, rounds: int) -> list[results.Line]:
    comparison = ROWS[row].prepare(lab)
    samples = interleave(row, comparison, rounds)
    summary = list(results.summary_lines(row, comparison, samples))
    results.replace_row(tools.ROOT / "results" / "peers.csv", summary, list(ROWS))
    results.replace_row(tools.ROOT / "results" / "peers-runs.csv", list(results.run_lines(row, samples)), list(ROWS))
    return summary


def measure_rows(lab: Lab, rows: Sequence[str], rounds: int) -> int:
    measured: dict[str, list[results.Line]] = {}
    # Kafka starts as late as it can, so that its idle JVMs disturb no row that does without them.
    for row in sorted(rows, key=lambda name: ROWS[name].needs_kafka):
        try:
            measured[row] = measure_row(lab, row, rounds)
        except BenchError as error:
            log.error("%s failed: %s", row, error)
    print(table.render([line for row in rows for line in measured.get(row, [])]))
    if failed := [row for row in rows if row not in measured]:
        log.error("not measured: %s", ", ".join(failed))
    return 2 if failed else 0


def main() -> int:
    arguments = parse_arguments()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    try:
        with closing(Processes(tools.BUILT)) as processes, ExitStack() as resources:
            tools.require("git", "time")
            if not arguments.no_build:
                log.info("building kafkatable")
                tools.build_kafkatable(processes)
            return measure_rows(Lab(processes, resources, arguments.seconds), arguments.only, arguments.rounds)
    except BenchError as error:
        log.error("%s", error)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
