"""Seeded changes of every kind to a small, tight cluster."""

from dataclasses import replace
from itertools import count

from berth.state.records import Deleted
from tests.queue.helpers import record
from tests.support import builders as make
from tests.support.builders import GPU, HOST, ZONE

APPS = ("web", "db", "cache")
NAMESPACES = ("default", "default", "default", "other")
NODES = ("n1", "n2", "n3", "n4")


class Churn:
    def __init__(self, dice, objects, priorities):
        """`objects` is the cluster, by kind and key. It is read, never changed."""
        self.dice, self.objects, self.priorities = dice, objects, priorities
        self.numbers = count()

    def to_begin_with(self):
        return []

    def next(self):
        changes = {
            self.new_node: 2,
            self.edited_node: 4,
            self.pending_pod: 5,
            self.bound_pod: 3,
            self.foreign_nominee: 1,
            self.edited_pod: 4,
            self.surroundings: 2,
            self.deletion: 4,
        }
        return self.dice.choices(list(changes), list(changes.values()))[0]() or self.next()

    def some(self, chance, **fields):
        return {name: value for name, value in fields.items() if self.dice.random() < chance}

    def app(self):
        return {"app": self.dice.choice(APPS)}

    def existing(self, wanted):
        found = [each for each in self.objects.values() if wanted(each)]
        return self.dice.choice(found) if found else None

    def new_node(self, name=None):
        choice = self.dice.choice
        return make.node(
            name or choice(NODES),
            choice([2, 4, 8]),
            pods=choice([2, 110, 110]),
            resources=choice([{}, {GPU: "1"}]),
            zone=choice(["a", "a", "b", "b", None]),
            labels={"disk": choice(["ssd", "hdd"])},
            **self.some(0.2, taints=[make.taint("reserved")], unschedulable=True),
        )

    def edited_node(self):
        """One part at a time, so that no other action hides a missing one."""
        if node := self.existing(lambda each: each.kind == "Node"):
            part = self.dice.choice(["metadata", "spec", "status"])
            return node.model_copy(update={part: getattr(record(self.new_node(node.key)), part)})
        return None

    def term(self):
        scope = self.dice.choice([{}, {}, {"namespaceSelector": {"matchLabels": {"team": "a"}}}])
        return make.term(self.app(), self.dice.choice([HOST, ZONE]), **scope)

    def pod(self, **more):
        choice = self.dice.choice
        requests = {"cpu": choice([0, 1, 1, 2, 3])} | self.some(0.1, **{GPU: 1})
        ports = self.some(0.15, ports=[{"containerPort": 80, "hostPort": 80}])
        policies = self.some(0.25, minDomains=2, nodeTaintsPolicy="Honor", nodeAffinityPolicy="Ignore")
        labels = self.app()
        rules = self.some(
            0.2,
            topologySpreadConstraints=[make.spread(choice([labels, self.app()]), choice([HOST, ZONE]), **policies)],
            nodeSelector={"disk": "ssd"},
            tolerations=[{"operator": "Exists"}],
            preemptionPolicy="Never",
            metadata=make.owned_by("ReplicaSet", labels["app"]),
        )
        affinities = self.some(
            0.17, near=make.near(self.term()), apart=make.apart(self.term()), pinned=make.pinned_to(choice(NODES))
        )
        return make.pod(
            f"p{next(self.numbers)}",
            namespace=choice(NAMESPACES),
            labels=labels,
            containers=[make.container(requests, **ports)],
            affinity={key: value for each in affinities.values() for key, value in each.items()},
            priority=choice(self.priorities),
            **rules,
            **more,
        )

    def pending_pod(self):
        return self.pod()

    def bound_pod(self):
        return self.pod(node=self.dice.choice(NODES))

    def foreign_nominee(self):
        return self.pod(scheduler="other", status={"nominatedNodeName": self.dice.choice(NODES)})

    def edited_pod(self):
        if not (pod := self.existing(lambda each: each.kind == "Pod")):
            return None
        edits = [{"labels": self.app()}]
        if pod.node:
            resized = [each.model_copy(update={"resources": None}) for each in pod.shape.spec.containers]
            smaller = pod.shape.of(pod.namespace, pod.shape.spec.model_copy(update={"containers": tuple(resized)}))
            edits += [{"terminating": True}, {"finished": "Succeeded"}, {"shape": smaller}]
        elif pod.scheduler_name == "other":
            edits += [{"nominated": self.dice.choice([*NODES, ""])}]
        return replace(pod, **self.dice.choice(edits))

    def surroundings(self):
        choice, name = self.dice.choice, self.dice.choice(APPS)
        return choice(
            [
                make.namespace(choice(["default", "other"]), {"team": choice("ab")}),
                make.service(name, self.app()),
                make.replica_set(name, self.app()),
                make.thing("resource.k8s.io/v1", "DeviceClass", "gpu", spec=self.some(0.7, extendedResourceName=GPU)),
            ]
        )

    def deletion(self):
        doomed = self.existing(lambda each: True)
        return doomed and Deleted(of_kind=doomed.kind, key=doomed.key)
