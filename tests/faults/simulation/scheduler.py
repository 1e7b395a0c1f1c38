"""The four roles with the real owner and planner inside, joined by a network that loses, repeats and delays."""

from collections import Counter

from berth.owner.core import Owner
from berth.owner.messages import Failure
from berth.planner.batch import plan_batch
from berth.planner.plan import Plan, Task
from berth.plugins.config import default_profiles
from berth.state.cluster import Cluster


class Filter:
    def __init__(self, checkpoint):
        self.position, records = checkpoint
        self.cluster = Cluster(records)

    def plan(self, task, log, dice):
        for entry in log[self.position : dice.randint(task.position, len(log))]:
            for record in entry.records:
                self.cluster.apply(record)
            self.position = entry.position
        return plan_batch(task, self.cluster, default_profiles(), out_of_time=lambda: dice.random() < 0.03)


class Scheduler:
    def __init__(self, api, settings, workers, dice):
        self.api, self.settings, self.workers, self.dice = api, settings, workers, dice
        self.network = []
        """Tasks, plans, orders and failures on their way. Orders outlive their epoch: a binder may wake late."""
        self.totals = Counter()
        self.owner = None

    def take_over(self, now):
        """Every start and every recovery: raise the epoch, list afresh, and reserve what the journal holds."""
        self.count_up()
        self.api.epoch += 1
        self.log, self.checkpoint = [], (0, [])
        self.filters = [Filter(self.checkpoint) for _ in range(self.workers)]
        self.network = [each for each in self.network if not isinstance(each, Task | Failure)]
        self.watched = len(self.api.history)
        self.owner = Owner(default_profiles(), self.settings, self.api.epoch)
        self.owner.workers = self.workers
        self.owner.load(self.dice.sample(self.api.listing(), len(self.api.objects)), self.api.journal, now)

    def count_up(self):
        if self.owner:
            stats = self.owner.stats
            self.totals.update(
                {
                    "lost races": stats.lost_races,
                    "lost tasks": stats.lost_tasks,
                    "withdrawals": stats.withdrawn,
                    "gangs undone": stats.undone_gangs,
                    "epochs": 1,
                }
            )

    def advance(self, now, dies_after=None):
        instructions = self.owner.advance(now)
        self.log += instructions.log
        self.network += instructions.tasks
        if dies_after != "tasks" and instructions.journal is not None:
            self.api.journal = instructions.journal
        if dies_after:
            self.take_over(now)
            return
        self.network += instructions.orders
        if self.dice.random() < 0.05:
            self.checkpoint = (self.owner.position, self.owner.checkpoint())
            self.check_the_log()

    def check_the_log(self):
        """The log must build, in any process, the state that the owner has."""
        replayed, own = Cluster(record for entry in self.log for record in entry.records), self.owner.cluster
        assert replayed.nodes.names == own.nodes.names
        assert (replayed.pods, replayed.nominees.pods) == (own.pods, own.nominees.pods)

    def inform(self, now, most=None):
        records = self.api.history[self.watched : most and self.watched + most]
        self.watched += len(records)
        self.owner.observe(records, now)

    def restart_filter(self):
        self.filters[self.dice.randrange(self.workers)] = Filter(self.checkpoint)

    def deliver(self, message, now):
        if isinstance(message, Task):
            self.network.append(self.dice.choice(self.filters).plan(message, self.log, self.dice))
        elif isinstance(message, Plan):
            self.owner.receive_plan(Plan.model_validate_json(message.model_dump_json()), now)
        elif isinstance(message, Failure):
            self.owner.receive_failure(message, now)
        elif failure := self.api.carry_out(message):
            self.network.append(failure)
