"""Small random trees on small clusters, and three plain-Python judges of them that share no code with the planner."""

import random
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

from berth.plugins.config import default_profiles
from berth.whatif.simulate import simulate
from tests.support import builders
from tests.support.gangs import BLOCK, RACK, composite, group, member


@dataclass(frozen=True)
class Machine:
    name: str
    cpu: int
    memory: int
    labels: dict = field(hash=False)


@dataclass(frozen=True)
class Member:
    name: str
    group: str
    cpu: int
    memory: int
    disk: str | None
    alone: bool
    """No two of a group that are `alone` may share a node."""


@dataclass
class Bunch:
    name: str
    minimum: int
    key: str | None
    children: list
    own: list

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def members(self):
        return [each for bunch in self.walk() for each in bunch.own]


@dataclass
class Case:
    machines: list
    root: Bunch

    def objects(self):
        objects = [builders.node(each.name, each.cpu, f"{each.memory}Gi", labels=each.labels) for each in self.machines]
        parents = {child.name: bunch.name for bunch in self.root.walk() for child in bunch.children}
        for bunch in self.root.walk():
            make = composite if bunch.children else group
            objects.append(make(bunch.name, bunch.minimum, parent=parents.get(bunch.name), key=bunch.key))
        return objects + [_as_pod(each) for each in self.root.members]


def _as_pod(each):
    rules = {"nodeSelector": {"disk": each.disk}} if each.disk else {}
    if each.alone:
        rules |= {"labels": {"alone": each.group}, "affinity": builders.apart(builders.term({"alone": each.group}))}
    return member(each.name, each.group, each.cpu, memory=f"{each.memory}Gi", **rules)


def random_case(seed):
    """The cluster is cut to be barely large enough, or barely too small: roomy cases would flatter any search."""
    rng = random.Random(seed)
    while not 2 <= len((root := _random_bunch(rng, "g", 1)).members) <= 12:
        pass
    needed = min(sum(each.cpu for each in chosen) for chosen in _selections(root))
    count = rng.randint(2, 6)
    machines = []
    for index in range(count):
        cpu = max(2, round(needed / count * rng.uniform(0.8, 2.0)))
        rack = rng.randrange(3)
        labels = {RACK: f"r{rack}", BLOCK: f"b{rack // 2}", "disk": rng.choice("ab")}
        machines.append(Machine(f"n{index}", cpu, max(2, cpu + rng.randint(-1, 3)), labels))
    return Case(machines, root)


def _random_bunch(rng, name, depth):
    if depth < 3 and rng.random() < (0.75 if depth == 1 else 0.2):
        children = [_random_bunch(rng, f"{name}{index}", depth + 1) for index in range(rng.randint(2, 3))]
        minimum = rng.choice([len(children), rng.randint(1, len(children))])
        return Bunch(name, minimum, rng.choice([None, None, BLOCK]), children, [])
    sorts = [
        (rng.randint(1, 4), rng.randint(1, 3), rng.choice([None] * 6 + ["a", "b"]), rng.random() < 0.15)
        for _ in range(rng.randint(1, 3))
    ]
    own = [
        Member(f"{name}-{index}", name, *rng.choice(sorts)) for index in range(rng.randint(1, 8 if depth == 1 else 4))
    ]
    return Bunch(name, rng.choice([len(own), rng.randint(1, len(own))]), rng.choice([None, None, RACK]), [], own)


def _accepts(case, machine, each, placed):
    """Whether one more member may go there: by the node's rules, and by the domains of the groups that it is in."""
    here = [other for other, where in placed.items() if where is machine]
    if each.cpu + sum(other.cpu for other in here) > machine.cpu:
        return False
    if each.memory + sum(other.memory for other in here) > machine.memory:
        return False
    if each.disk not in (None, machine.labels["disk"]):
        return False
    if each.alone and any(other.alone and other.group == each.group for other in here):
        return False
    keyed = [bunch for bunch in case.root.walk() if bunch.key and each.group.startswith(bunch.name)]
    return all(
        where.labels[bunch.key] == machine.labels[bunch.key]
        for bunch in keyed
        for other, where in placed.items()
        if other.group.startswith(bunch.name)
    )


def _is_met(bunch, placed):
    return (
        sum(_is_met(each, placed) for each in bunch.children) + sum(each in placed for each in bunch.own)
        >= bunch.minimum
    )


def is_valid(case, placements):
    """For nodes by pod key: no rule is broken, and every group that has a member has its minimum."""
    machines, placed = {each.name: each for each in case.machines}, {}
    for each in case.root.members:
        if node := placements.get(f"default/{each.name}"):
            if not _accepts(case, machines[node], each, placed):
                return False
            placed[each] = machines[node]
    return all(_is_met(bunch, placed) or not placed.keys() & set(bunch.members) for bunch in case.root.walk())


def _selections(bunch):
    if not bunch.children:
        return list(combinations(bunch.own, bunch.minimum))
    choices = combinations([_selections(child) for child in bunch.children], bunch.minimum)
    return [sum(parts, ()) for choice in choices for parts in product(*choice)]


def is_feasible(case):
    """By trying every least set of members on every node."""

    def assign(left, placed):
        if not left:
            return True
        options = (machine for machine in case.machines if _accepts(case, machine, left[0], placed))
        return any(assign(left[1:], placed | {left[0]: machine}) for machine in options)

    room = sum(each.cpu for each in case.machines)
    selections = (chosen for chosen in _selections(case.root) if sum(each.cpu for each in chosen) <= room)
    return any(assign(sorted(chosen, key=lambda each: -each.cpu), {}) for chosen in selections)


def upstream_finds(case):
    """One pass in the order of creation: surplus is placed as it comes, and no earlier sibling is revisited."""

    def place(bunch, machines, placed):
        if not bunch.key:
            return fill(bunch, machines, placed)
        values = sorted({each.labels[bunch.key] for each in machines})
        domains = [[each for each in machines if each.labels[bunch.key] == value] for value in values]
        tried = [(found, domain) for domain in domains if (found := fill(bunch, domain, placed))]
        best = max(tried, key=lambda each: (len(each[0]), -sum(one.cpu for one in each[1])), default=None)
        return best and best[0]

    def fill(bunch, machines, placed):
        for child in bunch.children:
            placed = place(child, machines, placed) or placed
        for each in bunch.own:
            if options := [machine for machine in machines if _accepts(case, machine, each, placed)]:
                placed = placed | {each: max(options, key=lambda machine: emptiness(machine, each, placed))}
        return placed if _is_met(bunch, placed) else None

    def emptiness(machine, each, placed):
        here = [each, *(other for other, where in placed.items() if where is machine)]
        return -sum(one.cpu for one in here) / machine.cpu - sum(one.memory for one in here) / machine.memory

    return bool(place(case.root, case.machines, {}))


class Tally(NamedTuple):
    feasible: int
    found: int
    found_by_upstream: int


def compare(seeds):
    """Fails on an invalid answer. A valid one proves its tree feasible, so only the others are searched in full."""
    feasible = found = upstream = 0
    profiles = default_profiles()
    for seed in seeds:
        case = random_case(seed)
        placements = simulate(builders.records(*case.objects()), profiles).placements
        assert is_valid(case, placements), f"seed {seed}"
        feasible += bool(placements) or is_feasible(case)
        found += bool(placements)
        upstream += upstream_finds(case)
    return Tally(feasible, found, upstream)
