"""Apache Kafka on loopback, by way of `scripts/kafka`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .model import extract
from .ports import free_ports
from .processes import Processes
from .tools import ROOT, require

_NODES = 3
_SCRIPT = ROOT / "scripts" / "kafka"


@dataclass(frozen=True)
class Kafka:
    address: str
    description: str
    pids: list[int]


@contextmanager
def cluster(processes: Processes) -> Iterator[Kafka]:
    require("java")
    version = extract(r"(?m)^version=(\S+)", _SCRIPT.read_text())
    with processes.folder() as folder:
        env = {"KAFKA_DIR": str(folder), "KAFKA_PORT": str(free_ports(9).start), "KAFKA_SECURE": "0"}
        # The nodes outlive the script but stay in its family, so they end with this block.
        with processes.start([_SCRIPT, "start", _NODES], env) as script:
            address = script.wait(timeout_s=600).stdout.strip()
            pids = [int(file.read_text()) for file in folder.glob("**/*pid")]
            yield Kafka(address, f"{_NODES} nodes of Apache Kafka {version}", pids)
