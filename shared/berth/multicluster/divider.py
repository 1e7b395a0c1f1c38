"""Divides bindings: candidates, then spread, then the strategy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from berth.api.karmada import AffinityTerm, Binding, ClusterAffinity, Placement
from berth.api.manifests import Document
from berth.multicluster import spread, strategies
from berth.multicluster.bindings import turn, wants_fresh_start, why_left_alone
from berth.multicluster.estimator import Estimator, Replica
from berth.multicluster.fleet import Fleet
from berth.multicluster.outcome import Division, DivisionError, growth
from berth.multicluster.placement import why_refused
from berth.multicluster.rounding import WEBSTER, Rules, reverses_ties
from berth.multicluster.strategies import Split


class Request(NamedTuple):
    binding: Binding
    workload: Document | None = None
    """The Deployment or StatefulSet that it stands for, for an estimator that reads pod templates."""


@dataclass(frozen=True)
class Divider:
    fleet: Fleet
    estimator: Estimator
    rules: Rules = WEBSTER
    always_estimate: bool = False
    """Report room even for a strategy that does not look at it."""

    def divide_in_turn(self, requests: Iterable[Request]) -> Iterator[tuple[Binding, Division]]:
        """By priority and then age, each using up room before the next. Bindings to be left alone are passed over."""
        for binding, workload in sorted(requests, key=lambda request: turn(request.binding)):
            if why_left_alone(binding):
                continue
            replica = Replica.of(binding, workload)
            division = self.divide(binding, replica)
            if added := growth(binding.spec.held, division.shares):
                self.estimator.take(replica, added)
            yield binding, division

    def divide(self, binding: Binding, replica: Replica) -> Division:
        """One binding's result. It uses up no room."""
        placement = binding.spec.placement
        if placement is None:
            return _failed(binding, Division(), DivisionError("SchedulerError", "The binding has no spec.placement."))
        if refusal := why_refused(placement):
            return _failed(binding, Division(), DivisionError("SchedulerError", f"{refusal}."))
        failures = []
        for name, affinities in _attempts(binding, placement):
            division = Division(affinity_name=name)
            try:
                self._fill(division, binding, placement, affinities, replica)
            except DivisionError as error:
                failures.append(_failed(binding, division, error))
            else:
                return division
        return failures[0]

    def _fill(
        self,
        division: Division,
        binding: Binding,
        placement: Placement,
        affinities: Sequence[ClusterAffinity],
        replica: Replica,
    ) -> None:
        spec, strategy = binding.spec, placement.strategy
        tiers, division.left_out = self.fleet.candidates(spec, placement, affinities)
        names = tiers[0].union(*tiers[1:])
        if not names:
            raise DivisionError("NoClusterFit", _no_fit(len(self.fleet.names), division.left_out))

        limits = spread.limits_of(placement)
        if spec.replicas and (limits or strategy in ("dynamic", "aggregated") or self.always_estimate):
            division.room = self.estimator.room(replica, names)
        room = division.room or dict.fromkeys(names, 0)
        if limits:
            chosen = spread.choose(self.fleet, tiers, limits, room, spec.held, spec.replicas, strategy == "duplicated")
            division.left_out["was not chosen by the spread constraints"] = names - chosen
            names, tiers = names & chosen, [tier & chosen for tier in tiers]

        if not spec.has_replicas:
            split = Split(dict.fromkeys(names, 0), {})
        elif not spec.replicas:
            split = Split({}, {})
        elif strategy == "duplicated":
            split = Split(dict.fromkeys(names, spec.replicas), {})
        elif strategy == "static":
            split = self._by_weight(binding, placement, names)
            division.left_out["matches no static weight"] = names.difference(split.weights)
        else:
            split = self._by_room(binding, tiers, room, aggregated=strategy == "aggregated")
        division.shares = {name: split.shares[name] for name in sorted(split.shares)}
        division.weights = split.weights

    def _by_weight(self, binding: Binding, placement: Placement, names: Set[str]) -> Split:
        preference = placement.weight_preference
        listed = preference.static_weight_list if preference else ()
        matches = [(self.fleet.matching(rule.target_cluster), rule.weight) for rule in listed]
        weights = strategies.static_weights(names, matches, self.rules)
        return strategies.by_weight(
            binding.spec.replicas, weights, self.rules, reverses_ties(binding.spec.resource.uid)
        )

    def _by_room(self, binding: Binding, tiers: Sequence[Set[str]], room: Mapping[str, int], aggregated: bool) -> Split:
        """Each tier takes all that it can before the next gets any."""
        remaining, held = binding.spec.replicas, binding.spec.held
        rooms = [room if len(tier) == len(room) else {name: room[name] for name in tier} for tier in tiers]
        free = [sum(each.values()) for each in rooms]
        used = [sum(count for name, count in held.items() if name in tier) for tier in tiers]
        strategies.require_room(remaining, sum(used), sum(free))
        shares: dict[str, int] = {}
        weights: dict[str, int] = {}
        for at, tier_room in enumerate(rooms):
            if count := min(remaining, free[at] + used[at]):
                split = strategies.by_room(
                    count,
                    tier_room,
                    held,
                    self.rules,
                    aggregated=aggregated,
                    fresh=wants_fresh_start(binding),
                    last_name_first=reverses_ties(binding.spec.resource.uid),
                )
                shares |= split.shares
                weights |= split.weights
                remaining -= count
        return Split(shares, weights)


def _attempts(binding: Binding, placement: Placement) -> list[tuple[str, Sequence[ClusterAffinity]]]:
    """The affinity terms to try, from the one in use onwards, each with its tiers."""
    terms: Sequence[AffinityTerm] = placement.cluster_affinities
    if not terms:
        return [("", [placement.cluster_affinity] if placement.cluster_affinity else [])]
    names, in_use = [term.affinity_name for term in terms], binding.status.scheduler_observing_affinity_name
    if in_use in names and not wants_fresh_start(binding):
        terms = terms[names.index(in_use) :]
    overflows = binding.spec.has_replicas or bool(binding.spec.components)
    return [(term.affinity_name, [term, *term.overflow_affinities] if overflows else [term]) for term in terms]


def _failed(binding: Binding, division: Division, error: DivisionError) -> Division:
    """Running replicas stay where they are, unless no cluster may have them at all."""
    division.reason, division.message = error.reason, str(error)
    if error.reason != "NoClusterFit":
        division.shares = dict(sorted(binding.spec.held.items()))
    return division


def _no_fit(clusters: int, left_out: Mapping[str, Set[str]]) -> str:
    counts = "; ".join(f"{reason} ({len(names)})" for reason, names in sorted(left_out.items()))
    return f"0/{clusters} clusters are available: {counts or 'no cluster exists'}."
