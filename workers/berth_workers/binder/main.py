"""The binder's process: takes orders from the bus, and answers with those that were refused."""

import asyncio
import logging
import time
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TypeVar

from berth.errors import InputError
from berth.owner.messages import Failure, Patch
from berth_workers.binder.binder import Binder
from berth_workers.bus.client import connect
from berth_workers.bus.orders import Delivery, OrderReader
from berth_workers.concurrency import first_of
from berth_workers.kube import client
from berth_workers.kube.discovery import check_server
from berth_workers.kube.permissions import lacking
from berth_workers.settings import Settings
from berth_workers.telemetry import metrics, traces

log = logging.getLogger(__name__)
T = TypeVar("T")

FLUSH_SECONDS = 5.0
_ACKNOWLEDGE_EVERY = 0.1
_MOST_URGENT = 20_000
"""With this many binds and evictions in hand, further orders stay in Redis."""
_NEEDED = ("create pods/binding", "get pods", "patch pods/status")
_WANTED = ("create events", "delete pods", "patch persistentvolumes", "patch persistentvolumeclaims")

_DURATION = metrics.Histogram("berth_binder_batch_duration_seconds", "From taking a batch of orders to its end")


async def run(settings: Settings) -> None:
    if settings.offline_socket or settings.shadow:
        work = partial(_forward, settings.offline_socket) if settings.offline_socket else _discard
        async with connect(settings, "binder") as bus:
            await bus.each_epoch(lambda epoch: work(OrderReader(bus, epoch)))
    async with client.connect(settings.kubeconfig, settings.context) as kube:
        await check_server(kube)
        await _check_permissions(kube)
        binder = Binder(kube, settings.watched)
        # The cluster is still being listed, so the handshakes cost the backlog's binds nothing.
        await kube.open_connections(binder.urgent.window.size)
        try:
            async with connect(settings, "binder") as bus:
                await first_of(binder.run(), bus.each_epoch(lambda epoch: _obey(OrderReader(bus, epoch), binder)))
        finally:
            await binder.flush(FLUSH_SECONDS)


async def _check_permissions(kube: client.KubeClient) -> None:
    missing = await lacking(kube, _NEEDED + _WANTED)
    words = f"the binder has no permission to {', '.join(missing)} at {kube.address}"
    if any(each in _NEEDED for each in missing):
        raise InputError(words)
    if missing:
        log.warning("%s: what needs that will fail", words)


async def _discard(reader: OrderReader) -> None:
    """In shadow mode the binder holds no client, so it cannot write."""
    while True:
        await reader.finish(*await reader.read())


async def _forward(socket: Path, reader: OrderReader) -> None:
    from berth_workers.kube import offline

    async with offline.sink(socket) as sink:
        while True:
            deliveries = await reader.read()
            for delivery in deliveries:
                with _span(delivery):
                    await sink.carry_out(list(delivery.orders))
            await reader.finish(*deliveries)


async def _obey(reader: OrderReader, binder: Binder) -> None:
    failures: asyncio.Queue[Failure] = asyncio.Queue()
    finished: asyncio.Queue[Delivery] = asyncio.Queue()
    binder.on_failure = failures.put_nowait
    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_answer(reader, failures))
            tasks.create_task(_acknowledge(reader, finished, failures))
            while True:
                for delivery in await reader.read():
                    tasks.create_task(_carry_out(delivery, binder, finished))
                while binder.urgent.backlog.size > _MOST_URGENT:
                    await asyncio.sleep(0.05)
    finally:
        binder.drop_orders()  # If only this process is ending, they are still in Redis for the next binder.


async def _carry_out(delivery: Delivery, binder: Binder, finished: asyncio.Queue[Delivery]) -> None:
    began, left, ended = time.monotonic(), len(delivery.orders), asyncio.Event()

    def on_end() -> None:
        nonlocal left
        left -= 1
        if not left:
            ended.set()

    with _span(delivery):
        binder.submit(delivery.orders, on_end)
        if left:
            await ended.wait()
    _DURATION.record(time.monotonic() - began)
    finished.put_nowait(delivery)


async def _acknowledge(
    reader: OrderReader, finished: asyncio.Queue[Delivery], failures: asyncio.Queue[Failure]
) -> None:
    while True:
        deliveries = await _all_waiting(finished)
        await failures.join()  # Were this process to die now, another must repeat the order to learn of its failure.
        await reader.finish(*deliveries)
        await asyncio.sleep(_ACKNOWLEDGE_EVERY)


def _span(delivery: Delivery) -> AbstractContextManager[str]:
    pods = [order.pod.key for order in delivery.orders if not isinstance(order, Patch)] if traces.enabled() else ()
    return traces.span("bind", delivery.trace, orders=len(delivery.orders), pods=pods)


async def _answer(reader: OrderReader, failures: asyncio.Queue[Failure]) -> None:
    while True:
        batch = await _all_waiting(failures)
        await reader.fail(batch)
        for _ in batch:
            failures.task_done()


async def _all_waiting(queue: asyncio.Queue[T]) -> list[T]:
    return [await queue.get(), *(queue.get_nowait() for _ in range(queue.qsize()))]
