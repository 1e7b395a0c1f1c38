"""The workload forest."""

from hypothesis import given
from hypothesis import strategies as st

from berth.queue.forest import Forest
from berth.queue.readiness import hold_of
from tests.support.builders import records
from tests.support.gangs import composite, group, member

TOP, MID = (f"compositepodgroups.scheduling.berth.dev/default/{name}" for name in ("top", "mid"))
A, B = (f"podgroups.scheduling.berth.dev/default/{name}" for name in "ab")


def nested():
    return Forest.of(
        records(
            member("p", "a"), group("a", 1, parent="mid"), group("b", 1, parent="top"),
            composite("mid", 1, parent="top"), composite("top", 2),
        )
    )  # fmt: skip


def test_children_seen_before_their_parents_are_linked():
    forest = nested()
    assert forest.root_of(forest.pod("default/p").group).key == forest.root_of(MID).key == TOP
    assert {each.key for each in forest.leaves(TOP)} == {A, B}
    assert [each.group.key for each in forest.branch(TOP).walk()] == [TOP, MID, A, B]


def test_a_deleted_parent_holds_only_what_was_under_it_until_it_returns():
    forest = nested()
    middle = forest.groups[MID]
    forest.remove_group(MID)
    assert (forest.root_of(A), forest.top_of(A), forest.root_of(B).key) == (None, MID, TOP)
    assert [each.key for each in forest.leaves(TOP)] == [B]
    forest.put_group(middle)
    assert forest.root_of(A).key == TOP


def test_a_pod_group_and_a_composite_may_share_a_name():
    forest = Forest.of(records(group("top", 1, parent="top"), composite("top", 1)))
    assert [each.title for each in forest.leaves(TOP)] == ["PodGroup default/top"]


def test_a_chain_of_thousands_is_held_without_recursion():
    chain = [composite(f"c{index}", 1, parent=index and f"c{index - 1}") for index in range(3000)]
    forest = Forest.of(records(*chain))
    (top,) = forest.tops()
    assert "deeper than 4" in hold_of(forest, top)[1].message


_parents = st.sampled_from([None, *"uvwxy"])
_objects = st.one_of(
    st.builds(composite, st.sampled_from("uvwxy"), st.integers(1, 2), parent=_parents),
    st.builds(group, st.sampled_from("abc"), st.integers(1, 2), parent=_parents),
    st.builds(member, st.sampled_from("pqr"), st.sampled_from("abc"), node=st.sampled_from([None, "n"])),
)


def picture(forest):
    trees = {top: (forest.keys_under(top), hold_of(forest, top)) for top in forest.tops()}
    leaves = {key: forest.members(key) for keys, _ in trees.values() for key in keys}
    return trees, {key: (sorted(each.bound), sorted(each.unbound), each.traits) for key, each in leaves.items()}


@given(st.lists(st.tuples(_objects, st.booleans()), max_size=25), st.randoms())
def test_the_order_of_events_does_not_change_the_forest(events, rng):
    forest, present = Forest(), {}
    for obj, deletes in events:
        (record,) = records(obj)
        if deletes:
            present.pop(record.key, None)
            (forest.remove_pod if record.kind == "Pod" else forest.remove_group)(record.key)
        else:
            present[record.key] = record
            (forest.put_pod if record.kind == "Pod" else forest.put_group)(record)
        forest.tops()  # fills the cache of roots, which the next event must not leave stale
    assert picture(forest) == picture(Forest.of(rng.sample(list(present.values()), len(present))))
    for record in present.values():
        (forest.remove_pod if record.kind == "Pod" else forest.remove_group)(record.key)
    assert not any(value for value in vars(forest).values() if isinstance(value, dict))
