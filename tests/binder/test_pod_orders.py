import asyncio

import pytest

from berth.owner.messages import Bind, Evict, Report, Withdraw
from berth_workers.binder import pod_writes
from tests.binder.helpers import binding, carry_out, events, ref, settle
from tests.kube.helpers import Wire, account, until
from tests.support.builders import pod, thing
from tests.support.client import ApiError

LONG_AGO = "2020-01-01T00:00:00Z"
WAITING = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Old", "lastTransitionTime": LONG_AGO}]}
ADMISSION = "admissionregistration.k8s.io/v1"


def version(cluster, name):
    return cluster.get("Pod", name)["metadata"]["resourceVersion"]


def recreate(cluster, name, **fields):
    cluster.delete("Pod", name)
    return cluster.create(pod(name, **fields))


def test_a_bind_lands_once_with_one_event_however_often_it_is_ordered(cluster):
    order = Bind(ref(cluster.create(pod("a"))), "n1")
    assert carry_out(cluster, [order, order], [order]) == []
    assert cluster.placements() == {"default/a": "n1"}
    assert events(cluster) == [("a", "Normal", "Scheduled", "Successfully assigned default/a to n1")]


def test_a_bind_for_a_pod_that_changed_went_or_was_recreated_does_nothing(cluster):
    orders = [Bind(ref(each), "n1") for each in cluster.create_all([pod("changed"), pod("gone"), pod("reborn")])]
    cluster.patch("Pod", "changed", {"metadata": {"labels": {"a": "b"}}})
    cluster.delete("Pod", "gone")
    recreate(cluster, "reborn")
    assert (carry_out(cluster, orders), cluster.placements(), events(cluster)) == ([], {}, [])


def test_a_policys_denial_and_a_missing_permission_are_answered(cluster):
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/binding"]}
    checks = [{"expression": "object.target.name != 'closed'", "message": "not there"}]
    spec = {"matchConstraints": {"resourceRules": [rule]}, "validations": checks}
    cluster.create(thing(ADMISSION, "ValidatingAdmissionPolicy", "closed", spec=spec))
    use = {"policyName": "closed", "validationActions": ["Deny"]}
    cluster.create(thing(ADMISSION, "ValidatingAdmissionPolicyBinding", "closed", spec=use))
    order = Bind(ref(cluster.create(pod("a"))), "closed")

    def is_in_force():
        with pytest.raises(ApiError) as raised:
            cluster.bind("nobody", "closed")
        return raised.value.status == 422

    cluster.wait_until(is_in_force, "the policy")
    [denied] = carry_out(cluster, [order])
    assert (denied.order, denied.status) == (order, 422) and "not there" in denied.message
    [forbidden] = carry_out(cluster, [order], kubeconfig=cluster.kubeconfig_for(account(cluster)[1]))
    assert forbidden.status == 403 and "pods/binding" in forbidden.message


def test_a_bind_whose_answer_was_lost_still_gets_its_event(cluster):
    order = Bind(ref(cluster.create(pod("a"))), "n1")

    async def main(wire):
        async with binding(wire.kubeconfig) as binder:
            await binder.kube.call("GET", "/version")
            wire.loses_answers = True
            binder.submit([order])
            await until(cluster.placements)
            wire.cut()
            wire.loses_answers = False
        return binder.failures

    with Wire(cluster) as wire:
        assert asyncio.run(main(wire)) == []
    assert [each[2] for each in events(cluster)] == ["Scheduled"]


def test_every_withdrawal_moves_the_version_and_makes_the_bind_impossible(cluster):
    cluster.create(pod("a"))
    for _ in range(3):
        planned = ref(cluster.get("Pod", "a"))
        carry_out(cluster, [Withdraw(planned, "took too long")], [Bind(planned, "n1")])
        assert version(cluster, "a") != planned.version and not cluster.placements()
    assert cluster.scheduled_condition("a")["reason"] == "SchedulerError"


def test_a_withdrawal_cancels_an_unsent_bind_and_leaves_a_landed_one(cluster):
    unsent, landed = map(ref, cluster.create_all([pod("unsent"), pod("landed")]))
    carry_out(cluster, [Bind(unsent, "n1"), Withdraw(unsent, "no"), Bind(landed, "n1")], [Withdraw(landed, "no")])
    assert cluster.placements() == {"default/landed": "n1"}
    assert cluster.scheduled_condition("landed")["status"] == "True"


