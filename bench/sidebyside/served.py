"""An embedded broker, and the replicas of one table, for as long as a block runs."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from .model import extract
from .ports import HOST, accepts, free_ports
from .processes import Child, Command, Processes
from .tools import KAFKATABLE


@dataclass(frozen=True)
class Layout:
    every: int
    table: str = "counters"
    shards: int = 1
    replicas: int = 1
    """For each shard."""

    def __str__(self) -> str:
        return f"{self.table}, {self.shards} x {self.replicas} replicas, X = {self.every}"


@dataclass(frozen=True)
class Replica:
    child: Child
    address: str
    metrics_address: str

    def metric(self, name: str) -> int:
        with build_opener(ProxyHandler({})).open(f"http://{self.metrics_address}/metrics") as page:
            return int(extract(rf"(?m)^kafkatable_{name} (\d+)", page.read().decode()))


@dataclass(frozen=True)
class Served:
    replicas: list[Replica]
    ready_s: float
    """From the first start until all served."""

    @property
    def addresses(self) -> str:
        return ",".join(replica.address for replica in self.replicas)

    @property
    def pids(self) -> list[int]:
        return [replica.child.process.pid for replica in self.replicas]


@contextmanager
def broker(processes: Processes) -> Iterator[tuple[str, int]]:
    """Yields its address and its process id."""
    port = free_ports(1).start
    with (
        processes.folder() as folder,
        processes.start([KAFKATABLE, "broker", "--port", port, "--data", folder]) as child,
    ):
        child.wait_until(lambda: accepts(port))
        yield f"{HOST}:{port}", child.process.pid


@contextmanager
def table(processes: Processes, kafka: str, prefix: str, layout: Layout, flags: Command = ()) -> Iterator[Served]:
    ports = iter(free_ports(2 * layout.shards * layout.replicas))
    with ExitStack() as stack:
        replicas = []
        for shard, number in product(range(1, layout.shards + 1), range(1, layout.replicas + 1)):
            port, metrics = next(ports), f"{HOST}:{next(ports)}"
            command: Command = [KAFKATABLE, "replica", kafka, f"r{number}", port, layout.every, prefix, *flags]
            shape = ["--table", layout.table, "--shard", f"{shard}/{layout.shards}", "--metrics", metrics]
            replicas.append(
                Replica(stack.enter_context(processes.start([*command, *shape])), f"{HOST}:{port}", metrics)
            )
        children = [replica.child for replica in replicas]
        for child in children:
            _await_serving(child)
        yield Served(replicas, _await_serving(children[0]))


def _await_serving(child: Child) -> float:
    return child.wait_until(lambda: re.search(r"\bserving\b", child.log()))


def cpu_s(pids: Iterable[int]) -> float:
    """The user and system time that these processes have had so far."""
    fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
    return sum(int(field[11]) + int(field[12]) for field in fields) / os.sysconf("SC_CLK_TCK")


def peak_mb(pids: Iterable[int]) -> float:
    """That of the largest."""
    return max(int(extract(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())) for pid in pids) * 1024 / 1e6
