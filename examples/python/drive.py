"""Runs concurrent clients on a few keys under python/, and writes their history for `kafkatable checker`."""

import argparse
import random
import sys
from concurrent.futures import ThreadPoolExecutor

from client import Client, OutcomeUnknown
from history import History

KEYS = ["python/apples", "python/crème brûlée", 'python/"nuts", salted']


def drive(replicas: list[str], requests: int, history: History) -> None:
    with Client(replicas, history.record) as client:
        for _ in range(requests):
            key = random.choice(KEYS)
            if random.random() < 0.5:
                client.get(key)
            else:
                client.inc(key, random.randint(-5, 5))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replicas", metavar="HOST:PORT,...")
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--requests", type=int, default=100, help="for each client")
    parser.add_argument("--history", default="history.csv")
    args = parser.parse_args()
    if args.clients < 1 or args.requests < 1:
        parser.error("--clients and --requests must be at least 1")
    replicas = args.replicas.split(",")

    with open(args.history, "w", newline="", encoding="utf-8") as file, ThreadPoolExecutor(args.clients) as pool:
        history = History(file)
        # Each client starts at another replica.
        firsts = [number % len(replicas) for number in range(args.clients)]
        runs = [pool.submit(drive, replicas[first:] + replicas[:first], args.requests, history) for first in firsts]

    try:
        for run in runs:
            run.result()
    except OutcomeUnknown as unknown:
        print(f"a client gave up: {unknown}", file=sys.stderr)
        return 3
    print(f"{args.clients * args.requests} operations are in {args.history}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
