"""What is compared, and what a run yields."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

WARMUP_S = 1


class BenchError(Exception):
    """A run failed, or its result cannot be trusted."""


@dataclass(frozen=True)
class Sample:
    """One run's figures by measure. A measure named `*_per_*` is better high, any other is better low."""

    figures: Mapping[str, float]
    note: str = ""


@dataclass(frozen=True)
class Contender:
    name: str
    version: str
    settings: str
    run: Callable[[], Sample]


@dataclass(frozen=True)
class Peer:
    contender: Contender
    targets: Mapping[str, float] = field(default_factory=dict)
    """By measure, how many times better than this peer kafkatable aims to be."""


@dataclass(frozen=True)
class Comparison:
    ours: Contender
    peers: Sequence[Peer]


def extract(pattern: str, output: str) -> str:
    """The pattern's first group in a tool's output."""
    found = re.search(pattern, output)
    if found is None:
        raise BenchError(f"expected /{pattern}/ in this output:\n{output[-2000:]}")
    return found[1]
