"""What several rows share. Each thing is made when a row first needs it."""

import logging
import time
from contextlib import ExitStack
from functools import cached_property
from itertools import cycle

from . import kafka
from .processes import Command, Processes, duration
from .product import Product, Recording

log = logging.getLogger(__name__)

_LARGE_RUN = 1_000_000
# Three JVMs that share two cores are still compiling after a minute.
_JVM_WARMUP_S = 100
_WARMUP_CLIENTS = (8, 1, 64, 512)


class Lab:
    def __init__(self, processes: Processes, resources: ExitStack, seconds: float) -> None:
        self.processes = processes
        self.product = Product(processes)
        self.seconds = seconds
        self._resources = resources
        self._histories: dict[tuple[int, int], Recording] = {}

    def _record(self, flags: Command, cluster: kafka.Kafka | None = None) -> Recording:
        folder = self._resources.enter_context(self.processes.folder())
        return self.product.record(flags, folder / "run", cluster)

    def history(self, keys: int, operations: int = _LARGE_RUN) -> Recording:
        """Half gets, half incs, and no edge cases, which Porcupine's model leaves out."""
        shape = (keys, operations)
        if shape not in self._histories:
            log.info("recording %d operations on %d key(s)", operations, keys)
            flags: Command = ["-n", operations, "--keys", keys, "-c", 64, "--reads", "0.5", "--edge-cases", 0]
            self._histories[shape] = self._record(flags)
        return self._histories[shape]

    @cached_property
    def _kafka(self) -> kafka.Kafka:
        return self._resources.enter_context(kafka.cluster(self.processes))

    @cached_property
    def warm_kafka(self) -> tuple[kafka.Kafka, Recording]:
        """A cluster whose JVMs have seen enough load to be timed, and a large table that the warm-up left on it."""
        log.info("starting Kafka and warming it up")
        cluster = self._kafka
        warm_at_s = time.monotonic() + _JVM_WARMUP_S
        table = self._record(["-n", _LARGE_RUN, "--keys", 1000, "-c", 512, "--reads", 0], cluster)
        # Mostly few clients: they make many small requests, and the number of requests is what warms a JVM.
        for clients in cycle(_WARMUP_CLIENTS):
            if time.monotonic() >= warm_at_s:
                break
            with self.processes.folder() as folder:
                self.product.run(["-c", clients, "-d", duration(5), "--warmup", "0s"], folder / "run", cluster)
        return cluster, table
