"""The Helm chart, installed on a real API server. Its containers run as plain processes, with their own tokens."""

import base64
import re

import pytest
import yaml

from berth.api.groups import ADAPTERS
from berth.api.kinds import KINDS
from berth_workers.programs import find
from tests.deployment import example
from tests.deployment.containers import ROLES, answers, assert_secret_is_kept, path_with, translate
from tests.support.builders import HOST, namespace, node, pod, priority_class, thing
from tests.support.processes import ROOT, Process, free_port, run

HOME = "scheduling"


@pytest.fixture
def helm(cluster, tmp_path):
    def upgrade(*options, release="berth", home=HOME, expect=0):
        env = {"KUBECONFIG": cluster.kubeconfig, "KUBECACHEDIR": tmp_path, "HELM_CACHE_HOME": tmp_path}
        command = ["upgrade", "--install", release, ROOT / "infra/chart", "--namespace", home, *options]
        return run(find("helm"), *command, env=env, expect=expect)

    cluster.create(namespace(HOME, {"pod-security.kubernetes.io/enforce": "restricted"}))
    return upgrade


def pod_spec(cluster, component):
    return cluster.get("Deployment", f"berth-{component}", HOME)["spec"]["template"]["spec"]


def secret(cluster, name="berth-redis", key="password"):
    return base64.b64decode(cluster.get("Secret", name, HOME)["data"][key]).decode()


def variables(cluster, container):
    """A container's environment, as a kubelet would fill it in."""

    def value(variable):
        if "value" in variable:
            return variable["value"]
        if reference := variable["valueFrom"].get("secretKeyRef"):
            return secret(cluster, **reference)
        return {"status.podIP": "127.0.0.1"}[variable["valueFrom"]["fieldRef"]["fieldPath"]]

    return {variable["name"]: value(variable) for variable in container["env"]}


def may(cluster, role, verb, resource, name="", in_namespace=""):
    resource, _, subresource = resource.partition("/")
    plural, _, group = resource.partition(".")
    attributes = {"verb": verb, "group": group, "resource": plural, "subresource": subresource}
    attributes |= {"name": name, "namespace": in_namespace}
    spec = {"user": f"system:serviceaccount:{HOME}:berth-{role}", "resourceAttributes": attributes}
    return cluster.call("POST", cluster.path("SubjectAccessReview"), {"spec": spec})["status"]["allowed"]


