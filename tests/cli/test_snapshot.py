import json
import os
import stat

import pytest

from berth.errors import InputError
from berth.whatif import blockers
from berth_workers.cli.main import main
from berth_workers.cli.writing import write_file
from tests.support.builders import container, listing, namespace, node, pod, priority_class, thing
from tests.support.gangs import APIS, gang
from tests.support.processes import run_berth
from tests.whatif.helpers import bound_in_zone, budget, replica, storage_class, using, workload

SECRET = "s3cr3t"
NOTES = {"example.test/note": SECRET}
WEB = {"app": "web"}


@pytest.fixture
def berth_json(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, arguments), "-o", "json"])
        return json.loads(capsys.readouterr().out)

    return run


def _full_of_secrets():
    main_container = container({"cpu": 1}, env=[{"name": "TOKEN", "value": SECRET}], command=[SECRET], args=[SECRET])
    spec = {"containers": [main_container], "volumes": [{"name": SECRET, "secret": {"secretName": SECRET}}]}
    status = {"conditions": [{"type": "Ready", "status": "True", "message": SECRET}]}
    agent = workload("DaemonSet", "agent", nodeSelector={"agent": "yes"}, **spec)
    agent["spec"]["template"]["metadata"]["annotations"] = agent["metadata"]["annotations"] = NOTES
    guarded = node("guarded", zone="a")
    guarded["metadata"]["annotations"] = NOTES | {blockers.SCALE_DOWN_DISABLED: "true"}
    return [
        thing("v1", "Secret", "token", "default", stringData={"token": SECRET}),
        thing("v1", "ConfigMap", "settings", "default", data={"token": SECRET}),
        guarded,
        agent,
        replica("leaky-0", "a", annotations=NOTES, status=status, **spec),
    ]


def test_a_snapshot_answers_as_the_live_cluster_does_and_holds_no_secret(cluster, berth_json, tmp_path):
    limits = {"limits": [{"type": "Container", "defaultRequest": {"cpu": "2"}}]}
    volumes = bound_in_zone("data", "a", {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}})
    objects = [
        namespace("shop"),
        thing("v1", "LimitRange", "limits", "shop", spec=limits),
        priority_class("high", 10),
        storage_class(),
        *volumes,
        node("a", 8, zone="a"),
        node("b", 8, zone="b"),
        budget("web", WEB, 0),
        replica("web-0", "a", labels=WEB),
        replica("db-0", "a", owner="StatefulSet", volumes=using("data")),
        replica("cache-0", "a", volumes=[{"name": "scratch", "emptyDir": {}}]),
        replica("pinned-0", "a", annotations={blockers.DO_NOT_DISRUPT: "true"}),
        workload("DaemonSet", "without-pods", "100m"),
        pod("waiting", 2),
        pod("large", 12, priorityClassName="high"),
        *_full_of_secrets(),
    ]
    for each in objects:
        cluster.create(each)
    subject, template = tmp_path / "pod.json", tmp_path / "node.json"
    subject.write_text(json.dumps(pod("new", namespace="shop", priorityClassName="high")))
    template.write_text(json.dumps(node("large", 16, labels={"agent": "yes"})))
    questions = [
        ["simulate"],
        ["explain"],
        ["whatif", "drain", "a"],
        ["whatif", "scale-down"],
        ["whatif", "scale-up", "--template", template],
        ["whatif", "capacity", subject],
    ]
    versions = [each["metadata"]["resourceVersion"] for each in cluster.list("Pod")]
    live = [berth_json(*question, "--kubeconfig", cluster.kubeconfig) for question in questions]
    assert sorted(live[2]["blocked"]) == ["default/cache-0", "default/pinned-0", "default/web-0"]
    assert live[2]["moves"]["default/db-0"] == "guarded"
    assert (live[4]["templates"]["large"]["nodes"], live[5]["capacity"][0]["copies"]) == (1, 6)
    for name in ("cluster.json", "cluster.yaml"):
        run_berth("snapshot", "--kubeconfig", cluster.kubeconfig, tmp_path / name)
        assert SECRET not in (tmp_path / name).read_text()
        assert [berth_json(*question, "-f", tmp_path / name) for question in questions] == live
    grown = berth_json("simulate", "-f", tmp_path / "cluster.json", "-f", template)["placements"]
    assert [name for name in grown if "without-pods" in name] == ["default/without-pods-large"]
    assert (tmp_path / "cluster.yaml").read_text().startswith("apiVersion: v1\nkind: List\n")
    assert [each["metadata"]["resourceVersion"] for each in cluster.list("Pod")] == versions


@pytest.mark.parametrize("api", APIS)
def test_a_dump_is_cut_down_and_keeps_its_gangs(api, berth_json, tmp_path):
    dump, cut = tmp_path / "dump.json", tmp_path / "cut.json"
    objects = [node("a"), *_full_of_secrets(), *gang("fits", 2, 1, api), *gang("short", 3, 3, api)]
    dump.write_text(json.dumps(listing(objects)))
    cut.write_text(json.dumps(berth_json("snapshot", "-f", dump)))
    assert SECRET not in cut.read_text()
    answer = berth_json("simulate", "-f", cut)
    assert answer == berth_json("simulate", "-f", dump)
    assert (len(answer["placements"]), len(answer["pending"])) == (2, 3)


def test_a_refused_listing_leaves_the_old_snapshot(cluster, tmp_path):
    (file := tmp_path / "cluster.json").write_text("old")
    cluster.create(thing("v1", "ServiceAccount", "nobody", "default"))
    kubeconfig = cluster.kubeconfig_for(cluster.account_token("nobody"))
    assert "Traceback" not in run_berth("snapshot", "--kubeconfig", kubeconfig, file, expect=2).stderr
    assert file.read_text() == "old"


def test_a_write_that_fails_midway_leaves_the_old_file_and_no_other(tmp_path):
    def parts():
        yield "new"
        raise OSError(28, "No space left on device")

    (file := tmp_path / "cluster.json").write_text("old")
    with pytest.raises(InputError, match="No space left"):
        write_file(file, parts())
    assert (list(tmp_path.iterdir()), file.read_text()) == ([file], "old")


def test_a_link_and_a_private_mode_survive(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    write_file(link, ["new"])
    assert (link.is_symlink(), file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (True, "new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_file(pipe, ["new"])
        assert reader.read() == "new"
