"""A three-member etcd cluster on loopback, and the counters that prove its calls succeeded."""

import base64
import http.client
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Any

from .model import BenchError
from .ports import HOST, free_ports
from .processes import Processes
from .tools import BUILT

MEMBERS = 3


@dataclass(frozen=True)
class Settings:
    fsync: bool
    one_thread: bool

    def flags(self) -> list[str]:
        return ["--log-level=error", "--snapshot-count=1000000", *([] if self.fsync else ["--unsafe-no-fsync"])]

    def env(self) -> dict[str, str]:
        # Rarer collections help up to here; with none at all, page faults cost more than they save.
        return {"GOGC": "800", **({"GOMAXPROCS": "1"} if self.one_thread else {})}


@dataclass(frozen=True)
class Member:
    grpc_port: int
    # Kept apart from gRPC, which otherwise is served through a slower multiplexer.
    http_port: int
    peer_port: int

    def _ask(self, path: str, body: dict[str, str] | None = None) -> str:
        with closing(http.client.HTTPConnection(HOST, self.http_port, timeout=10)) as connection:
            connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body))
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != 200:
            raise BenchError(f"etcd answered {path} with {response.status}: {text}")
        return text

    def _call(self, method: str, **fields: bytes) -> Any:
        encoded = {name: base64.b64encode(value).decode() for name, value in fields.items()}
        return json.loads(self._ask(f"/v3/{method}", encoded))

    def is_healthy(self) -> bool:
        try:
            self._ask("/health")
        except (OSError, BenchError):
            return False
        return True

    def is_leader(self) -> bool:
        status = self._call("maintenance/status")
        return bool(status["leader"] == status["header"]["member_id"])

    def put(self, key: bytes, value: bytes) -> None:
        self._call("kv/put", key=key, value=value)

    def revision(self) -> int:
        return int(self._call("maintenance/status")["header"]["revision"])

    def handled(self, method: str) -> Counter[str]:
        """How many calls of the method have ended, by gRPC status."""
        pattern = rf'grpc_server_handled_total{{grpc_code="(\w+)",grpc_method="{method}",.*}} (\S+)'
        return Counter({code: int(float(count)) for code, count in re.findall(pattern, self._ask("/metrics"))})


def _url(port: int) -> str:
    return f"http://{HOST}:{port}"


@contextmanager
def leader_of_new_cluster(processes: Processes, settings: Settings) -> Iterator[Member]:
    ports = free_ports(3 * MEMBERS)
    members = {f"m{index}": Member(*ports[3 * index : 3 * index + 3]) for index in range(MEMBERS)}
    cluster = ",".join(f"{name}={_url(member.peer_port)}" for name, member in members.items())
    with processes.folder() as folder, ExitStack() as running:
        children = []
        for name, member in members.items():
            command = [
                str(BUILT / "etcd"),
                f"--name={name}",
                f"--data-dir={folder / name}",
                f"--listen-client-urls={_url(member.grpc_port)}",
                f"--advertise-client-urls={_url(member.grpc_port)}",
                f"--listen-client-http-urls={_url(member.http_port)}",
                f"--listen-peer-urls={_url(member.peer_port)}",
                f"--initial-advertise-peer-urls={_url(member.peer_port)}",
                f"--initial-cluster={cluster}",
                *settings.flags(),
            ]
            children.append(running.enter_context(processes.start(command, settings.env())))
        for child, member in zip(children, members.values(), strict=True):
            child.wait_until(member.is_healthy)
        leader = next(filter(Member.is_leader, members.values()), None)
        if leader is None:
            raise BenchError("etcd lost its leader")
        yield leader
