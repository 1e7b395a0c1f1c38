"""A cluster to try things on, with the profiles that judge them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

from berth.owner.messages import ClaimStep, PodRef, PrepareVolumes
from berth.owner.offline import OfflineCluster, Simulation
from berth.owner.offline_volumes import OfflineVolumes
from berth.planner.placing import placed
from berth.planner.plan import Placement
from berth.plugins.profile import Profiles
from berth.queue.forest import Forest
from berth.state.cluster import Cluster, in_loading_order
from berth.state.pod_info import PodInfo
from berth.state.records import Record, Resource
from berth.whatif.explain import is_pending
from berth.whatif.simulate import OFFLINE, settle


@dataclass
class Sandbox:
    cluster: Cluster
    profiles: Profiles
    forest: Forest = field(default_factory=Forest)
    """It says which members exist, which no move changes. Where they run is read from the cluster."""
    waiting: list[PodInfo] = field(default_factory=list)
    """The pods that have no node."""
    simulation: Simulation = field(default_factory=lambda: Simulation({}, {}, []))
    """What `settled` did with the pods that were pending."""

    @staticmethod
    def as_given(records: Sequence[Record], profiles: Profiles) -> "Sandbox":
        return Sandbox(Cluster(in_loading_order(records)), profiles, Forest.of(records), _waiting(records))

    @staticmethod
    def settled(records: Sequence[Record], profiles: Profiles) -> "Sandbox":
        """With the pending pods placed first, since they are ahead in the queue. None of them preempts."""
        if not any(map(is_pending, records)):
            return Sandbox.as_given(records, profiles)
        world = OfflineCluster(records)
        owner = settle(world, profiles, replace(OFFLINE, preemption=False))
        after = world.records()
        return Sandbox(owner.cluster, profiles, Forest.of(after), _waiting(after), world.simulation())

    def put(self, pod: PodInfo, placement: Placement) -> None:
        """Bind a pod where the planner placed it. Its new volumes are made, and use up storage."""
        if placement.volumes:
            self.cluster.apply(placed(pod, placement))
            steps = tuple(ClaimStep(choice.claim, "", "", choice.volume, "") for choice in placement.volumes)
            order = PrepareVolumes(PodRef(pod.key, pod.uid, pod.version, pod.scheduler_name), placement.node, steps)
            for record in self._volumes.prepare(order):
                self.cluster.apply(record)
        self.cluster.apply(pod.on(placement.node))

    @cached_property
    def _volumes(self) -> OfflineVolumes:
        return OfflineVolumes(_Storage(self.cluster))


def _waiting(records: Sequence[Record]) -> list[PodInfo]:
    return [record for record in records if isinstance(record, PodInfo) and is_pending(record)]


class _Storage(Mapping[tuple[str, str], Resource]):
    """The cluster as the offline provisioner reads it: any object by kind and key, and a list of capacity reports."""

    _LISTED = ("CSIStorageCapacity",)

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def __getitem__(self, identity: tuple[str, str]) -> Resource:
        if (found := self._cluster.get(*identity)) is None:
            raise KeyError(identity)
        return found

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return chain.from_iterable(((kind, key) for key in self._cluster.of_kind(kind)) for kind in self._LISTED)

    def __len__(self) -> int:
        return sum(len(self._cluster.of_kind(kind)) for kind in self._LISTED)
