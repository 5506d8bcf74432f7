"""kcat as the reader of a topic."""

from .kafka import Kafka
from .model import BenchError, Contender, Sample, extract
from .processes import Processes, describe
from .tools import require

_TUNING = [
    # A full queue stops fetching for up to a second, so it must never fill.
    "queued.min.messages=10000000",
    "queued.max.messages.kbytes=2097151",
    # The end of the topic shows only as an empty fetch.
    "fetch.wait.max.ms=1",
]


def count_records(processes: Processes, kafka: Kafka, topic: str) -> int:
    require("kcat")
    return int(
        extract(r"offset (\d+)", processes.run(["kcat", "-Q", "-b", kafka.address, "-t", f"{topic}:0:-1"]).stdout)
    )


def reading(processes: Processes, kafka: Kafka, topic: str, records: int) -> Contender:
    flags = ["-C", "-p", "0", "-o", "0", "-e", *(f"-X{setting}" for setting in _TUNING)]

    def measure() -> Sample:
        finished = processes.run(["kcat", *flags, "-b", kafka.address, "-t", topic], discard=True)
        end = int(extract(r"Reached end of topic .* at offset (\d+)", finished.stderr))
        if end != records:
            raise BenchError(f"kcat stopped at offset {end} of {records}")
        return Sample({"records_per_s": records / finished.wall_s})

    about = processes.run(["kcat", "-V"]).stdout
    version, library = extract(r"Version (\S+)", about), extract(r"(librdkafka \S+)", about)
    return Contender("kcat", f"kcat {version} ({library})", f"{describe(['kcat', *flags])} >/dev/null", measure)
