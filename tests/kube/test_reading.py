import copy
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth.api.node import Node
from berth.api.pod import Pod
from berth.api.storage import PersistentVolume
from berth_workers.kube.errors import Expired, Unreachable
from berth_workers.kube.reading import read_event, read_page
from berth_workers.kube.unreadable import Unreadable, record_of
from tests.support.builders import ZONE, apart, node, pod, spread, taint, term, thing, toleration


def items(model, *objects):
    return read_page(model, json.dumps({"metadata": {"resourceVersion": "9"}, "items": objects}).encode()).items


def test_an_unreadable_pending_pod_names_the_field_and_not_the_value():
    odd = pod("odd", tolerations=[toleration("a"), toleration("b", operator="s3cret")])
    first, second, third = map(record_of, items(Pod, pod("a"), odd, pod("b")))
    assert second.unreadable == "Berth cannot read spec.tolerations[1].operator"
    assert (first.key, first.unreadable, third.key, third.unreadable) == ("default/a", "", "default/b", "")


def test_an_unreadable_running_pod_keeps_its_room_and_its_rules():
    rules = {"cpu": 2, "node": "n1", "labels": {"app": "db"}, "affinity": apart(term({"app": "db"}))}
    odd = pod("a", **rules, topologySpreadConstraints=[spread({}) | {"whenUnsatisfiable": "Later"}, {}])
    whole, part = map(record_of, items(Pod, pod("a", **rules), odd))
    assert part.unreadable and (part.node, part.labels, part.shape) == (whole.node, whole.labels, whole.shape)


def test_an_unreadable_node_has_no_room_and_stays_in_its_zone():
    [record] = map(record_of, items(Node, node("n1", zone="a", taints=[taint("k", effect="Newer")])))
    assert (record.allocatable, record.metadata.labels[ZONE]) == ({"pods": "0"}, "a")
    assert [each.effect for each in record.spec.taints] == ["NoSchedule"]


def test_a_volume_whose_affinity_is_unreadable_is_left_out():
    terms = [{"matchExpressions": [{"key": "k", "operator": "Near"}]}]
    volume = thing("v1", "PersistentVolume", "v", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": terms}}})
    [item] = items(PersistentVolume, volume)
    assert item.key == "v" and record_of(item) is None


def test_deeply_nested_managed_fields_stop_nothing():
    line = json.dumps({"type": "ADDED", "object": pod("a", metadata={"resourceVersion": "5", "managedFields": "@"})})
    change, version = read_event(Pod, line.replace('"@"', '{"f:a":' * 1200 + "{}" + "}" * 1200).encode())
    assert (type(change.item), version) == (Pod, "5")


def test_bookmarks_errors_and_nonsense_in_a_watch():
    assert read_event(Pod, b'{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"7"}}}') == (None, "7")
    with pytest.raises(Expired):
        read_event(Pod, b'{"type":"ERROR","object":{"kind":"Status","code":410,"message":"too old"}}')
    with pytest.raises(Unreachable):
        read_event(Pod, b"<html>")


def places(value):
    for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, step
        if isinstance(inner, dict | list):
            yield from places(inner)


RICH = pod(
    "a",
    "1",
    "1Gi",
    affinity=apart(term({"a": "b"}), term({"c": "d"})),
    tolerations=[toleration("a"), toleration("b")],
    topologySpreadConstraints=[spread({"a": "b"})],
    volumes=[{"name": "v", "persistentVolumeClaim": {"claimName": "c"}}],
)


@given(st.randoms(use_true_random=False))
def test_whatever_is_wrong_in_a_spec_the_pod_is_still_published(rng):
    broken = copy.deepcopy(RICH)
    for holder, step in rng.sample(list(places(broken["spec"])), 4):
        holder[step] = rng.choice([None, -1, "s3cret", [], [[]], {}, {"a": None}])
    [item] = items(Pod, broken)
    record = record_of(item)
    assert record.key == "default/a" and "s3cret" not in record.unreadable
    assert bool(record.unreadable) == isinstance(item, Unreadable)
