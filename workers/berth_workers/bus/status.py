"""What `berth status` shows of an installation."""

from typing import Any

from pydantic import Field

from berth.api.meta import Message
from berth_workers.bus.client import Bus
from berth_workers.bus.connection import persist
from berth_workers.bus.keys import queue_key
from berth_workers.bus.messages import Member


class Status(Message):
    leader: str = ""
    """Empty while no queue owner is at work."""
    epoch: int = 0
    paused: bool = False
    members: tuple[Member, ...] = ()
    lags: dict[str, int] = Field(default_factory=dict)
    """Messages waiting on each stream; for `log`, the entries that the slowest filter worker lacks."""
    pools: dict[str, int] = Field(default_factory=dict)
    """Pending pods in each pool of the queue, and those that are being bound."""
    totals: dict[str, int] = Field(default_factory=dict)
    findings: tuple[str, ...] = ()
    """A shadow's latest disagreements."""


async def gather(bus: Bus) -> Status:
    epoch, members = (await bus.latest()).live, await bus.members()
    working = [member for member in members if epoch and member.epoch == epoch.id]
    leader = next((member for member in working if member.role == "queue-owner"), None)
    if epoch is None or leader is None:
        return Status(members=tuple(members))
    keys = bus.keys.of(epoch.id)

    async def lengths() -> Any:
        pipeline: Any = bus.redis.pipeline(transaction=False)
        pipeline.xlen(keys.events).llen(queue_key(bus.keys, epoch.stamp))
        pipeline.xlen(keys.replies).xlen(keys.orders)
        return await pipeline.execute()

    position = leader.figures.get("position", 0)
    reached = [member.figures.get("position", 0) for member in working if member.role == "filter"]
    lags = dict(zip(("events", "tasks", "replies", "orders"), await persist(lengths), strict=True))
    return Status(
        leader=leader.id,
        epoch=epoch.number,
        paused=bool(leader.figures.get("paused")),
        members=tuple(member.model_copy(update={"figures": {}}) if member is leader else member for member in members),
        lags=lags | {"log": max(0, position - min(reached, default=position))},
        pools=_under("pool.", leader.figures),
        totals=_under("total.", leader.figures),
        findings=leader.findings,
    )


def _under(prefix: str, figures: dict[str, int]) -> dict[str, int]:
    return {name.removeprefix(prefix): value for name, value in figures.items() if name.startswith(prefix)}
