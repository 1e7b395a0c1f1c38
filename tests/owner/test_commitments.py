"""Room stays reserved until the informer shows what became of a Binding."""

from berth.owner.messages import Failure, JournalEntry
from tests.owner.rig import Rig, told
from tests.support.builders import apart, node, pod, taint, term

WEB = {"app": "web"}


def versioned(name, version="1", **spec):
    return pod(name, metadata={"uid": f"uid-{name}", "resourceVersion": version}, **spec)


def loner(name, version="1"):
    return versioned(name, version, labels=WEB, affinity=apart(term(WEB)))


def test_pods_go_by_priority_then_age():
    def born(name, second, priority=0):
        return pod(name, priority=priority, metadata={"creationTimestamp": f"2026-01-01T00:00:0{second}Z"})

    rig = Rig(node("n"), born("young", 2), born("old", 1), born("urgent", 3, priority=1))
    assert told(rig.run()) == ["Bind urgent n", "Bind old n", "Bind young n"]


def test_only_berths_own_pods_are_placed():
    rig = Rig(node("n"), pod("ours"), pod("theirs", scheduler="other"), scheduler_names=frozenset({"berth"}))
    assert told(rig.run()) == ["Bind ours n"]


def test_a_bind_is_journalled_with_the_planned_version():
    rig = Rig(node("n"), versioned("p", "7"))
    (bind,) = rig.run()
    assert (bind.pod.uid, bind.pod.version) == ("uid-p", "7")
    assert rig.journal == [JournalEntry("default/p", "uid-p", "7", "n")]


def test_a_bind_that_times_out_keeps_its_room_and_is_sent_again():
    rig = Rig(node("n"), loner("first"), loner("second"))
    assert told(rig.run()) == ["Bind first n", "Report second"]
    orders = rig.run(after=1000)
    assert "Bind second n" not in told(orders)
    assert "Bind first n" in told(orders)


def test_a_successor_reserves_what_the_journal_holds():
    journal = [JournalEntry("default/second", "uid-second", "1", "n")]
    assert told(Rig(node("n"), loner("first"), loner("second"), journal=journal).run()) == [
        "Bind second n",
        "Report first",
    ]


def test_a_journal_entry_for_an_older_version_is_settled():
    journal = [JournalEntry("default/second", "uid-second", "1", "n")]
    rig = Rig(node("n"), loner("first"), loner("second", "2"), journal=journal)
    assert told(rig.run()) == ["Bind first n", "Report second"]


def test_a_journal_entry_that_no_longer_passes_is_withdrawn_but_holds_its_room_until_then():
    journal = [JournalEntry("default/old", "uid-old", "1", "n")]
    tolerant = pod("new", 4, tolerations=[{"operator": "Exists"}])
    rig = Rig(node("n", taints=[taint("closed")]), versioned("old", cpu=4), tolerant, journal=journal)
    orders = rig.run()
    assert told(orders) == ["Withdraw old", "Report new"]
    rig.carry_out(orders)
    assert "Bind new n" in told(rig.run(after=1))


def test_a_denied_bind_frees_the_room_and_backs_off():
    rig = Rig(node("n"), versioned("p", cpu=4))
    (bind,) = rig.run()
    rig.owner.receive_failure(Failure(order=bind, status=403, message="denied by policy"), rig.now)
    (withdrawal,) = rig.run()
    assert "denied by policy" in withdrawal.message
    assert rig.owner.cluster.pods
    rig.carry_out([withdrawal])
    assert not rig.owner.cluster.pods
    assert rig.run(after=0.5) == []
    assert told(rig.run(after=0.5)) == ["Bind p n"]


def test_a_harmless_edit_keeps_the_place_under_the_new_version():
    rig = Rig(node("n"), versioned("p"))
    rig.run()
    rig.change("p", version="2")
    assert [order.pod.version for order in rig.run()] == ["2"] == [entry.version for entry in rig.journal]


def test_a_bind_to_a_node_that_has_gone_is_withdrawn():
    rig = Rig(node("n"), versioned("p"))
    rig.run()
    rig.delete("Node", "n")
    assert told(rig.run()) == ["Withdraw p"]


def test_another_schedulers_pod_displaces_an_unsent_bind():
    rig = Rig(node("n"), versioned("p", cpu=3))
    rig.run()
    rig.put(pod("theirs", 3, node="n", scheduler="other"))
    assert told(rig.run()) == ["Withdraw p"]
    assert rig.owner.stats.foreign_collisions == 1


def test_an_urgent_pod_does_not_wait_behind_a_planned_backlog():
    rig = Rig(node("n"), *(pod(f"p{i}") for i in range(20)), batch_size=2, max_unsettled=4)
    orders = rig.run()
    assert len(orders) == 4
    rig.put(pod("urgent", priority=1))
    rig.carry_out(orders[:2])
    assert told(rig.run()) == ["Bind urgent n", "Bind p4 n"]


def test_binds_that_never_settle_hold_up_no_other_pod_for_long():
    rig = Rig(node("n"), *(pod(f"p{i}") for i in range(20)), batch_size=4, max_unsettled=6)
    assert len(rig.run()) == 4
    rig.put(pod("urgent", priority=1))
    assert (rig.run(), rig.owner.next_wake()) == ([], 0.5)
    orders = rig.run(after=0.5)
    assert told(orders) == ["Bind urgent n", "Bind p4 n"]
    rig.carry_out(orders)
    assert rig.run() == []
    assert told(rig.run(after=0.5)) == ["Bind p5 n", "Bind p6 n"]


def test_a_pause_ends_the_wait_for_room():
    rig = Rig(node("n"), *(pod(f"p{i}") for i in range(20)), batch_size=4, max_unsettled=6)
    rig.run()
    rig.owner.paused = True
    assert rig.run(after=1) == []
    assert rig.owner.next_wake() > rig.now


def test_the_same_refusal_is_not_written_twice():
    rig = Rig(node("n"), pod("p", 5))
    rig.carry_out(rig.run())
    assert rig.run(after=400) == []
    assert rig.owner.stats.refused == 2