def local_volume_and_claim():
    where = {"nodeSelectorTerms": [{"matchExpressions": [{"key": HOST, "operator": "In", "values": ["a2"]}]}]}
    shared = {"storageClassName": "local", "accessModes": ["ReadWriteOnce"]}
    volume = {"capacity": {"storage": "1Gi"}, "local": {"path": "/data"}, "nodeAffinity": {"required": where}}
    late = {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
    return [
        thing("storage.k8s.io/v1", "StorageClass", "local", **late),
        thing("v1", "PersistentVolume", "disk", spec=shared | volume, status={"phase": "Available"}),
        thing("v1", "PersistentVolumeClaim", "data", spec=shared | {"resources": {"requests": {"storage": "1Gi"}}}),
    ]


def test_the_roles_do_all_their_work_with_their_own_tokens(cluster, helm, background, tmp_path):
    helm("--set", "env.BERTH_LEASE_SECONDS=4", "--set", "config.profiles[0].schedulerName=berth")
    cluster.create_all(example.objects())
    redis_port, config = free_port(), tmp_path / "config.yaml"
    config.write_text(cluster.get("ConfigMap", "berth-config", HOME)["data"]["config.yaml"])
    outside = {"berth-redis:6379": f"127.0.0.1:{redis_port}", "/etc/berth/config.yaml": config}

    def start(role):
        spec, port = pod_spec(cluster, role), free_port()
        (container,) = spec["containers"]
        env = {name: translate(value, outside) for name, value in variables(cluster, container).items()}
        env |= {"BERTH_METRICS_PORT": port, "BERTH_KUBECONFIG": tmp_path / "no-credentials"}
        if spec["automountServiceAccountToken"]:
            env["BERTH_KUBECONFIG"] = cluster.kubeconfig_for(cluster.account_token(spec["serviceAccountName"], HOME))
        process = background(Process("berth", *container["args"], env=env, grace=0))
        probes.extend(
            (process, port, container[probe]["httpGet"]["path"]) for probe in ("livenessProbe", "readinessProbe")
        )
        return process

    (container,) = pod_spec(cluster, "redis")["containers"]
    env = variables(cluster, container) | {"PATH": path_with(tmp_path / "bin", "redis-server")}
    redis = background(Process(*container["command"], "--bind", "127.0.0.1", "--port", redis_port, env=env))
    probes = []
    processes = {role: start(role) for role in ROLES}
    example.assert_scheduled(cluster)
    cluster.wait_until(lambda: {"Scheduled", "FailedScheduling"} <= {each["reason"] for each in cluster.list("Event")})

    standby = start("queue-owner")
    for process, port, path in probes:
        process.wait_until(lambda: answers(port, path), f"{path} of {process.argv}")  # noqa: B023
    processes["queue-owner"].kill()

    cluster.create_all([priority_class("urgent", 100), *local_volume_and_claim()])
    cluster.create(node("full", 1, labels={"pool": "full"}, taints=[{"key": "full", "effect": "NoSchedule"}]))
    cluster.create(pod("victim", 1, node="full", terminationGracePeriodSeconds=0))
    there = {"nodeSelector": {"pool": "full"}, "tolerations": [{"key": "full", "operator": "Exists"}]}
    cluster.create(pod("urgent", 1, priorityClassName="urgent", **there))
    cluster.create(pod("stateful", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    cluster.wait_until(lambda: "default/urgent" in cluster.placements(), "the standby to preempt")
    cluster.wait_until(lambda: cluster.get("PersistentVolume", "disk")["spec"].get("claimRef"), "a volume to be chosen")

    everyone = [redis, standby, *processes.values()]
    assert [process.argv for process in everyone if "forbidden" in process.log().lower()] == []
    assert_secret_is_kept(secret(cluster), everyone)
    served = rf'dispatched_requests_total{{flow_schema="{HOME}\.berth-(\w+)",priority_level="([\w-]+)"}}'
    levels = dict(re.findall(served, cluster.call("GET", "/metrics", accept="text/plain")))
    assert levels == {"leadership": "leader-election", "scheduling": "workload-high"}


def test_each_role_may_do_its_own_work_and_no_more(cluster, helm):
    helm()
    cluster.wait_until(lambda: may(cluster, "informer", "list", "pods") and may(cluster, "binder", "get", "pods"))
    unread = [
        kind.resource
        for kind in KINDS
        for verb in ("list", "watch")
        if not may(cluster, "informer", verb, kind.resource)
    ]
    assert unread == []
    informer = cluster.get("ClusterRole", f"{HOME}.berth-informer")["rules"]
    granted = {(group, plural) for rule in informer for group in rule["apiGroups"] for plural in rule["resources"]}
    assert granted == {(kind.group, kind.plural) for kind in KINDS}

    def who_may(*action):
        return [role for role in ROLES if may(cluster, role, *action)]

    assert who_may("list", "pods") == ["informer"]
    assert [resource for resource in ADAPTERS if who_may("patch", f"{resource}/status") != ["binder"]] == []
    assert who_may("create", "pods/binding") == who_may("delete", "pods") == ["binder"]
    assert who_may("update", "leases.coordination.k8s.io", "berth", HOME) == ["queue-owner"]
    assert who_may("update", "configmaps", "berth-config", HOME) == []
    assert who_may("get", "secrets", "berth-redis", HOME) == who_may("create", "pods", "", HOME) == []
    assert pod_spec(cluster, "filter")["automountServiceAccountToken"] is False


def test_its_pods_are_confined_critical_and_placed_while_berth_is_down(cluster, helm):
    helm()
    cluster.create(node("n1", 16, "64Gi"))
    deployments = cluster.list("Deployment", HOME)
    for deployment in deployments:  # The namespace refuses any pod that is not fully confined.
        template = deployment["spec"]["template"]
        cluster.create(thing("v1", "Pod", deployment["metadata"]["name"], HOME, spec=template["spec"]))
    with cluster.kube_scheduler():
        assert len(cluster.wait_for_placements(len(deployments))) == 1 + len(ROLES)
    assert {each["spec"]["priorityClassName"] for each in cluster.list("Pod")} == {"system-cluster-critical"}
    assert cluster.get("Deployment", "berth-queue-owner", HOME)["spec"]["replicas"] == 2


def test_berths_own_kinds_are_installed(cluster, helm):
    helm()
    installed = {each["metadata"]["name"] for each in cluster.list("CustomResourceDefinition")}
    assert installed == {kind.resource for kind in KINDS if kind.group == "scheduling.berth.dev"}


def test_the_password_is_made_for_each_installation_and_outlasts_an_upgrade(cluster, helm):
    helm()
    first = secret(cluster)
    helm("--set", "roles.filter.replicas=4")
    helm(release="second")
    assert len(first) >= 32
    assert first == secret(cluster) != secret(cluster, "second-redis")


def test_an_outside_redis_needs_its_password_in_a_secret(cluster, helm):
    url = ["--set", "redis.url=rediss://redis.example.test"]
    assert "needs redis.passwordSecret" in helm(*url, expect=1).stderr
    assert "no credentials" in helm("--set", "redis.url=redis://:x@redis.example.test", expect=1).stderr
    helm(*url, "--set", "redis.passwordSecret=mine")
    assert cluster.get("Deployment", "berth-redis", HOME) is None


def test_the_static_pod_schedules_as_the_user_that_the_chart_names(cluster, helm, berth):
    helm("--set", "staticPodUser=visitor", home="kube-system")
    assert cluster.list("Deployment") == []
    manifest = yaml.safe_load((ROOT / "infra/static-pod.yaml").read_text())
    cluster.create(manifest, dryRun="All", fieldValidation="Strict")
    (container,) = manifest["spec"]["containers"]
    port, kubeconfig = free_port(), cluster.kubeconfig_for(cluster.visitor_token)
    cluster.create_all([node("n1"), pod("plain", scheduler=None), pod("named")])

    env = variables(cluster, container) | {"BERTH_KUBECONFIG": kubeconfig, "BERTH_METRICS_PORT": port}
    scheduler = berth(*container["args"], env=env)

    scheduler.wait_until(lambda: len(cluster.placements()) == 2, "both pods to be bound")
    assert answers(port, container["livenessProbe"]["httpGet"]["path"])
