"""The strategies, on plain numbers. No result depends on the order of a mapping that is passed in."""

from collections.abc import Collection, Iterable, Mapping, Set
from typing import NamedTuple

from berth.multicluster.outcome import DivisionError
from berth.multicluster.rounding import Rules, Shares


class Split(NamedTuple):
    shares: Shares
    weights: Mapping[str, int]
    """What the replicas that moved were divided by."""


def _largest_first(amounts: Mapping[str, int], names: Iterable[str]) -> list[str]:
    """Equal amounts keep the order of `names`."""
    return sorted(names, key=amounts.__getitem__, reverse=True)


def static_weights(candidates: Set[str], matches: Iterable[tuple[Set[str], int]], rules: Rules) -> dict[str, int]:
    """Each candidate's weight, given the clusters that each rule matches. With no weight at all, they are equal."""
    weights: dict[str, int] = {}
    for names, weight in sorted(matches, key=lambda match: -match[1]) if rules.largest_weight_counts else matches:
        for name in names & candidates:
            weights.setdefault(name, weight)
    return weights if any(weights.values()) else dict.fromkeys(candidates, 1)


def by_weight(replicas: int, weights: Mapping[str, int], rules: Rules, last_name_first: bool = False) -> Split:
    """The static strategy, which looks at neither room nor history."""
    ordered = {name: weights[name] for name in _largest_first(weights, sorted(weights))}
    return Split(rules.split(replicas, ordered, last_name_first), ordered)


def require_room(replicas: int, held: int, room: int) -> None:
    if held + room < replicas:
        needed = f"{replicas - held} more replicas are needed" if held else f"{replicas} replicas are needed"
        raise DivisionError("Unschedulable", f"Not enough room: {needed}, and the clusters have room for {room}.")


def by_room(
    replicas: int,
    room: Mapping[str, int],
    previous: Mapping[str, int],
    rules: Rules,
    *,
    aggregated: bool = False,
    fresh: bool = False,
    last_name_first: bool = False,
) -> Split:
    """The dynamic and aggregated strategies. `room` names the candidates; replicas held elsewhere are placed anew."""
    held = {name: previous[name] for name in sorted(previous) if previous[name] and name in room}
    total = sum(held.values())
    require_room(replicas, total, sum(room.values()))
    kept: Shares = {}
    if fresh:
        weights: Mapping[str, int] = {name: amount + held.get(name, 0) for name, amount in room.items()}
        order = _largest_first(weights, _used_first(sorted(room), held))
    elif total == replicas:
        return Split(held, {})
    elif total > replicas:
        weights = held
        order = _largest_first(held, held) if rules.largest_first_when_shrinking else list(held)
    else:
        kept, weights = held, room
        order = _largest_first(room, sorted(room))
        if aggregated and held:
            order = _used_first(order, _largest_first(room, _largest_first(held, held)))

    count = replicas - sum(kept.values())
    weights = _shortest_prefix(order, weights, count) if aggregated else {name: weights[name] for name in order}
    shares = rules.split(count, weights, last_name_first)
    for name, amount in kept.items():
        shares[name] = shares.get(name, 0) + amount
    return Split(shares, weights)


def _used_first(names: list[str], used: Collection[str]) -> list[str]:
    return list(dict.fromkeys([*used, *names]))


def _shortest_prefix(order: list[str], weights: Mapping[str, int], needed: int) -> dict[str, int]:
    prefix = {}
    for name in order:
        if needed <= 0:
            break
        prefix[name] = weights[name]
        needed -= weights[name]
    return prefix
