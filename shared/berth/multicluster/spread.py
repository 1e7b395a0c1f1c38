"""Spread constraints: which of the candidates to use, when their number or their regions are limited."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from itertools import accumulate
from typing import NamedTuple

from berth.api.karmada import Placement
from berth.multicluster.fleet import Fleet
from berth.multicluster.outcome import DivisionError

# Karmada's scale for a region's score: one replica of capacity outweighs any preference for current targets.
_PER_REPLICA = 1000
_CURRENT_TARGET = 100


class Limits(NamedTuple):
    least: int
    most: int
    """0 where none is stated."""


class Region(NamedTuple):
    name: str
    clusters: int
    score: int


def limits_of(placement: Placement) -> dict[str, Limits]:
    """The limits that apply, by field. Static weights name their clusters, so none apply to them."""
    preference = placement.weight_preference
    if placement.strategy == "static" and (preference is None or preference.static_weight_list):
        return {}
    return {
        each.spread_by_field or "cluster": Limits(each.min_groups or 1, each.max_groups)
        for each in placement.spread_constraints
    }


def choose(
    fleet: Fleet,
    tiers: Sequence[Set[str]],
    limits: Mapping[str, Limits],
    room: Mapping[str, int],
    held: Mapping[str, int],
    replicas: int,
    duplicated: bool,
) -> set[str]:
    capacity = {**room, **{name: room[name] + count for name, count in held.items() if name in room}}
    ranked = []
    for tier in tiers:
        by_capacity = sorted(sorted(tier), key=capacity.__getitem__, reverse=True)
        ranked += sorted(by_capacity, key=held.__contains__, reverse=True) if held else by_capacity

    if "region" in limits:
        chosen = _by_region(ranked, fleet.regions, limits, capacity, held, replicas, duplicated)
    elif "cluster" in limits:
        chosen = _by_cluster(ranked, limits["cluster"], capacity, 0 if duplicated else replicas)
    else:
        raise _refusal(f"spreadByField: {min(limits)} is not supported by itself; spread by cluster or region.")

    for key in sorted(limits.keys() - {"cluster", "region"}):
        count = len({value for name in chosen for value in fleet.clusters[name].field(key)})
        if not limits[key].least <= count <= (limits[key].most or count):
            raise _refusal(f"spreadByField: {key} does not steer the choice, and the clusters chosen span {count}.")
    return set(chosen)


def _refusal(message: str) -> DivisionError:
    return DivisionError("SchedulerError", message)


def _require_groups(key: str, found: int, limits: Limits) -> None:
    if found < limits.least:
        raise _refusal(f"The spread by {key} has minGroups {limits.least}, and only {found} can be used.")


def _by_cluster(ranked: list[str], limits: Limits, capacity: Mapping[str, int], needed: int) -> list[str]:
    """The best ranked, with the worst of them swapped for roomier ones until the replicas fit."""
    _require_groups("cluster", len(ranked), limits)
    size = limits.most or len(ranked)
    chosen, rest = ranked[:size], ranked[size:]
    total = sum(map(capacity.__getitem__, chosen))
    for at in reversed(range(len(chosen))):
        if total >= needed or not rest:
            break
        roomiest = max(rest, key=capacity.__getitem__)
        if (gain := capacity[roomiest] - capacity[chosen[at]]) > 0:
            rest[rest.index(roomiest)], chosen[at] = chosen[at], roomiest
            total += gain
    if total < needed:
        raise _refusal(
            f"Not enough room: {needed} replicas are needed, and the best {len(chosen)} cluster(s) hold {total}."
        )
    return chosen


def _by_region(
    ranked: list[str],
    region_of: Mapping[str, str],
    limits: Mapping[str, Limits],
    capacity: Mapping[str, int],
    held: Mapping[str, int],
    replicas: int,
    duplicated: bool,
) -> list[str]:
    """Each chosen region's best cluster, then the best of their others."""
    of_regions, of_clusters = limits["region"], limits.get("cluster", Limits(0, 0))
    members: dict[str, list[str]] = defaultdict(list)
    for name in ranked:
        members[region_of[name]].append(name)
    _require_groups("region", len(members), of_regions)

    def score(names: list[str]) -> int:
        if duplicated:
            counted = [name for name in names if capacity[name] >= replicas]
            worth = len(counted)
        else:
            portion = -(-replicas // of_regions.least)
            enough = max(of_regions.least, of_clusters.least)
            counted, worth = [], 0
            for name in names:
                counted.append(name)
                worth = min(worth + capacity[name], portion)
                if len(counted) >= enough and worth == portion:
                    break
        return worth * _PER_REPLICA + _CURRENT_TARGET * len(held.keys() & counted) // max(len(counted), 1)

    regions = [Region(region, len(names), score(names)) for region, names in members.items()]
    picked = pick_regions(regions, of_regions, of_clusters.least)
    if not picked:
        raise _refusal(
            f"The spread by cluster has minGroups {of_clusters.least}, and no choice of regions has so many."
        )
    chosen = [members[region][0] for region in picked]
    others = {name for region in picked for name in members[region][1:]}
    more = max((of_clusters.most or of_clusters.least) - len(chosen), 0)
    return chosen + [name for name in ranked if name in others][:more]


def pick_regions(regions: list[Region], limits: Limits, clusters_needed: int) -> list[str]:
    """The highest-scoring set of regions that just meets the limits, less any at its tail that it can do without.

    Karmada lists every such set. Keeping only the best for each count of regions and of clusters finds the same
    one in polynomial time.
    """
    regions = sorted(regions, key=lambda region: (region.clusters, -region.score, region.name))
    most = limits.most or len(regions)
    # Scores and cluster counts are negated where they rank, so that the least tuple is the best.
    unfinished: dict[tuple[int, int], tuple[int, tuple[int, ...]]] = {(0, 0): (0, ())}
    best: tuple[int, int, tuple[int, ...]] | None = None
    for at, region in enumerate(regions):
        for (size, clusters), (cost, path) in list(unfinished.items()):
            size, clusters, cost, path = size + 1, clusters + region.clusters, cost - region.score, (*path, at)
            if size >= limits.least and clusters >= clusters_needed:
                if best is None or (cost, -clusters, path) < best:
                    best = cost, -clusters, path
            elif size < most:
                unfinished[size, clusters] = min(unfinished.get((size, clusters), (cost, path)), (cost, path))
    if best is None:
        return []
    picked = sorted((regions[at] for at in best[2]), key=lambda region: (-region.score, region.name))
    too_few = sum(total < clusters_needed for total in accumulate(region.clusters for region in picked))
    return [region.name for region in picked[: max(limits.least, too_few + 1)]]
