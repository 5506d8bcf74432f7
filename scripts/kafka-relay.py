"""Carries the traffic between the nodes that `scripts/kafka` starts, so that one can be cut from the others.

usage: kafka-relay.py CUT_FILE NODE:PORT...

It listens on each PORT of 127.0.0.2, and passes the bytes on to the same port of 127.0.0.1, which belongs to NODE.
While CUT_FILE holds a node's number, nothing passes between that node and any other, and no connection is closed.
"""

import asyncio
import contextlib
import functools
import re
import sys
from pathlib import Path

# A request starts with its size, API key, version and correlation id, and then the length of its client id.
HEADER_BYTES = 14
POLL_SECONDS = 0.05


class Relay:
    def __init__(self, cut_file: Path) -> None:
        self.cut_file = cut_file
        self.cut_node: int | None = None

    async def follow_cut_file(self) -> None:
        while True:
            try:
                self.cut_node = int(self.cut_file.read_text())
            except (FileNotFoundError, ValueError):
                self.cut_node = None
            await asyncio.sleep(POLL_SECONDS)

    async def copy(self, ends: set[int], source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        with contextlib.closing(sink), contextlib.suppress(OSError):
            while data := await source.read(1 << 16):
                await self.wait_until_linked(ends)
                sink.write(data)
                await sink.drain()

    async def wait_until_linked(self, ends: set[int]) -> None:
        while len(ends) == 2 and self.cut_node in ends:
            await asyncio.sleep(POLL_SECONDS)

    async def serve(self, node: int, port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            header = await reader.readexactly(HEADER_BYTES)
            client_id = await reader.readexactly(max(0, int.from_bytes(header[-2:], "big", signed=True)))
            # Each client id that a node uses has the node's number as its first.
            ends = {node, *map(int, re.findall(rb"\d+", client_id)[:1])}
            await self.wait_until_linked(ends)
            node_reader, node_writer = await asyncio.open_connection("127.0.0.1", port)
            node_writer.write(header + client_id)
            await asyncio.gather(self.copy(ends, reader, node_writer), self.copy(ends, node_reader, writer))


async def main(cut_file: str, *routes: str) -> None:
    relay = Relay(Path(cut_file))
    async with contextlib.AsyncExitStack() as servers:
        for route in routes:
            node, port = map(int, route.split(":"))
            server = await asyncio.start_server(functools.partial(relay.serve, node, port), "127.0.0.2", port)
            await servers.enter_async_context(server)
        await relay.follow_cut_file()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
