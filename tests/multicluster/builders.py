"""One-line builders of Karmada's objects, and division of them as `berth divide` does it."""

from berth.api.manifests import documents_of
from berth.multicluster.divider import Divider
from berth.multicluster.estimator import SummaryEstimator
from berth.multicluster.offline import read_inputs
from berth.multicluster.rounding import RULES
from tests.support.builders import thing

DYNAMIC = {"replicaSchedulingType": "Divided", "weightPreference": {"dynamicWeight": "AvailableReplicas"}}
AGGREGATED = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}
DUPLICATED = {"replicaSchedulingType": "Duplicated"}
EARLIER, LATER = "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"


def static(*rules):
    """Each rule is a cluster's name and its weight."""
    listed = [{"targetCluster": {"clusterNames": [name]}, "weight": weight} for name, weight in rules]
    return {"replicaSchedulingType": "Divided"} | ({"weightPreference": {"staticWeightList": listed}} if rules else {})


def cluster(name, cpu=100, *, labels=None, meta=None, summary=None, apis=("Deployment",), **spec):
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": name, "labels": labels or {}, **(meta or {})},
        "spec": spec,
        "status": {
            "apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"kind": kind} for kind in apis]}],
            "resourceSummary": {"allocatable": {"cpu": str(cpu), "pods": "1T"}, **(summary or {})},
        },
    }


def binding(
    replicas,
    scheduling=DYNAMIC,
    held=None,
    *,
    name="web",
    cpu="1",
    uid="",
    meta=None,
    spec=None,
    status=None,
    **placement,
):
    return {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": {"name": name, "namespace": "default", **(meta or {})},
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name, "uid": uid},
            "replicas": replicas,
            "replicaRequirements": {"resourceRequest": {"cpu": cpu}} if cpu else None,
            "placement": {"replicaScheduling": scheduling, **placement},
            "clusters": [{"name": each, "replicas": count} for each, count in (held or {}).items()],
            **(spec or {}),
        },
        "status": status or {},
    }


def fresh(**status):
    """Arguments of `binding` that ask for a fresh start."""
    return {"spec": {"rescheduleTriggeredAt": LATER}, "status": {"lastScheduledTime": EARLIER, **status}}


def read(*objects):
    return read_inputs(documents_of(objects, "test"))


def divide_all(*objects, rounding="webster"):
    fleet, entries, _ = read(*objects)
    divider = Divider(fleet, SummaryEstimator(fleet.clusters.values()), RULES[rounding])
    return {each.metadata.name: result for each, result in divider.divide_in_turn(entry.request for entry in entries)}


def divide(*objects, rounding="webster"):
    (division,) = divide_all(*objects, rounding=rounding).values()
    return division


def shares(*objects, rounding="webster"):
    division = divide(*objects, rounding=rounding)
    assert division.scheduled, division.message
    return division.shares


def claimed(obj):
    """The binding as a policy that names Berth leaves it."""
    meta = {"labels": {"propagationpolicy.karmada.io/permanent-id": "policy"}, "creationTimestamp": EARLIER}
    return obj | {"metadata": meta | obj["metadata"], "spec": {"schedulerName": "berth"} | obj["spec"]}


def _crd(kind, api_version, scope):
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "schema": schema, "subresources": {"status": {}}}
    plural = f"{kind.lower()}s"
    spec = {"group": group, "names": {"kind": kind, "plural": plural}, "scope": scope, "versions": [served]}
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec=spec)


def install_crds(server):
    """Small stand-ins for Karmada's."""
    server.install_crd(_crd("Cluster", "cluster.karmada.io/v1alpha1", "Cluster"))
    server.install_crd(_crd("ResourceBinding", "work.karmada.io/v1alpha2", "Namespaced"))
    server.install_crd(_crd("ClusterResourceBinding", "work.karmada.io/v1alpha2", "Cluster"))
