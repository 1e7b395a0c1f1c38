"""Judges all domains of a topology key at once: which could hold a group, and which holds it tightest."""

from collections.abc import Iterator

import numpy as np

from berth.planner.gangs.board import Board
from berth.planner.gangs.likeness import Likeness
from berth.planner.gangs.parts import Batch, Part, Want
from berth.state.arrays import Integers, Mask, Nodes, Scores, Slots, size_of, slots_of
from berth.state.columns import ABSENT

_ROUNDING = 1 - 1e-12  # sums of bytes are floats here, and a bound must never be too low


class Survey:
    """What some nodes have of all that a group wants, by domain. With no key they are one domain, numbered 1."""

    def __init__(self, board: Board, part: Part, nodes: Nodes, key: str = "") -> None:
        self._board, self._part, self._nodes, self._key = board, part, nodes, key
        domains = board.cluster.nodes.domains(key) if key else None
        self._codes: Slots = domains.codes[nodes] if domains else np.ones(size_of(nodes), np.intp)
        self._size = domains.size if domains else 2
        self._supply: dict[Want, Scores] = {}
        usable: dict[str, Mask] = {}
        samples = [want for want in part.most if isinstance(want, Likeness)]
        for likeness in samples:
            places = board.places(likeness, nodes)
            self._supply[likeness] = self._by_domain(places)
            for resource, _ in likeness.needs:
                usable[resource] = usable.get(resource, False) | (places > 0)
        if len(samples) > 1:  # for one sort, its places say it all
            boldest = max(samples, key=lambda each: each.sample.priority).sample  # the fewest nominees hinder it
            for resource, where in usable.items():
                self._supply[resource] = self._by_domain(board.room(boldest, resource, nodes) * where)

    def _by_domain(self, values: Integers) -> Scores:
        if not self._key:
            return np.array([0.0, values.sum(dtype=float)])
        return np.bincount(self._codes, values, self._size).astype(float, copy=False)

    def possible(self) -> Mask:
        """By domain: False only where the group's minimum certainly does not fit."""
        possible = self._may_hold(self._part)
        for want, amount in self._part.least.items():
            if want in self._supply:
                possible &= self._supply[want] >= amount * _ROUNDING
        return possible & self._permitted()

    def _may_hold(self, part: Part) -> Mask:
        possible: Mask = np.full(self._size, part.is_complete)
        if part.batches:
            possible &= self._held(part.batches) >= part.lacks
        for role, count in part.roles_lacking.items():
            possible &= self._held(part.of_role(role)) >= count
        return possible

    def _held(self, batches: list[Batch]) -> Scores:
        return sum((np.minimum(self._supply[each.likeness], len(each.pods)) for each in batches), np.zeros(self._size))

    def _permitted(self) -> Mask:
        """Running members pin a group to their domain. If they are in several, none will do."""
        if self._key and (pins := self._board.pins(self._part)):
            column = self._board.cluster.nodes.label(self._key)
            return column.among(each for each in pins if each is not None and len(pins) == 1)
        permitted: Mask = np.bincount(self._codes, minlength=self._size) > 0
        permitted[ABSENT] = False
        return permitted

    def best_first(self, even_if_short: bool = False) -> Iterator[Slots]:
        """The nodes of each domain. Of those that hold all pending members the tightest leads; then the roomiest."""
        codes = np.flatnonzero(self._permitted() if even_if_short else self.possible())
        most = self._part.most
        times = np.array([supply[codes] / most[want] for want, supply in self._supply.items()] or [np.ones(len(codes))])
        holds = times.min(axis=0)
        costs = self._board.eviction_costs(self._part, self._nodes, self._codes, self._size)
        measures = [*(cost[codes] for cost in costs), -times.clip(max=1).mean(axis=0), holds, times.sum(axis=0)]
        slots = slots_of(self._nodes)
        for code in codes[np.lexsort(measures[::-1])].tolist():
            yield slots[self._codes == code]
