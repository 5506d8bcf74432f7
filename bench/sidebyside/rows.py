"""The comparisons and their targets."""

from collections.abc import Callable
from dataclasses import dataclass

from . import ghz, h2load, kcat, porcupine
from .kafka import Kafka
from .lab import Lab
from .model import Comparison, Contender, Peer
from .product import Product, Recording


@dataclass(frozen=True)
class Row:
    prepare: Callable[[Lab], Comparison]
    needs_kafka: bool = False


def _incs(lab: Lab, clients: int, target: float, also_fsync: bool = False) -> Comparison:
    peers = [Peer(h2load.on_etcd(lab.processes, "Put", clients, lab.seconds), {"ops_per_s": target})]
    if also_fsync:
        peers.append(Peer(h2load.on_etcd(lab.processes, "Put", clients, lab.seconds, fsync=True)))
    kafka, _ = lab.warm_kafka
    return Comparison(lab.product.serving(kafka, clients, reads=0, seconds=lab.seconds), peers)


def _gets(lab: Lab, clients: int, target: float) -> Comparison:
    peer = Peer(h2load.on_etcd(lab.processes, "Range", clients, lab.seconds), {"ops_per_s": target})
    kafka, _ = lab.warm_kafka
    return Comparison(lab.product.serving(kafka, clients, reads=1, seconds=lab.seconds), [peer])


def _loadgen(lab: Lab) -> Comparison:
    clients = 256
    peer = Peer(ghz.on_replica(lab.processes, lab.product, clients, lab.seconds), {"calls_per_cpu_s": 10})
    return Comparison(lab.product.loadgen(clients, lab.seconds), [peer])


def _checker(lab: Lab) -> Comparison:
    history = lab.history(keys=1000)
    peer = Peer(porcupine.on_history(lab.processes, history), {"ops_per_s": 8, "peak_memory_mb": 10})
    return Comparison(lab.product.checking_files(history), [peer])


def _checker_one_key(lab: Lab) -> Comparison:
    peer = Peer(lab.product.checking_files(lab.history(keys=1000), "kafkatable on 1000 keys"), {"ops_per_s": 1})
    return Comparison(lab.product.checking_files(lab.history(keys=1)), [peer])


def _checker_one_key_small(lab: Lab) -> Comparison:
    history = lab.history(keys=1, operations=20_000)
    peer = Peer(porcupine.on_history(lab.processes, history, may_give_up=True))
    return Comparison(lab.product.checking_files(history), [peer])


def _reading(lab: Lab, ours: Callable[[Product, Kafka, Recording, int], Contender]) -> Comparison:
    kafka, table = lab.warm_kafka
    topic = f"{table.prefix}operations"
    records = kcat.count_records(lab.processes, kafka, topic)
    peer = Peer(kcat.reading(lab.processes, kafka, topic, records), {"records_per_s": 1})
    return Comparison(ours(lab.product, kafka, table, records), [peer])


ROWS = {
    "incs-512": Row(lambda lab: _incs(lab, clients=512, target=2.5), needs_kafka=True),
    "incs-64": Row(lambda lab: _incs(lab, clients=64, target=1.5), needs_kafka=True),
    "incs-1": Row(lambda lab: _incs(lab, clients=1, target=0.65, also_fsync=True), needs_kafka=True),
    "gets-512": Row(lambda lab: _gets(lab, clients=512, target=1.4), needs_kafka=True),
    "loadgen": Row(_loadgen),
    "checker": Row(_checker),
    "checker-one-key": Row(_checker_one_key),
    "checker-one-key-small": Row(_checker_one_key_small),
    "replay": Row(lambda lab: _reading(lab, Product.replaying), needs_kafka=True),
    "checker-kafka": Row(lambda lab: _reading(lab, Product.checking_kafka), needs_kafka=True),
}
