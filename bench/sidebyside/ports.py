"""Ports on loopback."""

import random
import socket

from .model import BenchError

HOST = "127.0.0.1"


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


def free_ports(count: int) -> range:
    """Consecutive ports below the ephemeral range, where an outgoing connection cannot take them first."""
    for first in random.sample(range(20_000, 32_000), 100):
        ports = range(first, first + count)
        if all(map(_is_free, ports)):
            return ports
    raise BenchError(f"found no {count} free ports in a row")


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
