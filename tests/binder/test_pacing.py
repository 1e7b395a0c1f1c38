"""The order, the bounds and the concurrency of writes."""

import asyncio
import socket

import pytest

from berth.owner.messages import Bind, Report
from berth_workers.binder import binder as binder_module
from berth_workers.binder.window import Window
from berth_workers.kube import client
from berth_workers.kube.client import MOST_CONNECTIONS
from tests.binder.helpers import binding, events, ref, settle
from tests.kube.helpers import Wire, account, until
from tests.support.builders import pod, thing
from tests.support.client import ApiError

FLOWS = "flowcontrol.apiserver.k8s.io/v1"


def pods(cluster, count):
    return [ref(each) for each in cluster.create_all(pod(f"p{n}") for n in range(count))]


def noting_requests(binder):
    """The last word of each write's path, in the order sent."""
    sent, send = [], binder.kube.send

    async def noted(method, path, *more, **options):
        if method != "GET":
            sent.append(path.rpartition("/")[2])
        return await send(method, path, *more, **options)

    binder.kube.send = noted
    return sent


def sent_in_a_backlog(cluster, **options):
    refs = pods(cluster, 70)

    async def main():
        async with binding(cluster.kubeconfig, **options) as binder:
            binder.urgent.window = Window(2)
            sent = noting_requests(binder)
            reports = [Report(each, "Unschedulable", "no room") for each in refs[:10]]
            await settle(binder, reports + [Bind(each, "n1") for each in refs[10:]])
            await until(lambda: not binder.events.backlog.size)
        return sent

    sent = asyncio.run(main())
    assert len(events(cluster)) == 70
    return sent[: len(sent) - sent[::-1].index("binding")]


def test_in_a_backlog_binds_go_before_everything_else(cluster, monkeypatch):
    monkeypatch.setattr(binder_module, "LONGEST_WAIT", {"status": 600, "events": 600})
    assert set(sent_in_a_backlog(cluster)) == {"binding"}


def test_writes_that_have_waited_long_go_between_the_binds(cluster, monkeypatch):
    monkeypatch.setattr(binder_module, "LONGEST_WAIT", {"status": 0, "events": 0})
    assert set(sent_in_a_backlog(cluster)) == {"binding", "status", "events"}


def test_a_long_backlog_of_reports_keeps_to_a_trickle_between_binds(cluster, monkeypatch):
    monkeypatch.setattr(binder_module, "LONGEST_WAIT", {"status": 0, "events": 600})
    monkeypatch.setattr(binder_module, "_BINDS_LINGER", 600)
    bound, *refs = pods(cluster, 21)

    async def main():
        async with binding(cluster.kubeconfig) as binder:
            await settle(binder, [Bind(bound, "n1")])
            binder.submit([Report(each, "Unschedulable", "no room") for each in refs])
            return sum(job.sending for job in binder.status.backlog)

    assert asyncio.run(main()) == 4
    assert len(events(cluster)) == 21


def test_events_stop_giving_way_before_any_is_dropped(cluster, monkeypatch):
    monkeypatch.setattr(binder_module, "LONGEST_WAIT", {"status": 600, "events": 600})
    assert "events" in sent_in_a_backlog(cluster, most_queued=80)


def test_binds_leave_connections_to_other_writes_and_no_request_waits_for_one(cluster, monkeypatch):
    monkeypatch.setattr(client, "MOST_CONNECTIONS", 24)
    monkeypatch.setattr(binder_module, "LONGEST_WAIT", {"status": 0, "events": 0})
    refs, on_their_way = pods(cluster, 120), []

    async def main():
        async with binding(cluster.kubeconfig) as binder:
            lanes, send = (binder.urgent, binder.status, binder.events), binder.kube.send

            async def counted(*request, **options):
                on_their_way.append([lane.sending for lane in lanes])
                return await send(*request, **options)

            binder.kube.send = counted
            reports = [Report(each, "Unschedulable", "no room") for each in refs[:40]]
            await settle(binder, reports + [Bind(each, "n1") for each in refs[40:]])

    asyncio.run(main())
    assert on_their_way[0] == [16, 4, 0]
    assert max(map(sum, on_their_way)) == 24


def test_binds_slow_down_before_their_events_are_dropped(cluster, monkeypatch):
    monkeypatch.setattr(binder_module, "_BINDS_WHEN_CROWDED", 2)
    orders = [Bind(each, "n1") for each in pods(cluster, 300)]

    async def main():
        async with binding(cluster.kubeconfig, most_queued=100) as binder:
            binder.urgent.window, binder.events.window = Window(32), Window(8)
            await settle(binder, orders)

    asyncio.run(main())
    assert len(events(cluster)) == 300


