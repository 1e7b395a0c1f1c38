"""Drives an owner by hand, one message at a time."""

from dataclasses import replace

from berth.owner.core import Owner
from berth.owner.offline import OfflineCluster
from berth.owner.settings import OwnerSettings
from berth.planner.batch import plan_batch
from berth.plugins.config import default_profiles
from berth.state.records import Deleted
from tests.support.builders import records


class Rig:
    def __init__(self, *objects, journal=(), workers=1, **settings):
        self.now = 0.0
        self.world = OfflineCluster(records(*objects))
        self.owner = Owner(default_profiles(), OwnerSettings(**settings), epoch=1)
        self.owner.workers = workers
        self.owner.load(self.world.records(), journal, self.now)
        self.orders, self.journal = [], None

    def tasks(self):
        instructions = self.owner.advance(self.now)
        self.orders += instructions.orders
        self.journal = self.journal if instructions.journal is None else instructions.journal
        return instructions.tasks

    def plans(self):
        return [plan_batch(task, self.owner.cluster, default_profiles()) for task in self.tasks()]

    def commit(self, plans):
        for plan in plans:
            self.owner.receive_plan(plan, self.now)

    def run(self, after=0):
        """Plan and commit until there is nothing to plan. Returns the orders, none of which is carried out."""
        self.now += after
        while plans := self.plans():
            self.commit(plans)
        orders, self.orders = self.orders, []
        return orders

    def carry_out(self, orders):
        self.owner.observe(self.world.carry_out(orders), self.now)

    def put(self, *objects):
        self._show(records(*objects))

    def change(self, name, **fields):
        self._show([replace(self.world.objects["Pod", f"default/{name}"], **fields)])

    def _show(self, changed):
        self.world.objects.update({(each.kind, each.key): each for each in changed})
        self.owner.observe(changed, self.now)

    def delete(self, kind, key):
        del self.world.objects[kind, key]
        self.owner.observe([Deleted(of_kind=kind, key=key)], self.now)


def told(orders):
    """Orders in short: `Bind p n1`, `Report p`, `Report p n1` for a nomination."""
    return [_in_short(order) for order in orders]


def _in_short(order):
    node = getattr(order, "node", None) or getattr(order, "nominated", "")
    return f"{order.kind} {order.pod.key.removeprefix('default/')} {node}".strip()
