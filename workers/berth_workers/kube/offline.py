"""What `berth run -f` puts in the API server's place: a cluster in memory, behind a Unix socket.

The informer watches it and the binder sends it orders. Each message is one line of JSON.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter

from berth.owner.messages import Order
from berth.state.records import Record
from berth_workers.kube.errors import Unreachable

_WATCH, _ORDER = b"watch\n", b"order\n"
_RECORDS_PER_LINE = 500
_LONGEST_LINE = 2**30
_RECORDS: TypeAdapter[list[Record]] = TypeAdapter(list[Record])
_ORDERS: TypeAdapter[list[Order]] = TypeAdapter(list[Order])


class Cluster(Protocol):
    def records(self) -> list[Record]: ...

    def carry_out(self, orders: Sequence[Order]) -> list[Record]: ...


@asynccontextmanager
async def serve(cluster: Cluster, socket: Path) -> AsyncIterator[None]:
    """Whoever can open `socket` can change the cluster, so put it in a private folder."""
    watchers: set[asyncio.StreamWriter] = set()
    visits: dict[asyncio.StreamWriter, asyncio.Task[None]] = {}

    async def visit(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            if await reader.readline() == _WATCH:
                writer.writelines([*_lines(cluster.records()), b"[]\n"])
                watchers.add(writer)
                await reader.read()
            while (line := await reader.readline()).endswith(b"\n"):
                changes = b"".join(_lines(cluster.carry_out(_ORDERS.validate_json(line))))
                for watcher in watchers:
                    watcher.write(changes)
                writer.write(b"\n")
        watchers.discard(writer)
        del visits[writer]

    def welcome(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        visits[writer] = asyncio.create_task(visit(reader, writer))

    with closing(await asyncio.start_unix_server(welcome, socket, limit=_LONGEST_LINE)):
        try:
            yield
        finally:
            for task in visits.values():
                task.cancel()
            await asyncio.gather(*visits.values(), return_exceptions=True)


async def watch(socket: Path) -> AsyncGenerator[list[Record], None]:
    """Every record there is, then one empty batch, then the changes."""
    with _reaching(socket):
        reader, writer = await asyncio.open_unix_connection(socket, limit=_LONGEST_LINE)
        with closing(writer):
            writer.write(_WATCH)
            while True:
                yield _RECORDS.validate_json(await reader.readuntil())


class Sink:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, socket: Path) -> None:
        self._reader, self._writer, self._socket = reader, writer, socket

    async def carry_out(self, orders: list[Order]) -> None:
        with _reaching(self._socket):
            self._writer.write(_ORDERS.dump_json(orders) + b"\n")
            await self._reader.readuntil()


@asynccontextmanager
async def sink(socket: Path) -> AsyncIterator[Sink]:
    with _reaching(socket):
        reader, writer = await asyncio.open_unix_connection(socket)
    with closing(writer):
        writer.write(_ORDER)
        yield Sink(reader, writer, socket)


def _lines(records: list[Record]) -> Iterator[bytes]:
    for start in range(0, len(records), _RECORDS_PER_LINE):
        yield _RECORDS.dump_json(records[start : start + _RECORDS_PER_LINE]) + b"\n"


@contextmanager
def _reaching(socket: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, asyncio.IncompleteReadError):
        raise Unreachable(f"no `berth run -f` serves a cluster at {socket}") from None
