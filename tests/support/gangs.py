"""One-line builders of pod groups in each API, and of their members."""

from tests.support.builders import pod, thing

APIS = ("native", "berth", "coscheduling", "volcano")
CRD_APIS = APIS[1:]
VERSIONS = {
    "native": "scheduling.k8s.io/v1alpha3",
    "berth": "scheduling.berth.dev/v1alpha1",
    "coscheduling": "scheduling.x-k8s.io/v1alpha1",
    "volcano": "scheduling.volcano.sh/v1beta1",
}
RACK, BLOCK = "example.test/rack", "example.test/block"


def _tree_spec(field, minimum, parent, key, whole):
    spec = {"schedulingPolicy": {"basic": {}} if minimum is None else {"gang": {field: minimum}}}
    if parent:
        spec["parentCompositePodGroupName"] = parent
    if key:
        spec["schedulingConstraints"] = {"topology": [{"key": key}]}
    return spec | ({"disruptionMode": {"all": {}}} if whole else {})


def group(name, minimum, api="berth", *, parent=None, key=None, whole=False, namespace="default", status=None, **spec):
    """With no minimum, a `basic` one."""
    own = _tree_spec("minCount", minimum, parent, key, whole) if api in APIS[:2] else {"minMember": minimum}
    body = {"spec": own | spec} | ({"status": status} if status else {})
    return thing(VERSIONS[api], "PodGroup", name, namespace, **body)


def composite(name, minimum, api="berth", *, parent=None, key=None, whole=False, namespace="default", **spec):
    spec = _tree_spec("minGroupCount", minimum, parent, key, whole) | spec
    return thing(VERSIONS[api], "CompositePodGroup", name, namespace, spec=spec)


def member(name, of, cpu="1", api="berth", *, role=None, labels=None, metadata=None, **more):
    labels, metadata = dict(labels or {}), dict(metadata or {})
    if api == "native":
        more["schedulingGroup"] = {"podGroupName": of}
    elif api == "volcano":
        annotations = {"scheduling.k8s.io/group-name": of} | ({"volcano.sh/task-spec": role} if role else {})
        metadata["annotations"] = metadata.get("annotations", {}) | annotations
    else:
        labels[f"{VERSIONS[api].partition('/')[0]}/pod-group"] = of
    return pod(name, cpu, labels=labels, metadata=metadata, **more)


def members(of, count, cpu="1", api="berth", *, start=0, **more):
    return [member(f"{of}-{index}", of, cpu, api, **more) for index in range(start, start + count)]


def gang(name, size, cpu="1", api="berth", *, minimum=None, parent=None, key=None, whole=False, **more):
    """A group and its pending members, all of which it needs unless `minimum` says otherwise."""
    return [
        group(name, minimum or size, api, parent=parent, key=key, whole=whole),
        *members(name, size, cpu, api, **more),
    ]


def running_gang(name, nodes, cpu="1", api="berth", *, minimum=None, parent=None, whole=False, **more):
    """A group with one member bound to each of the nodes."""
    pods = [member(f"{name}-{index}", name, cpu, api, node=node, **more) for index, node in enumerate(nodes)]
    return [group(name, minimum or len(nodes), api, parent=parent, whole=whole), *pods]
