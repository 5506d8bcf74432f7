"""Runs the example against two replicas of the binary in KAFKATABLE, and lets the checker judge it."""

import csv
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc
import xxhash

from client import COUNTER_MAX, Client, OutcomeUnknown, shard_of
from history import History

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
BINARY = Path(os.environ.get("KAFKATABLE", ROOT / "target/debug/kafkatable")).resolve()
# Only a hang reaches this.
PATIENCE_S = 90


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


class ShardTest(unittest.TestCase):
    def test_shard_of_agrees_with_the_published_vectors(self) -> None:
        vectors = rows_of(ROOT / "proto/shard-vectors.csv")
        self.assertGreaterEqual(len(vectors), 12)
        for vector in vectors:
            with self.subTest(vector["key"]):
                self.assertEqual(xxhash.xxh64_hexdigest(vector["key"].encode()), vector["xxh64"])
                for count in (2, 4, 8, 1000):
                    self.assertEqual(shard_of(vector["key"], count), int(vector[f"of_{count}"]))


class TableTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.history = self.folder / "history.csv"
        self.kafka = self.start("broker", "--port", "0", until="listening on")
        self.replicas = [
            self.start("replica", self.kafka, name, "0", "50", "shop.", until="serving from") for name in ("r1", "r2")
        ]

    def start(self, *arguments: str, until: str) -> str:
        """Starts a server, waits for `until` in its log, and returns its address."""
        environment = {name: value for name, value in os.environ.items() if name != "KAFKATABLE_LOG"}
        process = self.enterContext(
            subprocess.Popen([BINARY, *arguments], cwd=self.folder, env=environment, stderr=subprocess.PIPE, text=True)
        )
        self.addCleanup(process.kill)
        assert process.stderr
        watchdog = threading.Timer(PATIENCE_S, process.kill)
        watchdog.start()
        log = ""
        try:
            for line in process.stderr:
                log += line
                if until in log and (address := re.search(r"listening on (\S+)", log)):
                    return address[1]
        finally:
            watchdog.cancel()
        self.fail(f"{arguments[0]} never logged {until!r}:\n{log}")

    def dead_replica(self) -> str:
        """An address that refuses connections, and that the system gives to nobody else."""
        reserved = self.enterContext(socket.socket())
        reserved.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{reserved.getsockname()[1]}"

    def lossy_replica(self) -> str:
        """An address that passes each inc to a replica, and loses the answer."""
        channel = self.enterContext(grpc.insecure_channel(self.replicas[0]))
        forward: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary("/kafkaTable.KafkaTable/inc")

        def inc(request: bytes, context: grpc.ServicerContext) -> bytes:
            forward(request, timeout=PATIENCE_S)
            context.abort(grpc.StatusCode.UNAVAILABLE, "the answer was lost")

        methods: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {"inc": grpc.unary_unary_rpc_method_handler(inc)}
        service = grpc.method_handlers_generic_handler("kafkaTable.KafkaTable", methods)
        server = grpc.server(self.enterContext(ThreadPoolExecutor(1)), [service])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self.addCleanup(server.stop, None)
        return f"127.0.0.1:{port}"

    @cached_property
    def recorder(self) -> History:
        return History(self.enterContext(self.history.open("w", buffering=1, newline="", encoding="utf-8")))

    def client(self, replicas: list[str], patience_s: float = PATIENCE_S) -> Client:
        return self.enterContext(Client(replicas, self.recorder.record, PATIENCE_S, patience_s))

    def run_to_end(self, *command: str | Path, exit_code: int) -> str:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE_S, check=False)
        self.assertEqual(done.returncode, exit_code, done.stdout + done.stderr)
        return done.stdout

    def drive(self, replicas: list[str]) -> None:
        self.run_to_end(sys.executable, HERE / "drive.py", ",".join(replicas), exit_code=0)

    def check(self, exit_code: int) -> Any:
        """The checker's summary of the history, the log and both replicas."""
        evidence = ["--kafka", self.kafka, "--replicas", ",".join(self.replicas), "--history", str(self.history)]
        output = ["--format", "json", "-o", "audit"]
        return json.loads(self.run_to_end(BINARY, "checker", "--strict", *evidence, *output, exit_code=exit_code))

    def test_concurrent_clients_pass_the_checker_although_a_replica_is_dead(self) -> None:
        dead = self.dead_replica()
        self.drive([dead, *self.replicas])
        summary = self.check(exit_code=0)
        self.assertEqual((summary["verdict"], summary["compared"]["answers"]), ("pass", 400))
        attempts = {(row["replica"], row["status"]) for row in rows_of(self.history)}
        self.assertLessEqual({(dead, "unavailable"), *((replica, "ok") for replica in self.replicas)}, attempts)

    def test_a_history_with_one_wrong_value_fails(self) -> None:
        self.drive(self.replicas)
        rows = rows_of(self.history)
        get = next(row for row in rows if row["op"] == "get" and row["status"] == "ok")
        get["value"] = "1000000"
        with self.history.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(get))
            writer.writeheader()
            writer.writerows(rows)
        summary = self.check(exit_code=1)
        self.assertEqual(summary["rules"]["wrong-answer"]["violations"], 1)
        self.assertEqual(summary["blamed"], [f"r{self.replicas.index(get['replica']) + 1}"])

    def test_an_inc_whose_answer_was_lost_counts_once(self) -> None:
        client = self.client([self.lossy_replica(), self.replicas[1]])
        self.assertEqual(client.inc("apples", 5).outcome, "APPLIED")
        self.assertEqual(client.inc("apples", -6).outcome, "BELOW_ZERO")
        self.assertEqual(client.get("apples"), 5)
        attempts = [(row["counter"], row["status"]) for row in rows_of(self.history)]
        self.assertEqual(attempts, [("1", "unavailable"), ("1", "ok"), ("2", "ok"), ("3", "ok")])
        self.check(exit_code=0)

    def test_an_unknown_outcome_is_recorded_and_a_later_retry_settles_it(self) -> None:
        client = self.client(self.replicas)
        self.assertEqual(client.get("apples"), 0)
        with self.assertRaises(OutcomeUnknown) as raised:
            self.client([self.lossy_replica()], patience_s=0).inc("apples", 5)
        self.check(exit_code=0)
        self.assertEqual([row["fate"] for row in rows_of(self.folder / "audit/unanswered.csv")], ["applied"])

        answer = client.send(raised.exception.request)
        self.assertEqual((answer.outcome, answer.value, client.get("apples")), ("APPLIED", 5, 5))
        self.assertEqual(self.check(exit_code=0)["unanswered"], {})

    def test_an_invalid_request_is_not_retried(self) -> None:
        with self.assertRaises(grpc.RpcError):
            self.client(self.replicas).get("k" * (64 * 1024 + 1))
        self.assertEqual([row["status"] for row in rows_of(self.history)], ["invalid_argument"])

    def test_a_client_whose_counter_runs_out_takes_a_new_id(self) -> None:
        client = self.client(self.replicas)
        client._counter = COUNTER_MAX - 1
        self.assertEqual([client.inc("apples", 1).value for _ in range(2)], [1, 2])
        self.assertEqual([int(row["counter"]) for row in rows_of(self.history)], [COUNTER_MAX, 1])
