"""A service in a process of its own on loopback, and a client that costs as little as one can in Python."""

import contextlib
import http.client
import json
import random
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from benchmarks.commands import ROOT


class Client:
    """One connection, which is kept open."""

    def __init__(self, port: int) -> None:
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=300)

    def send(self, path: str, body: bytes | None = None) -> bytes:
        self._connection.request("GET" if body is None else "POST", path, body)
        response = self._connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise RuntimeError(f"{path} gave {response.status}: {content.decode()}")
        return content

    def post(self, path: str, value: Any) -> Any:
        return msgspec.json.decode(self.send(path, msgspec.json.encode(value)))


class Server(NamedTuple):
    process: subprocess.Popen[str]
    port: int


@contextlib.contextmanager
def serving(*flags: str) -> Iterator[Server]:
    command = [sys.executable, str(ROOT / "launch.py"), "--mode=serve", "--port=0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield Server(process, int(json.loads(process.stdout.readline())["url"].rpartition(":")[2]))
        finally:
            process.kill()


def send_through_kills(
    flags: Sequence[str], batches: Sequence[list[dict]], kills: int, longest: float
) -> tuple[int, int]:
    """Two senders go on until the service is killed, at a random moment, and then send again what had no answer.

    Returns how many batches were acknowledged, which are the first so many, and how many kills met one under way.
    """
    rng, unsent, again, met = random.Random(0), iter(range(len(batches))), list[int](), 0
    acknowledged = list[int]()

    def send(port: int, numbers: Iterator[int]) -> None:
        client = Client(port)
        for number in numbers:
            try:
                client.post("/events", batches[number])
            except OSError, http.client.HTTPException:
                again.append(number)
                return
            acknowledged.append(number)

    for life in range(kills + 1):
        with serving(*flags) as server:
            unanswered, again = again, []
            send(server.port, iter(unanswered))
            senders = [threading.Thread(target=send, args=(server.port, unsent)) for _ in range(2 * (life < kills))]
            for sender in senders:
                sender.start()
            threading.Event().wait(rng.uniform(0.2, 1) * longest)
        for sender in senders:
            sender.join()
        met += bool(again)
    assert sorted(acknowledged) == list(range(len(acknowledged)))
    return len(acknowledged), met


def journal_rows(folder: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for file in sorted(folder.glob("events_*")) for line in file.read_text().splitlines()]
