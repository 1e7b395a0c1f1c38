"""One-line builders of plain Kubernetes objects. Keywords in camelCase go into the object as they are."""

from typing import Any

from berth.api.kinds import KINDS
from berth.state.records import to_record

Json = dict[str, Any]

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
GPU = "nvidia.com/gpu"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
IMAGE = "example.test/app:1"


def _given(**fields):
    return {name: value for name, value in fields.items() if value is not None}


def thing(api_version, kind, name, namespace=None, labels=None, *, metadata=None, **body):
    metadata = _given(name=name, namespace=namespace or None, labels=labels or None) | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **body}


def node(name, cpu="4", memory="16Gi", *, pods="110", resources=None, zone=None, labels=None, **spec):
    room = {"cpu": str(cpu), "memory": memory, "pods": str(pods)} | (resources or {})
    status = {"capacity": room, "allocatable": dict(room), "conditions": [{"type": "Ready", "status": "True"}]}
    labels = {HOST: name} | _given(**{ZONE: zone}) | (labels or {})
    return thing("v1", "Node", name, labels=labels, spec=spec, status=status)


def container(requests=None, name="main", image=IMAGE, **more):
    requests = {resource: str(amount) for resource, amount in (requests or {}).items()}
    # The API server wants a limit on every extended resource.
    limits = {resource: amount for resource, amount in requests.items() if "/" in resource}
    return {"name": name, "image": image, "resources": {"requests": requests, "limits": limits}, **more}


def pod(
    name,
    cpu=None,
    memory=None,
    *,
    requests=None,
    labels=None,
    namespace="default",
    node=None,
    scheduler="berth",
    metadata=None,
    status=None,
    **spec,
):
    """A pending pod for Berth, or with `node` a bound one."""
    containers = [container(_given(cpu=cpu, memory=memory) | (requests or {}))]
    spec = _given(containers=containers, nodeName=node, schedulerName=scheduler) | spec
    return thing("v1", "Pod", name, namespace, labels, metadata=metadata, spec=spec, **_given(status=status))


def namespace(name, labels=None):
    return thing("v1", "Namespace", name, labels=labels)


def priority_class(name, value, **more):
    return thing("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **more)


def service(name, selector, namespace="default"):
    return thing("v1", "Service", name, namespace, spec={"selector": selector, "ports": [{"port": 80}]})


def replica_set(name, selector, namespace="default"):
    template = {"metadata": {"labels": selector}, "spec": {"containers": [container()]}}
    spec = {"selector": {"matchLabels": selector}, "template": template}
    return thing("apps/v1", "ReplicaSet", name, namespace, spec=spec)


def owned_by(kind, name, api_version="apps/v1"):
    """For `pod(metadata=...)`."""
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": f"uid-{name}", "controller": True}
    return {"ownerReferences": [owner]}


def taint(key, value=None, effect="NoSchedule"):
    return _given(key=key, value=value, effect=effect)


def toleration(key, **more):
    return {"key": key, "operator": "Equal" if "value" in more else "Exists", **more}


def term(labels, key=HOST, **more):
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key, **more}


def spread(labels, key=ZONE, skew=1, hard=True, **more):
    return term(labels, key, maxSkew=skew, whenUnsatisfiable="DoNotSchedule" if hard else "ScheduleAnyway", **more)


def near(*terms, weight=None):
    """For `pod(affinity=...)`: required pod affinity, or with a weight preferred. Join several with `|`."""
    return {"podAffinity": _pod_rule(terms, weight)}


def apart(*terms, weight=None):
    """As `near`, for anti-affinity."""
    return {"podAntiAffinity": _pod_rule(terms, weight)}


def pinned_to(node_name):
    """For `pod(affinity=...)`: as the DaemonSet controller pins its pods."""
    by_name = {"key": "metadata.name", "operator": "In", "values": [node_name]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": [by_name]}]}}}


def _pod_rule(terms, weight):
    if weight is None:
        return {REQUIRED: list(terms)}
    return {PREFERRED: [{"weight": weight, "podAffinityTerm": each} for each in terms]}


def listing(objects):
    return {"apiVersion": "v1", "kind": "List", "items": list(objects)}


def key(obj):
    """`namespace/name`, or the bare name of an object in no namespace."""
    metadata = obj["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if metadata.get("namespace") else metadata["name"]


def records(*objects):
    """The objects as an informer would publish them."""
    models = {(kind.group, kind.name): kind.model for kind in KINDS}
    return [to_record(models[obj["apiVersion"].rpartition("/")[0], obj["kind"]].model_validate(obj)) for obj in objects]
