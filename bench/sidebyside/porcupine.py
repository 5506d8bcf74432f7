"""Porcupine as the checker of a recorded history."""

import json
import re

from .model import BenchError, Contender, Sample
from .processes import Command, Processes, describe
from .product import Recording
from .tools import BUILT, build_peer, require

_LIMIT_S = 30
_LIMIT_GB = 10
_TIMED_OUT = 124
# GOMEMLIMIT makes it collect its garbage before it reaches the limit.
_ENV = {"GOMEMLIMIT": f"{_LIMIT_GB * 900}MiB"}


def on_history(processes: Processes, recording: Recording, may_give_up: bool = False) -> Contender:
    require("time", "timeout", "prlimit")
    limits: Command = ["timeout", _LIMIT_S, "prlimit", f"--data={_LIMIT_GB * 10**9}", "--core=0"]

    def measure() -> Sample:
        command: Command = [*limits, BUILT / "porcupine", recording.folder / "history.csv"]
        finished, memory_mb = processes.run_weighed(command, {**_ENV, "GOTRACEBACK": "none"}, check=not may_give_up)
        if finished.status == _TIMED_OUT:
            return Sample({"ops_per_s": 0, "peak_memory_mb": memory_mb}, f"no verdict in {_LIMIT_S} s")
        if re.search("out of memory|cannot allocate memory", finished.stderr):
            return Sample({"ops_per_s": 0, "peak_memory_mb": memory_mb}, f"no verdict in {_LIMIT_GB} GB")
        if finished.status != 0 or json.loads(finished.stdout)["operations"] < recording.operations:
            raise BenchError(
                f"Porcupine should pass {recording.operations} operations: {finished.stdout}{finished.stderr}"
            )
        return Sample({"ops_per_s": recording.operations / finished.wall_s, "peak_memory_mb": memory_mb})

    settings = (
        f"{describe(['porcupine', 'history.csv'], _ENV)}: partitioned by key, states hashed, parsing included, "
        f"at most {_LIMIT_S} s and {_LIMIT_GB} GB"
    )
    return Contender("Porcupine", build_peer(processes, "porcupine"), settings, measure)
