import pytest
import yaml

from tests.support.builders import namespace, pod
from tests.support.processes import ROOT


@pytest.mark.apiserver_flags(
    "--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"
)
def test_a_labelled_namespaces_pods_go_to_berth(fresh_cluster):
    fresh_cluster.create(namespace("shop", {"scheduler": "berth"}))
    for obj in yaml.safe_load_all((ROOT / "infra/admission-policy.yaml").read_text()):
        fresh_cluster.create(obj)

    def scheduler_of(namespace, scheduler=None, labels=None):
        made = pod("web", namespace=namespace, scheduler=scheduler, labels=labels)
        return fresh_cluster.create(made, dryRun="All")["spec"]["schedulerName"]

    fresh_cluster.wait_until(lambda: scheduler_of("shop") == "berth", "the policy to take effect")
    assert scheduler_of("default") == "default-scheduler"
    assert scheduler_of("shop", scheduler="other") == "other"
    assert scheduler_of("shop", labels={"app.kubernetes.io/name": "berth"}) == "default-scheduler"