def test_reports_at_one_version_all_land_and_keep_the_time_of_transition(cluster):
    new, old = map(ref, cluster.create_all([pod("new"), pod("old", status=WAITING)]))
    carry_out(cluster, [Report(new, "Unschedulable", "no room"), Report(old, "Unschedulable", "first", "n1")])
    assert cluster.get("Pod", "old")["status"]["nominatedNodeName"] == "n1"
    carry_out(cluster, [Report(old, "Unschedulable", "second")])
    assert "nominatedNodeName" not in cluster.get("Pod", "old")["status"]
    shown = cluster.scheduled_condition("old")
    assert (shown["status"], shown["message"], shown["lastTransitionTime"]) == ("False", "second", LONG_AGO)
    assert cluster.scheduled_condition("new")["lastTransitionTime"] > LONG_AGO
    assert ("new", "Warning", "FailedScheduling", "no room") in events(cluster)


def test_a_report_never_lands_on_a_bound_or_recreated_pod(cluster):
    orders = [Report(ref(each), "Unschedulable", "late") for each in cluster.create_all([pod("bound"), pod("reborn")])]
    cluster.bind("bound", "n1")
    recreate(cluster, "reborn")
    carry_out(cluster, orders)
    assert cluster.scheduled_condition("bound")["status"] == "True"
    assert (cluster.scheduled_condition("reborn"), events(cluster)) == (None, [])


def test_a_bind_between_a_reports_read_and_its_write_wins(cluster):
    order = Report(ref(cluster.create(pod("a"))), "Unschedulable", "late")

    async def main():
        async with binding(cluster.kubeconfig) as binder:
            with pytest.raises(pod_writes.Changed):
                await pod_writes.report(binder.kube, order, lambda: cluster.bind("a", "n1"))

    asyncio.run(main())
    assert cluster.scheduled_condition("a")["status"] == "True"


def test_queued_reports_merge_and_give_way_to_the_pods_bind(cluster):
    a, b = map(ref, cluster.create_all([pod("a"), pod("b")]))
    reports = [Report(each, "Unschedulable", f"try {n}") for n in range(50) for each in (a, b)]
    carry_out(cluster, [*reports, Bind(b, "n1")])
    assert [(each[0], each[3]) for each in events(cluster)] == [
        ("a", "try 49"),
        ("b", "Successfully assigned default/b to n1"),
    ]


def test_the_longest_name_and_message_still_make_an_event(cluster):
    name = "a" * 235 + "-" + "b" * 17
    carry_out(cluster, [Report(ref(cluster.create(pod(name))), "Unschedulable", "é" * 2000)])
    assert events(cluster) == [(name, "Warning", "FailedScheduling", "é" * 510 + " ...")]


def test_an_eviction_marks_deletes_and_tells_once(cluster):
    victim, urgent = map(ref, cluster.create_all([pod("victim", node="n1"), pod("urgent")]))
    assert carry_out(cluster, [Evict(victim, "n1", urgent)], [Evict(victim, "n1", urgent)]) == []
    stored = cluster.get("Pod", "victim")
    [mark] = [each for each in stored["status"]["conditions"] if each["type"] == "DisruptionTarget"]
    assert stored["metadata"]["deletionGracePeriodSeconds"] == 30
    assert (mark["status"], mark["reason"]) == ("True", "PreemptionByScheduler")
    assert mark["message"] == "berth: preempting to accommodate a higher priority pod"
    assert events(cluster) == [("victim", "Normal", "Preempted", f"Preempted by pod {urgent.uid} on node n1")]


def test_an_eviction_spares_the_victims_successor_and_answers_a_refusal(cluster):
    order = Evict(ref(cluster.create(pod("a", node="n1"))), "n1", None, "its gang was undone")
    successor = recreate(cluster, "a", node="n1")
    assert carry_out(cluster, [order]) == []
    assert (cluster.get("Pod", "a"), events(cluster)) == (successor, [])
    [failure] = carry_out(cluster, [order], kubeconfig=cluster.kubeconfig_for(account(cluster)[1]))
    assert (failure.order, failure.status) == (order, 403)


def test_orders_of_an_ended_epoch_are_not_sent(cluster):
    a, b = map(ref, cluster.create_all([pod("a"), pod("b")]))

    async def main():
        async with binding(cluster.kubeconfig) as binder:
            binder.submit([Bind(a, "old"), Report(b, "Unschedulable", "old")])
            binder.drop_orders()
            await settle(binder, [Bind(a, "new")])

    asyncio.run(main())
    assert (cluster.placements(), cluster.scheduled_condition("b")) == ({"default/a": "new"}, None)
