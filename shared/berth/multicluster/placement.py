"""Placements that Berth refuses, because following them would mean ignoring a part."""

from berth.api.karmada import Placement


def why_refused(placement: Placement) -> str | None:
    if unknown := placement.unsupported:
        return f"Berth does not support {', '.join(f'placement.{field}' for field in unknown)}"
    if terms := placement.cluster_affinities:
        if placement.cluster_affinity is not None:
            return "placement.clusterAffinity and placement.clusterAffinities cannot be used together"
        if len({term.affinity_name for term in terms}) < len(terms):
            return "each term of placement.clusterAffinities needs an affinityName of its own"
        if placement.strategy in ("static", "duplicated") and any(term.overflow_affinities for term in terms):
            return "placement.clusterAffinities.overflowAffinities needs dynamic weights or Aggregated"
    if placement.spread_constraints:
        by_field = {each.spread_by_field or "cluster": each for each in placement.spread_constraints}
        if len(by_field) < len(placement.spread_constraints):
            return "placement.spreadConstraints has two constraints with the same spreadByField"
        if any(0 < each.max_groups < each.min_groups for each in by_field.values()):
            return "placement.spreadConstraints has a maxGroups below its minGroups"
        regions, clusters = by_field.get("region"), by_field.get("cluster")
        if regions and clusters and 0 < clusters.max_groups < regions.min_groups:
            return "placement.spreadConstraints asks for more regions than it allows clusters"
    return None
