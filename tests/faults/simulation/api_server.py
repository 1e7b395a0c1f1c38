"""An API server that, like the real one, checks a Binding's UID and version and nothing else."""

import copy
from collections import Counter
from itertools import count

from berth.owner.messages import Bind, Evict, Failure, Patch, Report, Withdraw
from berth.state.records import Deleted
from tests.support.builders import key, records
from tests.support.rules import clashes


class ApiServer:
    def __init__(self):
        self.objects = {}
        self.history = []
        """Every change, as the record that an informer would publish."""
        self.journal, self.epoch = [], 0
        self.denied = set()
        """The pods whose binds and evictions a webhook refuses."""
        self.seen = Counter()
        self.ever_bound, self.succeeded, self.preemptors = set(), set(), set()
        self._records = {}
        self._versions = count(1)

    def of_kind(self, kind):
        """Pods that have succeeded are left out."""
        return {name: obj for (of, name), obj in self.objects.items() if of == kind and name not in self.succeeded}

    def listing(self):
        return list(self._records.values())

    def put(self, obj):
        version = str(next(self._versions))
        obj["metadata"].setdefault("uid", f"uid-{version}")
        obj["metadata"]["resourceVersion"] = version
        self.objects[obj["kind"], key(obj)] = obj
        (record,) = records(obj)
        self._records[obj["kind"], key(obj)] = record
        self.history.append(record)
        if obj["kind"] == "Pod" and record.finished:
            self.succeeded.add(key(obj))

    def delete(self, obj):
        del self.objects[obj["kind"], key(obj)]
        record = self._records.pop((obj["kind"], key(obj)))
        self.history.append(Deleted(of_kind=record.kind, key=record.key))

    def carry_out(self, order):
        """Returns a `Failure` where the binder would send one."""
        if isinstance(order, Patch):
            kind = "CompositePodGroup" if order.resource.startswith("composite") else "PodGroup"
            if group := self.objects.get((kind, order.key)):
                self.put(copy.deepcopy(group) | {"status": group.get("status", {}) | order.status["status"]})
            return None
        pod = self.of_kind("Pod").get(order.pod.key) if isinstance(order, Bind | Evict | Report | Withdraw) else None
        if pod is None or pod["metadata"]["uid"] != order.pod.uid:
            return None
        if order.pod.key in self.denied and isinstance(order, Bind | Evict):
            self.seen["denials"] += 1
            return Failure(order=order, status=403, message="denied by a webhook")
        pod = copy.deepcopy(pod)
        outdated = pod["metadata"]["resourceVersion"] != order.pod.version
        if isinstance(order, Evict):
            self._evict(pod, order)
        elif "nodeName" in pod["spec"] or (outdated and not isinstance(order, Report)):
            self.seen["stale writes refused"] += 1
        elif isinstance(order, Bind):
            self._bind(pod, order.node)
        else:
            reason = order.reason if isinstance(order, Report) else "SchedulerError"
            condition = {"type": "PodScheduled", "status": "False", "reason": reason, "message": order.message}
            pod.setdefault("status", {})["conditions"] = [condition]
            if isinstance(order, Report):
                pod["status"]["nominatedNodeName"] = order.nominated
            self.put(pod)
        return None

    def _bind(self, pod, node_name):
        nodes = self.of_kind("Node")
        if node_name in nodes:  # a node can always be removed under a Binding that is on its way
            broken = clashes(pod, nodes[node_name], nodes, self.of_kind("Pod").values())
            assert not broken, f"{key(pod)} on {node_name} breaks {broken}"
            assert pod["spec"].get("tolerations") or not nodes[node_name]["spec"]["taints"]
        pod["spec"]["nodeName"], pod["status"] = node_name, {}
        self.seen["binds"] += 1
        self.ever_bound.add(key(pod))
        self.put(pod)

    def _evict(self, pod, order):
        assert "nodeName" in pod["spec"], f"{key(pod)} is evicted while it is pending"
        preemptor = order.preemptor and self.objects.get(("Pod", order.preemptor.key))
        if preemptor and preemptor["metadata"]["uid"] == order.preemptor.uid:
            assert preemptor["spec"]["priority"] > pod["spec"]["priority"]
            self.preemptors.add(key(preemptor))
        if "deletionTimestamp" not in pod["metadata"]:
            self.seen["evictions"] += 1
            pod["status"] = {
                "conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]
            }
            self.put(copy.deepcopy(pod))
            pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
            self.put(pod)