def test_a_crowd_of_other_writes_leaves_connections_to_binds(cluster, monkeypatch):
    monkeypatch.setattr(client, "MOST_CONNECTIONS", 24)
    late, *refs = pods(cluster, 61)

    async def main():
        async with binding(cluster.kubeconfig, most_queued=80) as binder:
            binder.submit([Report(each, "Unschedulable", "no room") for each in refs])
            binder.submit([Bind(late, "n1")])
            return binder.urgent.sending, binder.status.sending

    assert asyncio.run(main()) == (1, 16)


@pytest.mark.parametrize("hangs", [False, True], ids=["refuses connections", "hangs"])
def test_a_bind_whose_webhook_is_down_goes_back_to_the_owner_with_no_retry(cluster, hangs):
    def is_hooked():
        dry_run = {"metadata": {"name": "hooked"}, "target": {"name": "n1"}}
        try:
            cluster.call("POST", "/api/v1/namespaces/default/pods/hooked/binding?dryRun=All", dry_run)
        except ApiError as error:
            return "down.example.test" in str(error)

    async def main():
        async with binding(cluster.kubeconfig) as binder:
            sent = noting_requests(binder)
            await settle(binder, [order])
        return sent, binder.urgent.window.cuts, binder.failures

    order = Bind(ref(cluster.create(pod("hooked"))), "n1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        hook = {
            "name": "down.example.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{deaf.getsockname()[1]}/"},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["pods/binding"]}],
            "matchConditions": [{"name": "only", "expression": "request.name == 'hooked'"}],
        }
        cluster.create(thing("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "t", webhooks=[hook]))
        cluster.wait_until(is_hooked, "the webhook to take effect")
        if hangs:
            deaf.listen()
        sent, cuts, (failure,) = asyncio.run(main())
    assert (sent, cuts, failure.status) == (["binding"], 0, 500)
    assert "down.example.test" in failure.message


def test_beyond_the_bound_the_oldest_status_writes_are_dropped(cluster):
    reports = [Report(each, "Unschedulable", "no room") for each in pods(cluster, 8)]

    async def main():
        async with binding(cluster.kubeconfig, most_queued=5) as binder:
            await settle(binder, reports)

    asyncio.run(main())
    assert [bool(cluster.scheduled_condition(f"p{n}")) for n in range(8)] == [False] * 3 + [True] * 5


def test_an_outage_loses_no_write(cluster):
    refs = pods(cluster, 20)
    orders = [Bind(each, "n1") for each in refs[:10]] + [Report(each, "Unschedulable", "no") for each in refs[10:]]

    async def main(wire):
        async with binding(wire.kubeconfig) as binder:
            wire.down = True
            binder.submit(orders)
            await until(lambda: binder.urgent.window.cuts > 1)
            wire.down = False
        return binder.failures

    with Wire(cluster) as wire:
        assert asyncio.run(main(wire)) == []
    assert (len(cluster.placements()), len(events(cluster))) == (10, 20)


def test_a_server_that_answers_429_gets_fewer_requests_at_once_and_every_bind(cluster):
    name, token = account(cluster, "system:kube-scheduler")
    limited = {"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}}
    cluster.create(thing(FLOWS, "PriorityLevelConfiguration", name, spec={"type": "Limited", "limited": limited}))
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": {"namespace": "default", "name": name}}],
        "resourceRules": [{"verbs": ["*"], "apiGroups": ["*"], "resources": ["pods/binding"], "namespaces": ["*"]}],
    }
    spec = {"priorityLevelConfiguration": {"name": name}, "matchingPrecedence": 500, "rules": [rule]}
    cluster.create(thing(FLOWS, "FlowSchema", name, spec=spec))
    cluster.wait_until(lambda: cluster.get("FlowSchema", name)["status"].get("conditions"), "the flow schema")
    orders = [Bind(each, "n1") for each in pods(cluster, 150)]

    async def main():
        async with binding(cluster.kubeconfig_for(token)) as binder:
            while len(cluster.placements()) < len(orders):  # As the owner does, if some lapse on a slow machine.
                await settle(binder, orders)
        return binder

    binder = asyncio.run(main())
    assert binder.urgent.window.size < MOST_CONNECTIONS // 3 and binder.failures == []
    assert len(events(cluster)) == 150


def test_the_window_halves_once_for_a_round_of_refusals_and_grows_back():
    window = Window(32)
    for _ in range(32):
        window.pushed_back(0)
    assert window.size == 16
    for _ in range(400):
        window.accepted()
    assert window.size == 32
    for _ in range(20_000):
        window.accepted()
    assert window.size == 32
