"""Claims that wait for their first consumer, on a real API server. The tests play the volume controller."""

import orjson
import pytest

from berth.api.storage import BIND_COMPLETED, SELECTED_NODE
from tests.support.builders import HOST, node, pod
from tests.support.storage import DRIVER, claim, configuration, mounts, reference, storage_class, volume

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"


@pytest.fixture
def run(cluster, berth, tmp_path):
    def start(*objects, **args):
        cluster.create_all([node("a"), node("b"), storage_class("local"), storage_class("dynamic", DRIVER), *objects])
        config = tmp_path / "config.json"
        config.write_bytes(orjson.dumps(configuration(**args)))
        return berth("run", "--kubeconfig", cluster.kubeconfig, "--config", config, "--filters", "1")

    return start


def holder(cluster, name):
    return cluster.get(VOLUME, name)["spec"].get("claimRef", {}).get("name")


def selected_node(cluster, name):
    return cluster.get(CLAIM, name)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def complete(cluster, claim_name, volume_name):
    cluster.patch(VOLUME, volume_name, {"status": {"phase": "Bound"}}, subresource="status")
    done = {"metadata": {"annotations": {BIND_COMPLETED: "yes"}}, "spec": {"volumeName": volume_name}}
    cluster.patch(CLAIM, claim_name, done)


def told(cluster, name, words):
    events = cluster.list("v1/Event", "default", fieldSelector=f"involvedObject.name={name}")
    messages = [each.get("message", "") for each in (cluster.scheduled_condition(name) or {}, *events)]
    return any(words in message for message in messages)


def test_one_of_two_pods_gets_the_local_volume_and_its_wait_holds_up_nobody(cluster, run):
    rivals = [each for name in "pq" for each in (claim(name), pod(name, volumes=mounts(name)))]
    scheduler = run(volume("v1", at={HOST: ["b"]}), *rivals)
    winner = scheduler.wait_until(lambda: holder(cluster, "v1"), "the volume to be reserved")
    loser = "p" if winner == "q" else "q"
    assert cluster.get(VOLUME, "v1")["spec"]["claimRef"]["uid"] == cluster.get(CLAIM, winner)["metadata"]["uid"]
    scheduler.wait_until(lambda: told(cluster, loser, "didn't find available persistent volumes"), "a refusal")

    cluster.create(pod("plain"))
    assert list(cluster.wait_for_placements(1)) == ["default/plain"]

    complete(cluster, winner, "v1")
    assert cluster.wait_for_placements(2)[f"default/{winner}"] == "b"

    cluster.create(volume("v2", at={HOST: ["a"]}))
    assert scheduler.wait_until(lambda: holder(cluster, "v2"), "the new volume to be reserved") == loser
    complete(cluster, loser, "v2")
    assert cluster.wait_for_placements(3)[f"default/{loser}"] == "a"
    assert holder(cluster, "v1") == winner


def test_a_provisioner_refuses_one_node_and_serves_the_next(cluster, run):
    scheduler = run(claim("data", of="dynamic"), pod("p", volumes=mounts("data")))
    refused = scheduler.wait_until(lambda: selected_node(cluster, "data"), "a node to be selected")
    other = "a" if refused == "b" else "b"
    cluster.patch(CLAIM, "data", {"metadata": {"annotations": {SELECTED_NODE: None}}})
    scheduler.wait_until(lambda: told(cluster, "p", "provisioning failed"), "the refusal to be reported")

    cluster.patch("Node", refused, {"spec": {"unschedulable": True}})
    scheduler.wait_until(lambda: selected_node(cluster, "data") == other, "the other node to be selected")
    assert cluster.placements() == {}
    uid = cluster.get(CLAIM, "data")["metadata"]["uid"]
    cluster.create(volume("made", of="dynamic", at={HOST: [other]}, claimRef=reference("data", uid=uid)))
    complete(cluster, "data", "made")
    assert cluster.wait_for_placements(1) == {"default/p": other}


def test_a_wait_that_runs_out_frees_the_volume_the_claim_and_the_room(cluster, run):
    objects = [volume("v", at={HOST: ["a"]}), claim("static"), claim("fresh", of="dynamic")]
    scheduler = run(*objects, pod("p", cpu=4, volumes=mounts("static", "fresh")), bindTimeoutSeconds=2)
    scheduler.wait_until(lambda: holder(cluster, "v") and selected_node(cluster, "fresh"), "both to be prepared")

    # It takes the room when the wait ends, so the first pod cannot start over.
    cluster.create(pod("next", cpu=4, nodeSelector={HOST: "a"}))
    assert cluster.wait_for_placements(1) == {"default/next": "a"}
    scheduler.wait_until(lambda: not (holder(cluster, "v") or selected_node(cluster, "fresh")), "both to be freed")
    scheduler.wait_until(lambda: told(cluster, "p", "not bound within 2 seconds"), "the timeout to be reported")
