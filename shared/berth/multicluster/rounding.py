"""Two ways to turn weights into whole replicas, and the rule sets built on them.

All arithmetic is on Python's integers, so nothing overflows and no tie depends on a float.
"""

from collections.abc import Callable, Mapping
from heapq import heapify, heapreplace
from typing import NamedTuple

Shares = dict[str, int]
"""Replicas by cluster name."""

# Quotients have divisors below 2**33, so two that differ at all still differ after this scaling.
_PRECISION = 66


def floor(replicas: int, weights: Mapping[str, int], last_name_first: bool = False) -> Shares:
    """Rounds each share down. What is left goes one each to the clusters that are listed first."""
    total = sum(weights.values())
    shares = {name: weight * replicas // total for name, weight in weights.items() if weight}
    for name in list(shares)[: replicas - sum(shares.values())]:
        shares[name] += 1
    return {name: share for name, share in shares.items() if share}


def webster(replicas: int, weights: Mapping[str, int], last_name_first: bool = False) -> Shares:
    """As if each replica in turn went to the highest weight / (2 * held + 1), then the fewest held, then by name.

    Rounding every exact share to the nearest whole number gives a state that this process passes through. It is
    at most half a replica per cluster from the end, so the work depends on the clusters and not on the replicas.
    """
    names = sorted(filter(weights.__getitem__, weights), reverse=last_name_first)
    if replicas < len(names):
        # No cluster gets a replica before every heavier one has had one.
        names = sorted(names, key=weights.__getitem__, reverse=True)[:replicas]
    votes = [weights[name] for name in names]
    total = sum(votes)
    held = [(2 * replicas * vote + total) // (2 * total) for vote in votes]
    missing = replicas - sum(held)
    if missing > 0:
        _hand_out(missing, votes, held)
    elif missing < 0:
        _take_back(-missing, votes, held)
    return {name: share for name, share in zip(names, held, strict=False) if share}


def _hand_out(count: int, votes: list[int], held: list[int]) -> None:
    def next_claim(at: int) -> tuple[int, int, int]:
        return -((votes[at] << _PRECISION) // (2 * held[at] + 1)), held[at], at

    strongest = list(map(next_claim, range(len(votes))))
    heapify(strongest)
    for _ in range(count):
        at = strongest[0][2]
        held[at] += 1
        heapreplace(strongest, next_claim(at))


def _take_back(count: int, votes: list[int], held: list[int]) -> None:
    nothing_held = max(votes) << (_PRECISION + 1)

    def last_claim(at: int) -> tuple[int, int, int]:
        return (votes[at] << _PRECISION) // (2 * held[at] - 1) if held[at] else nothing_held, -held[at], -at

    weakest = list(map(last_claim, range(len(votes))))
    heapify(weakest)
    for _ in range(count):
        at = -weakest[0][2]
        held[at] -= 1
        heapreplace(weakest, last_claim(at))


def reverses_ties(uid: str) -> bool:
    """Whether the uid's FNV-1a hash is odd. Half of all workloads then favour the last name, and ties even out."""
    # The hash's offset and prime are both odd, so its lowest bit is that of the bytes' sum, inverted.
    return bool(uid) and sum(uid.encode(errors="replace")) % 2 == 0


class Rules(NamedTuple):
    """All that differs between today's Karmada and that of 2022."""

    split: Callable[[int, Mapping[str, int], bool], Shares]
    largest_first_when_shrinking: bool
    """Otherwise by name."""
    largest_weight_counts: bool
    """Otherwise a cluster takes the weight of the first rule that matches it."""


WEBSTER = Rules(webster, largest_first_when_shrinking=True, largest_weight_counts=True)
FLOOR = Rules(floor, largest_first_when_shrinking=False, largest_weight_counts=False)
RULES = {"webster": WEBSTER, "floor": FLOOR}
