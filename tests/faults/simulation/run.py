"""One seed: safety is checked at every write under faults; then all is healed, and everything that fits must bind."""

import random

from berth.owner.settings import OwnerSettings
from tests.faults.simulation.api_server import ApiServer
from tests.faults.simulation.gang_checks import GangChecks
from tests.faults.simulation.jobs import Jobs, is_member
from tests.faults.simulation.scheduler import Scheduler
from tests.faults.simulation.users import Users
from tests.support.builders import key
from tests.support.rules import objections

_STEPS = 250
# Healing must not lean on the flush of leftovers, which would hide a lost wake-up.
_NEVER = 1e9


class Run:
    def __init__(self, seed):
        self.dice = dice = random.Random(seed)
        self.now = 0.0
        self.api = ApiServer()
        self.users = Users(self.api, dice)
        self.jobs = Jobs(self.api, dice, self.users.priorities)
        self.has_gangs = seed % 2 == 1
        settings = OwnerSettings(
            batch_size=dice.choice([1, 2, 4, 250]),
            max_unsettled=dice.choice([3, 1000, 1000]),
            gang_timeout=dice.choice([10, 120]),
            leftover_flush=_NEVER,
            # A preemption that needs more than the cap waits for ever, and a tree goes whole with up to 16 pods.
            max_evictions_per_minute=dice.choice([None, None, 40 if self.has_gangs else 8]),
        )
        self.scheduler = Scheduler(self.api, settings, dice.randint(1, 3), dice)
        lone_pods, jobs = (dice.randint(0, 6), dice.randint(1, 3)) if self.has_gangs else (dice.randint(0, 20), 0)
        for add in (
            [self.users.add_node] * dice.randint(2, 6) + [self.users.add_pod] * lone_pods + [self.jobs.submit] * jobs
        ):
            add()
        self.scheduler.take_over(self.now)

    def _message(self, keep=False):
        network = self.scheduler.network
        if network:
            index = self.dice.randrange(len(network))
            return network[index] if keep else network.pop(index)
        return None

    def _deliver(self, keep=False):
        if message := self._message(keep):
            self.scheduler.deliver(message, self.now)

    def _wait(self):
        self.now += self.dice.choice([0.1, 1, 6, 20])

    def _bind_foreign_pod(self):
        """Under a plan, but not under a Binding: nobody can rule out a collision with one that is on its way."""
        self.scheduler.inform(self.now)
        if not self.scheduler.owner.unsettled:
            self.users.bind_foreign_pod()
            self.scheduler.inform(self.now)

    def _toggle_pause(self):
        self.scheduler.owner.paused = not self.scheduler.owner.paused and self.dice.random() < 0.5

    def misbehave(self):
        scheduler, dice = self.scheduler, self.dice
        faults = {
            self._message: 3,
            lambda: self._deliver(keep=True): 3,
            lambda: scheduler.advance(self.now, dies_after=dice.choice(["tasks", "journal"])): 1.5,
            scheduler.restart_filter: 1,
            self._toggle_pause: 0.5,
            self._bind_foreign_pod: 5,
        }
        # Each seed has its own mix, so that no fault is always masked by another.
        steps = {step: weight * dice.choice([0, 1, 1, 3]) for step, weight in (faults | self.users.actions()).items()}
        if self.has_gangs:
            steps |= {step: weight * dice.choice([0.5, 1, 2]) for step, weight in self.jobs.actions().items()}
            steps[self.users.add_pod] /= 4
        steps |= {
            self._deliver: 45,
            lambda: scheduler.advance(self.now): 25,
            lambda: scheduler.inform(self.now, dice.randint(1, 8)): 15,
            self._wait: 3,
        }
        for step in dice.choices(list(steps), list(steps.values()), k=_STEPS):
            step()

    def linger(self):
        """Only the webhook still misbehaves, for longer than a gang may stay half bound. Then rivals come."""
        self.scheduler.owner.paused = False
        for _ in range(16):
            self._work()
            self.now += self.scheduler.settings.gang_timeout / 10
        for _ in range(self.dice.randint(0, 12)):
            self.users.add_pod()

    def _work(self):
        """One turn with no fault. Whether any message was on its way."""
        scheduler = self.scheduler
        self.users.clean_up()
        self.jobs.catch_up()
        scheduler.inform(self.now)
        scheduler.advance(self.now)
        was_busy = bool(scheduler.network)
        while scheduler.network:
            self._deliver()
        return was_busy

    def heal(self):
        scheduler = self.scheduler
        self.api.denied.clear()
        scheduler.owner.paused = False
        for _ in range(2000):
            if self._work():
                continue
            if scheduler.owner.idle and (scheduler.owner.next_wake() or _NEVER) >= _NEVER:
                return
            self.now = max(self.now, scheduler.owner.next_wake())
        raise AssertionError("the scheduler never came to rest")

    def check_the_end(self):
        nodes, pods = self.api.of_kind("Node"), self.api.of_kind("Pod")
        bound = {name: pod["spec"]["nodeName"] for name, pod in pods.items() if "nodeName" in pod["spec"]}
        owner = self.scheduler.owner
        assert {name: pod.node for name, pod in owner.cluster.pods.items()} == bound, "room is leaked or forgotten"
        assert not owner.cluster.nominees.pods, "room is kept for a pod that will not take it"
        self.scheduler.check_the_log()
        GangChecks(self.api, self.jobs).run()
        for pod in (pod for name, pod in pods.items() if name not in bound and not is_member(pod)):
            fits = [name for name, node in nodes.items() if not objections(pod, node, nodes, pods.values())]
            assert not fits, f"{key(pod)} is left pending, but fits on {fits}"

    def release_those_set_aside(self):
        """A pod whose tasks were lost again and again takes the blame until the flush, or until it is edited."""
        owner = self.scheduler.owner
        for name, pod in self.api.of_kind("Pod").items():
            if "nodeName" not in pod["spec"] and name not in owner.queue and owner.stats.lost_tasks > 2:
                self.api.seen["pods set aside"] += 1
                self.users.annotate(pod)


def run_seed(seed):
    """Returns counts of what happened, to show that the faults were reached."""
    try:
        run = Run(seed)
        run.misbehave()
        if run.has_gangs:
            run.linger()
        run.heal()
        run.release_those_set_aside()
        run.heal()
        run.check_the_end()
    except Exception as error:
        error.add_note(f"replay with: python -m tests.faults.simulation {seed}")
        raise
    run.scheduler.count_up()
    return run.api.seen + run.scheduler.totals
