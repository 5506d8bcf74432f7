"""A kafkatable client that keeps the four duties on which exactly-once rests. They are numbered below."""

import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import grpc
import xxhash

import kafkatable_pb2 as wire
from kafkatable_pb2_grpc import KafkaTableStub

COUNTER_MAX = 2**31 - 1
PAUSE_S = 0.1
# A retry cannot help with these.
FINAL = {
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.OUT_OF_RANGE,
    grpc.StatusCode.UNIMPLEMENTED,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.FAILED_PRECONDITION,
}


def shard_of(key: str, count: int) -> int:
    """The shard that holds `key`, from 1 to `count`."""
    return xxhash.xxh64_intdigest(key.encode("utf-8"), seed=0) % count + 1


@dataclass(frozen=True)
class Request:
    client: str
    counter: int
    key: str
    amount: int | None
    """None for a get."""


@dataclass(frozen=True)
class Answer:
    """What a replica said. What it left out is None, and never 0: a Java replica tells nothing about an inc."""

    value: int | None = None
    outcome: str | None = None
    offset: int | None = None


@dataclass(frozen=True)
class Attempt:
    request: Request
    replica: str
    start_ns: int
    end_ns: int
    status: grpc.StatusCode
    answer: Answer


class OutcomeUnknown(Exception):
    """No replica answered in time. The request may have run, or may yet: pass it to `Client.send` to find out."""

    def __init__(self, request: Request, status: grpc.StatusCode) -> None:
        super().__init__(f"the outcome of {request.client}:{request.counter} is unknown ({status.name})")
        self.request = request


class Client:
    """Has one request outstanding at a time, so each thread needs its own."""

    def __init__(
        self,
        replicas: Sequence[str],
        record: Callable[[Attempt], None] = lambda attempt: None,
        attempt_timeout_s: float = 2.0,
        patience_s: float = 10.0,
    ) -> None:
        if not replicas:
            raise ValueError("a client needs at least one replica")
        self._replicas = [(address, grpc.insecure_channel(address)) for address in replicas]
        self._current = 0
        self._record = record
        self._attempt_timeout_s = attempt_timeout_s
        self._patience_s = patience_s
        self._take_new_id()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for _address, channel in self._replicas:
            channel.close()

    def inc(self, key: str, amount: int) -> Answer:
        """A refusal is no error: its `outcome` is BELOW_ZERO or OVERFLOW."""
        return self.send(self._next_request(key, amount))

    def get(self, key: str) -> int:
        value = self.send(self._next_request(key, None)).value
        assert value is not None, "every answer to a get has a value"
        return value

    def _take_new_id(self) -> None:
        # 1. An id that nobody else has, or had: a replica takes a counter that it has seen for a retry.
        self._id = f"python-{uuid.uuid4().hex}"
        self._counter = 0

    def _next_request(self, key: str, amount: int | None) -> Request:
        if self._counter == COUNTER_MAX:
            self._take_new_id()
        # 2. A higher counter for each new request, gets included.
        self._counter += 1
        return Request(self._id, self._counter, key, amount)

    def send(self, request: Request) -> Answer:
        # 3. The same xid for each retry. A failed attempt may have run, and a new xid would count it again.
        deadline = time.monotonic() + self._patience_s
        while True:
            for _ in self._replicas:
                try:
                    return self._attempt(request)
                except grpc.RpcError as error:
                    status = error.code()
                    if status in FINAL:
                        raise
                # 4. After a failure, the next replica. All of them know which xids have run.
                self._current = (self._current + 1) % len(self._replicas)
            if time.monotonic() >= deadline:
                raise OutcomeUnknown(request, status)
            time.sleep(PAUSE_S)

    def _attempt(self, request: Request) -> Answer:
        address, channel = self._replicas[self._current]
        start_ns = time.monotonic_ns()
        status, answer = grpc.StatusCode.UNKNOWN, Answer()
        try:
            answer = _call(KafkaTableStub(channel), request, self._attempt_timeout_s)
            status = grpc.StatusCode.OK
            return answer
        except grpc.RpcError as error:
            status = error.code()
            raise
        finally:
            self._record(Attempt(request, address, start_ns, time.monotonic_ns(), status, answer))


def _call(stub: KafkaTableStub, request: Request, timeout_s: float) -> Answer:
    xid = wire.ClientXid(clientid=request.client, counter=request.counter)
    if request.amount is None:
        got = stub.get(wire.GetRequest(key=request.key, xid=xid), timeout=timeout_s)
        return Answer(value=got.value, offset=got.offset if got.HasField("offset") else None)
    done = stub.inc(wire.IncRequest(key=request.key, incValue=request.amount, xid=xid), timeout=timeout_s)
    return Answer(
        value=done.value if done.HasField("value") else None,
        outcome=wire.Outcome.Name(done.outcome) if done.outcome else None,
        offset=done.offset if done.HasField("offset") else None,
    )
