"""The real owner and planner, on a cluster in memory that a test changes as it goes."""

from berth.owner.core import Owner
from berth.owner.offline import OfflineCluster
from berth.owner.settings import OwnerSettings
from berth.planner.batch import plan_batch
from berth.plugins.config import default_profiles
from berth.state.records import Deleted
from tests.support.builders import records

NEVER = 1e12


class Live:
    """Leftovers are never flushed, so that only a hint can wake a parked pod."""

    def __init__(self, *objects, profiles=None, **settings):
        self.profiles, self.now = profiles or default_profiles(), 0.0
        self.api = OfflineCluster(records(*objects))
        settings = {"scheduler_names": frozenset({"berth"}), "leftover_flush": NEVER} | settings
        self.owner = Owner(self.profiles, OwnerSettings(**settings), epoch=1)
        self.owner.load(self.api.records(), (), self.now)
        self.cluster, self.queue = self.owner.cluster, self.owner.queue

    def change(self, *changes):
        """Each is a plain object or a record."""
        made = [records(each)[0] if isinstance(each, dict) else each for each in changes]
        for record in made:
            if isinstance(record, Deleted):
                self.api.objects.pop((record.of_kind, record.key), None)
            else:
                self.api.objects[record.kind, record.key] = record
        self.owner.observe(made, self.now)

    def step(self):
        """One turn of the owner; whether it asked for anything. Its plans are committed in the next."""
        instructions = self.owner.advance(self.now)
        for task in instructions.tasks:
            self.owner.receive_plan(plan_batch(task, self.cluster, self.profiles), self.now)
        self.owner.observe(self.api.carry_out(instructions.orders), self.now)
        return bool(instructions.tasks or instructions.orders)

    def settle(self):
        for _ in range(10_000):
            if not self.step():
                if not self.queue.backing_off_count:
                    return self
                self.now = self.queue.next_wake()
        raise AssertionError("the owner never comes to rest")

    def pod(self, name):
        return self.api.objects["Pod", f"default/{name}"]
