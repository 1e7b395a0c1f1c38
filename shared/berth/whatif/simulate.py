"""Places every pending pod, with the same owner and planner as a live scheduler, in one process."""

from collections.abc import Callable, Iterable

from berth.owner.core import Owner
from berth.owner.offline import OfflineCluster, Simulation
from berth.owner.settings import OwnerSettings
from berth.planner.batch import plan_batch
from berth.plugins.profile import Profiles
from berth.state.records import Record

__all__ = ["Simulation", "settle", "simulate"]

OFFLINE = OwnerSettings(victims_leave_at_once=True)

OnProgress = Callable[[int, int], None]
"""Told how many pods have had an answer, and how many there are."""


def settle(
    world: OfflineCluster, profiles: Profiles, settings: OwnerSettings = OFFLINE, on_progress: OnProgress | None = None
) -> Owner:
    """Schedule until nothing more can be placed. Time is virtual, so no backoff is waited for."""
    now = 0.0
    owner = Owner(profiles, settings, epoch=1)
    owner.load(world.records(), (), now)
    total = len(owner.queue)
    while True:
        instructions = owner.advance(now)
        # The planner shares the owner's state, so it goes first, while that is as its task describes.
        for task in instructions.tasks:
            owner.receive_plan(plan_batch(task, owner.cluster, profiles), now)
        owner.observe(world.carry_out(instructions.orders), now)
        if on_progress:
            on_progress(max(total - owner.queue.active_count, 0), total)
        if not (instructions.tasks or instructions.orders):
            wake = owner.next_wake()
            if owner.idle or wake is None:
                return owner
            now = max(now, wake)


def simulate(records: Iterable[Record], profiles: Profiles, on_progress: OnProgress | None = None) -> Simulation:
    """Every pending pod is placed, whatever its scheduler name. Victims leave at once."""
    world = OfflineCluster(records)
    settle(world, profiles, on_progress=on_progress)
    return world.simulation()
