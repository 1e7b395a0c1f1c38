"""What holds for every input, and the quick algorithms against their plain definitions."""

import random
from collections import Counter
from fractions import Fraction
from itertools import combinations

import pytest

from berth.multicluster.rounding import reverses_ties, webster
from berth.multicluster.spread import Limits, Region, pick_regions
from tests.multicluster.builders import AGGREGATED, DYNAMIC, binding, cluster, divide, divide_all, fresh, static

pytestmark = pytest.mark.parametrize("seed", range(3))
both_roundings = pytest.mark.parametrize("rounding", ["webster", "floor"])


def amounts(rng, names="abcdefg"):
    most = rng.choice([3, 12, 1000, 10**8])
    return {name: rng.randint(0, most) for name in rng.sample(names, rng.randint(1, len(names)))}


def fleet_of(room):
    return [cluster(name, cpu) for name, cpu in room.items()]


@both_roundings
@pytest.mark.parametrize("scheduling", [DYNAMIC, AGGREGATED])
def test_dividing_by_room(scheduling, rounding, seed):
    rng = random.Random(seed)
    for _ in range(100):
        room, previous, anew = amounts(rng), rng.choice([{}, amounts(rng)]), rng.random() < 0.2
        held = Counter({name: count for name, count in previous.items() if name in room})
        most = sum(room.values()) + held.total()
        replicas = rng.choice([rng.randint(0, most), rng.randint(0, held.total()), most, most + 1])
        workload = binding(replicas, scheduling, previous, uid=str(rng.random()), **(fresh() if anew else {}))
        division = divide(*fleet_of(room), workload, rounding=rounding)
        assert division.scheduled == (replicas <= most)
        if not division.scheduled:
            assert division.shares == previous
            continue
        result = Counter(division.shares)
        assert result.total() == replicas
        assert result <= Counter(room) + held
        if not anew:
            assert result >= held if replicas >= held.total() else result <= held


@both_roundings
def test_static_weights(rounding, seed):
    rng = random.Random(seed)
    for _ in range(60):
        weights, uid = amounts(rng), str(rng.random())
        fewer = rng.randint(0, rng.choice([10, 10**9]))
        counts = fewer, fewer + rng.randint(1, 5)
        small, large = (
            Counter(
                divide(*fleet_of(weights), binding(count, static(*weights.items()), uid=uid), rounding=rounding).shares
            )
            for count in counts
        )
        assert (small.total(), large.total()) == counts
        assert rounding == "floor" or small <= large


@both_roundings
def test_the_order_of_the_input_does_not_matter(rounding, seed):
    rng = random.Random(seed)
    spreads = [[], [{"maxGroups": 2}], [{"spreadByField": "region", "minGroups": 2, "maxGroups": 2}, {"maxGroups": 3}]]
    for _ in range(20):
        objects = [cluster(name, rng.choice([10, 20]), region=rng.choice("xyz")) for name in "abcdef"]
        for number in range(6):
            held = {name: rng.randint(1, 2) for name in rng.sample("abcdefg", rng.randint(0, 4))}
            scheduling = rng.choice([DYNAMIC, AGGREGATED, static(), None])
            objects.append(
                binding(rng.randint(0, 12), scheduling, held, name=f"w{number}", spreadConstraints=rng.choice(spreads))
            )

        def results(objects):
            return [
                (name, each.message, list(each.shares.items()))
                for name, each in divide_all(*objects, rounding=rounding).items()
            ]

        expected = results(objects)
        rng.shuffle(objects)
        for each in objects:
            rng.shuffle(each["spec"].get("clusters", []))
        assert results(objects) == expected


def test_webster_equals_handing_out_replicas_one_by_one(seed):
    rng = random.Random(seed)
    for _ in range(60):
        weights, reverse = amounts(rng) | {"h": 1}, rng.random() < 0.5
        names, held = sorted(weights, reverse=reverse), Counter()
        for replicas in range(30):
            assert webster(replicas, weights, reverse) == held
            held[max(names, key=lambda name: (Fraction(weights[name], 2 * held[name] + 1), -held[name]))] += 1


def test_ties_reverse_when_the_uid_hashes_odd(seed):
    rng = random.Random(seed)
    for _ in range(100):
        uid, digest = rng.randbytes(rng.randint(1, 18)).hex(), 0x811C9DC5
        for byte in uid.encode():
            digest = (digest ^ byte) * 0x01000193 % 2**32
        assert reverses_ties(uid) == digest % 2


def regions_by_trying_every_set(regions, limits, needed):
    def enough(some):
        return len(some) >= limits.least and sum(each.clusters for each in some) >= needed

    regions = sorted(regions, key=lambda each: (each.clusters, -each.score, each.name))
    sets = [some for size in range(1, limits.most + 1) for some in combinations(regions, size)]
    just_enough = [some for some in sets if enough(some) and not enough(some[:-1])]
    just_enough.sort(
        key=lambda some: (-sum(r.score for r in some), -sum(r.clusters for r in some), list(map(regions.index, some)))
    )
    paths = [[each.name for each in sorted(some, key=lambda each: (-each.score, each.name))] for some in just_enough]
    best = paths[0] if paths else []
    for path in paths:
        if best[: len(path)] == path:
            best = path
    return best


def test_the_regions_picked_are_those_that_trying_every_set_gives(seed):
    rng = random.Random(seed)
    for _ in range(300):
        regions = [Region(name, rng.randint(1, 4), rng.randint(0, 4)) for name in "abcdefg"[: rng.randint(1, 7)]]
        least = rng.randint(1, 4)
        limits, needed = Limits(least, least + rng.randint(0, 3)), rng.randint(0, 10)
        assert pick_regions(regions, limits, needed) == regions_by_trying_every_set(regions, limits, needed)
