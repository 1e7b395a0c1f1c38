import pytest

from berth.api.node import Node
from berth.api.pod import Pod
from berth.api.selector_text import parse_selector
from berth.api.surroundings import Namespace
from berth.errors import InputError
from berth.state.records import Deleted
from berth_workers.informer import ledger as ledger_module
from berth_workers.informer.ledger import Ledger
from berth_workers.kube.reading import Change
from berth_workers.kube.unreadable import Unreadable
from tests.support.builders import namespace, node, pod

GONE = Deleted(of_kind="Pod", key="default/a")


def seen(ledger, version="1", uid="u", **fields):
    return ledger.news(
        [Change(Pod.model_validate(pod("a", metadata={"resourceVersion": version, "uid": uid}, **fields)))]
    )


def test_only_a_pending_pods_idle_update_is_news():
    ledger = Ledger("pods")
    assert [each.version for each in seen(ledger, "1") + seen(ledger, "2") + seen(ledger, "2")] == ["1", "2"]
    assert seen(ledger, "3", node="n1")
    assert not seen(ledger, "4", node="n1", status={"phase": "Running", "podIP": "10.0.0.1"})
    assert [each.uid for each in seen(ledger, "5", "other", node="n1")] == ["other"]


@pytest.mark.parametrize(
    ("phase", "in_group", "stays"),
    [("Succeeded", True, True), ("Succeeded", False, False), ("Failed", True, False), ("Failed", False, False)],
)
def test_a_finished_pod_goes_unless_it_succeeded_in_a_group(phase, in_group, stays):
    ledger, labels = Ledger("pods"), {"scheduling.x-k8s.io/pod-group": "g"} if in_group else {}
    seen(ledger, node="n1", labels=labels)
    [record] = seen(ledger, node="n1", labels=labels, status={"phase": phase})
    assert record.finished == "Succeeded" if stays else record == GONE
    assert not seen(ledger, node="n1", labels=labels, status={"phase": phase})
    assert len(ledger) == stays


def test_an_object_that_becomes_unusable_goes_with_one_warning(caplog):
    ledger = Ledger("pods")
    seen(ledger)
    assert ledger.news([Change(Unreadable("default/a", "why", None))] * 2) == [GONE]
    assert len(caplog.records) == 1


def test_an_object_that_its_adapter_trips_over_stops_no_other(monkeypatch, caplog):
    def trips(item, kept):
        return item if item.key == "good" else int("s3cret")

    monkeypatch.setattr(ledger_module, "record_of", trips)
    changes = [Change(Namespace.model_validate(namespace(name))) for name in ("bad", "good")]
    assert [each.key for each in Ledger("namespaces").news(changes)] == ["good"]
    assert "namespaces bad" in caplog.text and "s3cret" not in caplog.text


def test_a_node_outside_the_pool_is_closed_until_it_joins():
    ledger = Ledger("nodes", pool=parse_selector("pool=gpu", "--node-selector"))
    outside, inside = ledger.news(
        Change(Node.model_validate(node("n", labels={"pool": each}))) for each in ("x", "gpu")
    )
    assert (outside.allocatable["pods"], len(outside.spec.taints)) == ("0", 1)
    assert (inside.allocatable["pods"], len(inside.spec.taints)) == ("110", 0)


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("a.test/pool=gpu", True),
        ("a.test/pool == gpu, !spot", True),
        ("a.test/pool!=gpu", False),
        ("zone in (x, y),a.test/pool", True),
        ("zone notin (x,y)", False),
        ("empty=,size>3,size<5", True),
        ("spot", False),
    ],
)
def test_selectors_read_as_kubectls(text, matches):
    assert (
        parse_selector(text, "--node-selector").matches({"a.test/pool": "gpu", "zone": "y", "empty": "", "size": "4"})
        == matches
    )


@pytest.mark.parametrize("text", ["a=b,", "=b", "a in b", "a b", "a=(b)", "a>b", "a in (b"])
def test_a_bad_selector_is_refused(text):
    with pytest.raises(InputError, match="--node-selector"):
        parse_selector(text, "--node-selector")
