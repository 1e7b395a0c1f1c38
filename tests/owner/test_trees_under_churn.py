"""Gangs come, finish and fail to bind at random, with plans and orders late. Then all must settle, and be freed."""

import random
from collections import Counter

import pytest

from berth.owner.messages import Failure
from berth.state.pod_info import PodInfo
from tests.owner.rig import Rig
from tests.support.builders import node, owned_by, pod
from tests.support.gangs import CRD_APIS, RACK, composite, gang

NODES, CPU = 8, 2


class Churn:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        machines = [node(f"n{index}", CPU, labels={RACK: str(index // 4)}) for index in range(NODES)]
        self.rig = Rig(*machines, workers=2, batch_size=4)
        self.coming, self.plans, self.orders = [], [], []
        self.templates, self.minimums, self.keyed = {}, {}, set()
        self.count = 0
        self.priorities = [0, 0, 0, 5] if seed % 2 else [0]

    def pods(self):
        return [each for each in self.rig.world.objects.values() if isinstance(each, PodInfo)]

    def submit(self):
        rng, name = self.rng, f"j{self.count}"
        self.count += 1
        shared = {"priority": rng.choice(self.priorities), "metadata": owned_by("Job", name, "batch/v1")}
        if rng.random() < 0.2:
            objects = [pod(f"{name}-lone", 1, **shared)]
        elif rng.random() < 0.3:
            children = [self._gang(f"{name}-{child}", "berth", parent=name, **shared) for child in "ab"]
            objects = [composite(name, rng.randint(1, 2)), *children[0], *children[1]]
        else:
            objects = self._gang(f"{name}-a", rng.choice(CRD_APIS), **shared)
        self.templates |= {f"default/{each['metadata']['name']}": each for each in objects if each["kind"] == "Pod"}
        self.coming += objects
        rng.shuffle(self.coming)

    def _gang(self, name, api, **more):
        size, key = self.rng.randint(1, 4), self.rng.choice([None, RACK]) if api == "berth" else None
        self.minimums[name] = minimum = self.rng.choice([size, self.rng.randint(1, size)])
        self.keyed |= {name} if key else set()
        return gang(name, size, 1, api, minimum=minimum, key=key, whole=self.rng.random() < 0.5, **more)

    def carry_out(self, order):
        """A controller replaces what is evicted."""
        self.rig.carry_out([order])
        if order.kind == "Evict" and ("Pod", order.pod.key) not in self.rig.world.objects:
            self.replace(order.pod.key)

    def replace(self, key):
        if template := self.templates.pop(key, None):
            self.count += 1
            name = f"{template['metadata']['name'].rpartition('-')[0]}-r{self.count}"
            self.templates[f"default/{name}"] = template | {"metadata": template["metadata"] | {"name": name}}
            self.coming.append(self.templates[f"default/{name}"])

    def step(self, faulty):
        rng, rig = self.rng, self.rig
        rig.now += rng.choice([0, 0.1, 1, 3]) if faulty else 1
        for _ in range(min(len(self.coming), rng.randint(0, 5) if faulty else 99)):
            rig.put(self.coming.pop())
        if not faulty or rng.random() < 0.7:
            rig.commit(self.plans)
            self.plans = []
        self.plans += rig.plans()
        self.orders, rig.orders = self.orders + rig.orders, []
        rng.shuffle(self.orders)
        for _ in range(rng.randint(0, len(self.orders)) if faulty else len(self.orders)):
            order = self.orders.pop()
            if faulty and order.kind == "Bind" and rng.random() < 0.1:
                rig.owner.receive_failure(Failure(order=order, status=403, message="denied"), rig.now)
            else:
                self.carry_out(order)
        bound = [each for each in self.pods() if each.node]
        assert max(Counter(each.node for each in bound).values(), default=0) <= CPU

    def finish(self, job):
        self.coming = [each for each in self.coming if not f"{each['metadata']['name']}-".startswith(f"{job}-")]
        self.templates = {key: each for key, each in self.templates.items() if not key.startswith(f"default/{job}-")}
        for kind, key in list(self.rig.world.objects):
            if f"{key.rpartition('/')[2]}-".startswith(f"{job}-"):
                self.rig.delete(kind, key)

    def running_jobs(self):
        return sorted({each.name.partition("-")[0] for each in self.pods() if each.node})

    def bound_in_part(self):
        homes = {}
        for each in self.pods():
            if each.node and each.group:
                homes.setdefault(each.group.rpartition("/")[2], []).append(int(each.node[1:]) // 4)
        for name in self.keyed & homes.keys():
            assert len(set(homes[name])) == 1
        return {name for name, racks in homes.items() if len(racks) < self.minimums[name]}


def kept(thing, seen):
    """How many entries the containers of the owner's own parts hold."""
    if id(thing) in seen or not type(thing).__module__.startswith(("berth.owner.", "berth.queue.forest")):
        return {}
    seen.add(id(thing))
    found = {}
    for name, value in getattr(thing, "__dict__", {}).items():
        if isinstance(value, dict | set) and value:
            found[f"{type(thing).__name__}.{name}"] = len(value)
        found |= kept(value, seen)
    return found


@pytest.mark.parametrize("seed", range(25))
def test_every_gang_runs_whole_in_the_end_and_nothing_is_kept(seed):
    churn = Churn(seed)
    for _ in range(60):
        if churn.rng.random() < 0.25:
            churn.submit()
        if churn.rng.random() < 0.08 and (jobs := churn.running_jobs()):
            churn.finish(churn.rng.choice(jobs))
        churn.step(faulty=True)
    while churn.pods() or churn.coming:
        for _ in range(25):
            churn.step(faulty=False)
        jobs = churn.running_jobs()
        assert jobs, [(each.key, each.reported) for each in churn.pods()]
        # A higher priority may take the room that is kept for a member, or evict one whose gang allows it.
        assert not churn.bound_in_part() or any(churn.priorities)
        for job in jobs:
            churn.finish(job)
    for _ in range(3):
        churn.step(faulty=False)
    assert not len(churn.rig.owner.queue)
    assert {name for name in kept(churn.rig.owner, set()) if "_troubled" not in name} == set()
