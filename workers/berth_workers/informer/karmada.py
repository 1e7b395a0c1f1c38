"""What the informer does for `--karmada`. Without it, this module is never imported."""

from contextlib import suppress

from berth.api.karmada import KARMADA_KINDS, Cluster, ClusterStatus
from berth.api.taints import Taint
from berth.errors import InputError
from berth.multicluster.live.records import carried
from berth.state.records import Resource
from berth_workers.informer.ledger import Ledger
from berth_workers.kube.client import KubeClient
from berth_workers.kube.discovery import served_version
from berth_workers.kube.errors import KubeError
from berth_workers.kube.reading import Item
from berth_workers.kube.unreadable import UNREADABLE_TAINT, Unreadable


class KarmadaLedger(Ledger):
    def _record(self, item: Item) -> Resource | None:
        if not isinstance(item, Unreadable):
            return carried(item)
        return carried(_closed(item.stand_in)) if isinstance(item.stand_in, Cluster) else None


def _closed(cluster: Cluster) -> Cluster:
    """Left out, it would lose its replicas. This way it keeps them, and gets no other workload."""
    taints = (Taint(key=UNREADABLE_TAINT, effect="NoSchedule"), *cluster.spec.taints)
    status = ClusterStatus.model_validate({"apiEnablements": cluster.status.api_enablements})
    return cluster.model_copy(update={"spec": cluster.spec.model_copy(update={"taints": taints}), "status": status})


async def require_control_plane(kube: KubeClient) -> None:
    """A kind that is only out of order for now is waited for, as any other is."""
    for kind in KARMADA_KINDS:
        served: object = True
        with suppress(KubeError):
            served = await served_version(kube, kind._replace(optional=True))
        if not served:
            raise InputError(f"--karmada: {kube.address} does not serve {kind.resource}; is it Karmada's API server?")
