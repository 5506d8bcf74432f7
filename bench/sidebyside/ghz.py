"""ghz as a load generator for a replica."""

import json
import re

from .model import BenchError, Contender, Sample, extract
from .processes import Processes, describe, duration
from .product import Product
from .tools import BUILT, ROOT, build_peer

_KEY = "ghz"
# A worker has one call in flight and the request number only rises, so no call is a duplicate.
_REQUEST = {"key": _KEY, "incValue": 1, "xid": {"clientid": "{{.WorkerID}}", "counter": "{{.RequestNumber}}"}}
# One thread, rare collections and no deadlines gave the most calls per CPU-second.
_ENV = {"GOGC": "800"}
_TUNING = ["--cpus=1", "--connections=1", "--timeout=0", "--disable-template-functions"]


def on_replica(processes: Processes, product: Product, clients: int, seconds: float) -> Contender:
    flags = ["-c", str(clients), "-z", duration(seconds), "--duration-stop=wait", *_TUNING]
    call = ["--insecure", f"--proto={ROOT}/proto/kafkatable.proto", "--call=kafkaTable.KafkaTable/inc"]

    def measure() -> Sample:
        with product.empty_table() as replica:
            finished = processes.run([BUILT / "ghz", *flags, *call, "-d", json.dumps(_REQUEST), replica], _ENV)
            applied = product.get(replica, _KEY)
        statuses = {code: int(count) for code, count in re.findall(r"\[(\w+)\]\s+(\d+) responses", finished.stdout)}
        if statuses != {"OK": applied}:
            raise BenchError(f"ghz counted {statuses}, and the replica applied {applied} incs")
        ops_per_s = float(extract(r"Requests/sec:\s+(\S+)", finished.stdout))
        return Sample({"calls_per_cpu_s": applied / finished.cpu_s, "ops_per_s": ops_per_s})

    settings = f"{describe(['ghz', *flags], _ENV)}: incs of one key, with a counter in each request"
    return Contender("ghz", build_peer(processes, "ghz"), settings, measure)
