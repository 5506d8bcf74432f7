"""Drives etcd with h2load, the client that leaves it the most CPU."""

import statistics
import struct
from pathlib import Path
from typing import Literal

from . import etcd
from .model import WARMUP_S, BenchError, Contender, Sample, extract
from .ports import HOST
from .processes import Processes, describe, duration
from .tools import build_peer, require

Method = Literal["Put", "Range"]

_KEY, _VALUE = b"key", b"1"
# On two cores, etcd is fastest below this with one thread a member and one connection, and from it on with two of each.
_MANY_CLIENTS = 256


def _body(method: Method) -> bytes:
    """A gRPC frame with the key in field 1 and a Put's value in field 2. A Range is linearizable by default."""
    message = bytes([0x0A, len(_KEY)]) + _KEY
    if method == "Put":
        message += bytes([0x12, len(_VALUE)]) + _VALUE
    return struct.pack(">BI", 0, len(message)) + message


def _flags(clients: int) -> list[str]:
    connections = 1 if clients < _MANY_CLIENTS else 2
    return ["-c", str(connections), "-m", str(clients // connections)]


def _drive(processes: Processes, port: int, method: Method, clients: int, seconds: float) -> list[int]:
    """Returns the latency of each answered call, in microseconds."""
    with processes.folder() as folder:
        (folder / "body").write_bytes(_body(method))
        command: list[str | Path] = ["h2load", *_flags(clients), "-D", duration(seconds)]
        command += ["-H", "content-type: application/grpc", "-H", "te: trailers", "-d", folder / "body"]
        command += ["--log-file", folder / "log", f"http://{HOST}:{port}/etcdserverpb.KV/{method}"]
        output = processes.run(command, timeout_s=seconds + 60).stdout
        calls = [line.split("\t") for line in (folder / "log").read_text().splitlines()]
    if len(calls) < 2 or any(call[1] != "200" for call in calls):
        raise BenchError(f"h2load's calls failed:\n{output}")
    return [int(call[2]) for call in calls]


def _measure(processes: Processes, method: Method, clients: int, seconds: float, settings: etcd.Settings) -> Sample:
    # A new cluster for each run, so that etcd never pays for the revisions of earlier ones.
    with etcd.leader_of_new_cluster(processes, settings) as leader:
        leader.put(_KEY, _VALUE)
        _drive(processes, leader.grpc_port, method, clients, WARMUP_S)
        handled_before, revision_before = leader.handled(method), leader.revision()
        latencies_us = _drive(processes, leader.grpc_port, method, clients, seconds)
        handled, written = leader.handled(method) - handled_before, leader.revision() - revision_before
    # h2load sees only HTTP 200, which a failed gRPC call has too. It abandons the calls in flight when it stops.
    calls = len(latencies_us)
    if handled["OK"] < calls or handled.total() - handled["OK"] > 2 * clients:
        raise BenchError(f"h2load counted {calls} calls, but etcd counted {dict(handled)}")
    if method == "Put" and written < calls:
        raise BenchError(f"h2load counted {calls} Puts, but etcd's revision rose by {written}")
    percentiles = statistics.quantiles(latencies_us, n=100)
    return Sample({"ops_per_s": calls / seconds, "p50_us": percentiles[49], "p99_us": percentiles[98]})


def on_etcd(processes: Processes, method: Method, clients: int, seconds: float, fsync: bool = False) -> Contender:
    require("h2load")
    h2load_version = extract(r"nghttp2/(\S+)", processes.run(["h2load", "--version"]).stdout)
    settings = etcd.Settings(fsync, one_thread=clients < _MANY_CLIENTS)
    return Contender(
        name="etcd with fsync" if fsync else "etcd",
        version=f"{build_peer(processes, 'etcd')}, h2load {h2load_version}",
        settings=f"{etcd.MEMBERS} members: {describe(['etcd', *settings.flags()], settings.env())}; "
        f"{describe(['h2load', *_flags(clients)])}: {method} of one key on the leader "
        f"for {seconds:g} s after {WARMUP_S} s of warm-up",
        run=lambda: _measure(processes, method, clients, seconds, settings),
    )
