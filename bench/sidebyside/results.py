"""Turns samples into the lines of the two CSV files."""

import csv
import math
import os
import statistics
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from .model import Comparison, Sample

Line = dict[str, str]
Samples = Mapping[str, Sequence[Sample]]


def _number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _advantage(measure: str, ours: float, peer: float) -> float:
    """Above 1 where kafkatable is better, whichever way the measure points."""
    dividend, divisor = (ours, peer) if "_per_" in measure else (peer, ours)
    return dividend / divisor if divisor else math.inf


def _spread(side: str, values: Sequence[float]) -> Line:
    figures = {"median": statistics.median(values), "min": min(values), "max": max(values)}
    return {f"{side}_{name}": _number(value) for name, value in figures.items()}


def _machine() -> str:
    memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    models = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    processor = models[0].partition(":")[2].strip() if models else os.uname().machine
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, {memory_gib:.0f} GiB"


def run_lines(row: str, samples: Samples) -> Iterator[Line]:
    for name, runs in samples.items():
        for number, sample in enumerate(runs, start=1):
            for measure, value in sample.figures.items():
                run = {"row": row, "contender": name, "round": str(number)}
                yield {**run, "measure": measure, "value": _number(value), "note": sample.note}


def summary_lines(row: str, comparison: Comparison, samples: Samples) -> Iterator[Line]:
    our_runs = samples[comparison.ours.name]
    for peer in comparison.peers:
        peer_runs = samples[peer.contender.name]
        for measure in our_runs[0].figures:
            ours, theirs = ([run.figures[measure] for run in runs] for runs in (our_runs, peer_runs))
            ratio = _advantage(measure, statistics.median(ours), statistics.median(theirs))
            target = peer.targets.get(measure)
            yield {
                "row": row,
                "peer": peer.contender.name,
                "measure": measure,
                **_spread("ours", ours),
                **_spread("peer", theirs),
                "ratio": _number(ratio),
                "target": "" if target is None else _number(target),
                "met": "" if target is None else "yes" if ratio >= target else "no",
                "note": "; ".join(sorted({run.note for run in peer_runs if run.note})),
                "rounds": str(len(ours)),
                "ours_version": comparison.ours.version,
                "peer_version": peer.contender.version,
                "ours_settings": comparison.ours.settings,
                "peer_settings": peer.contender.settings,
                "machine": _machine(),
                "measured_at": datetime.now(UTC).isoformat(timespec="seconds"),
            }


def replace_row(path: Path, lines: Sequence[Line], order: Sequence[str]) -> None:
    """Puts one row's lines in the file, and keeps those of the other rows in `order`."""
    earlier: list[Line] = []
    if path.exists():
        with path.open(newline="") as file:
            earlier = [line for line in csv.DictReader(file) if line["row"] != lines[0]["row"]]
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    with draft.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(line for row in order for line in [*earlier, *lines] if line["row"] == row)
    draft.replace(path)
