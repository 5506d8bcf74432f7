"""Writes attempts in the format that `kafkatable checker --history` reads."""

import csv
import threading
from typing import TextIO

from client import Attempt

COLUMNS = "client,counter,op,key,amount,replica,start_ns,end_ns,status,value,outcome,offset"


class History:
    """Clients that share one are also checked for the order of their calls in real time."""

    def __init__(self, file: TextIO) -> None:
        """`file` must be opened with `newline=""` and `encoding="utf-8"`."""
        self._lock = threading.Lock()
        self._writer = csv.writer(file)
        self._writer.writerow(COLUMNS.split(","))

    def record(self, attempt: Attempt) -> None:
        """A failed attempt gets a row too, with an empty answer: it may have run."""
        request, answer = attempt.request, attempt.answer
        op = "get" if request.amount is None else "inc"
        asked = (request.client, request.counter, op, request.key, request.amount)
        sent = (attempt.replica, attempt.start_ns, attempt.end_ns, attempt.status.name.lower())
        with self._lock:
            self._writer.writerow((*asked, *sent, answer.value, answer.outcome, answer.offset))
