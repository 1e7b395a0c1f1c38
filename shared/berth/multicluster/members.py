"""Real capacity: how many replicas fit on a member cluster's nodes, as the planner finds it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from berth.api.karmada import NodeClaim, ReplicaRequirements
from berth.api.manifests import Document, Manifests
from berth.api.manifests.admission import Refused
from berth.api.pod import Pod
from berth.api.quantity import PODS
from berth.errors import InputError
from berth.multicluster.estimator import Estimator, Replica
from berth.multicluster.policies import DEFAULT_NAMESPACE
from berth.plugins.profile import Profiles
from berth.state.recent import Recent
from berth.state.records import Record
from berth.whatif.capacity import capacity, count_copies, take_room
from berth.whatif.copies import Copies
from berth.whatif.sandbox import Sandbox

_CACHED_REPLICAS = 1024


class Member:
    """One cluster's nodes and pods. Its pending pods are placed first, since they are ahead in its queue."""

    def __init__(self, records: Sequence[Record], profiles: Profiles, manifests: Manifests) -> None:
        self._sandbox, self._manifests = Sandbox.settled(records, profiles), manifests
        self._classes = {each.key for each in manifests.policies if each.kind == "PriorityClass"}
        self._copies: Recent[str, Copies | str] = Recent()
        self._counts: Recent[str, int] = Recent()
        self._unplaced: list[tuple[Copies, int]] = []
        """Replicas that were given. Placing them is put off until a count depends on it."""

    @property
    def nodes(self) -> int:
        return len(self._sandbox.cluster.nodes)

    def room(self, replica: Replica, likeness: str) -> int:
        if (known := self._counts.use(likeness)) is not None:
            return known
        copies = self._copies_of(replica, likeness)
        count = 0 if isinstance(copies, str) else count_copies(self._current(), copies)
        return self._counts.keep(likeness, count, _CACHED_REPLICAS)

    def take(self, replica: Replica, likeness: str, number: int) -> None:
        if self._counts.get(likeness) != 0 and not isinstance(copies := self._copies_of(replica, likeness), str):
            self._unplaced.append((copies, number))
            self._counts.clear()

    def why_full(self, replica: Replica) -> str | None:
        """What its scheduler or its API server would say to one more replica; None if it fits."""
        copies = self._copies_of(replica, likeness_of(replica))
        return copies if isinstance(copies, str) else capacity(self._current(), copies, 0).message

    def _current(self) -> Sandbox:
        for copies, number in self._unplaced:
            take_room(self._sandbox, copies, number)
        self._unplaced.clear()
        return self._sandbox

    def _copies_of(self, replica: Replica, likeness: str) -> Copies | str:
        """Or why the cluster would refuse the pod."""
        if (known := self._copies.use(likeness)) is not None:
            return known
        made = self._admitted(replica.workload) if replica.workload else Copies.of_pod(_pod_for(replica))
        return self._copies.keep(likeness, made, _CACHED_REPLICAS)

    def _admitted(self, document: Document) -> Copies | str:
        """With this cluster's own defaults: its limit ranges, runtime classes and storage classes."""
        workload = document.content
        spec, template = workload["spec"], workload["spec"]["template"]
        pod = template["spec"]
        # Nothing is preempted here, so a class that the cluster's files leave out changes no count.
        if pod.get("priorityClassName") not in self._classes:
            pod = pod | {"priorityClassName": None}
        meta = {name: workload["metadata"].get(name) for name in ("name", "namespace")}
        spec = spec | {"replicas": 0, "template": template | {"spec": pod}}
        alone = {"apiVersion": "apps/v1", "kind": workload["kind"], "metadata": meta, "spec": spec}
        try:
            (admitted,) = self._manifests.admit_objects([replace(document, content=alone)]).workloads
            copies = Copies.of_workload(admitted, self._sandbox.profiles.annotations)
            copies.make(0)
        except InputError as error:
            if isinstance(refusal := error.__context__, Refused):
                return f"{refusal.field}: {str(refusal).partition('. Add it')[0]}"
            raise
        return copies


class MemberEstimator:
    """Asks the planner about the clusters that are members, and another estimator about the rest."""

    def __init__(self, members: Mapping[str, Member], others: Estimator) -> None:
        self._members, self._others = members, others

    def room(self, replica: Replica, clusters: Collection[str]) -> dict[str, int]:
        likeness, members = likeness_of(replica), self._members
        counted = {name: members[name].room(replica, likeness) for name in clusters if name in members}
        return self._others.room(replica, clusters) | counted

    def take(self, replica: Replica, added: Mapping[str, int]) -> None:
        likeness = likeness_of(replica)
        for name in added.keys() & self._members.keys():
            self._members[name].take(replica, likeness, added[name])
        self._others.take(replica, added)


def likeness_of(replica: Replica) -> str:
    """Equal for replicas that make the same pod."""
    if replica.workload:
        workload = replica.workload.content
        return repr((workload["kind"], replica.namespace, workload["metadata"]["name"], workload["spec"]))
    return f"{replica.namespace} {replica.requirements.model_dump_json() if replica.requirements else ''}"


def _pod_for(replica: Replica) -> Pod:
    """All that a binding tells of its pods: their requests, node selector, required node affinity and tolerations."""
    requirements = replica.requirements or ReplicaRequirements()
    claim = requirements.node_claim or NodeClaim()
    requests = {name: amount for name, amount in requirements.resource_request.items() if name != PODS}
    spec = {
        "containers": [{"name": "replica", "resources": {"requests": requests}}],
        "nodeSelector": claim.node_selector,
        "tolerations": claim.tolerations,
    }
    if required := claim.hard_node_affinity:
        spec["affinity"] = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}
    meta = {"name": "replica", "namespace": replica.namespace or DEFAULT_NAMESPACE}
    return Pod.model_validate({"metadata": meta, "spec": spec})
