"""The search for a way to meet a group's minimums: depth first, hardest first, and bounded.

An agenda is a list of goals. The first is met in one of its ways, which may put smaller goals in its place; where
a goal has no way left, the search returns to the last one that has. It makes up to three passes:

1. Members go where the scores send them, and only the choice of domains, children and members is revisited.
2. The same, with members packed tightly, and with the goal that failed first.
3. Every member's node is revisited too. With no bound, this pass would be exhaustive.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

import numpy as np

from berth.planner.gangs.board import Board
from berth.planner.gangs.domains import Survey
from berth.planner.gangs.likeness import Likeness
from berth.planner.gangs.parts import Batch, Part
from berth.state.arrays import Nodes, Slots, slots_of

STEPS_PER_MEMBER = 4
GREEDY_STEPS = 250
THOROUGH_STEPS = 2000
"""A pass may take its own number of steps, and `STEPS_PER_MEMBER` more for each pending member."""
NODES_TRIED = 32
"""For one member in the last pass, the tightest first."""


class Enter(NamedTuple):
    """Meet a group's minimum within these nodes, in one domain of its key."""

    part: Part
    nodes: Nodes


class Pick(NamedTuple):
    """Meet the minimums of `needed` of the children from `start` on."""

    children: Sequence[Part]
    start: int
    needed: int
    nodes: Nodes


class Draw(NamedTuple):
    """Have `target` members of these batches placed, whichever they are."""

    batches: Sequence[Batch]
    target: int
    nodes: Nodes
    for_role: bool = False


class Take(NamedTuple):
    """A `Draw` under way: place `missing` more of the batches from `start` on, passing over at most `spare`."""

    batches: Sequence[Batch]
    start: int
    missing: int
    spare: int
    nodes: Nodes


class Fill(NamedTuple):
    """Have `target` of a batch's members placed."""

    batch: Batch
    target: int
    nodes: Nodes
    ordered: bool = False
    """Whether `nodes` are the ones left to try, in order: alike members need not be tried in every permutation."""
    put_off_at: int = -1
    """How many members of the tree were placed when it last gave way to the other goals."""


Goal = Enter | Pick | Draw | Take | Fill


class Agenda(NamedTuple):
    goal: Goal
    rest: "Agenda | None"


def _before(goals: Sequence[Goal], rest: Agenda | None) -> Agenda | None:
    for goal in reversed(goals):
        rest = Agenda(goal, rest)
    return rest


def _goals_of(agenda: Agenda | None) -> Iterator[Goal]:
    while agenda:
        yield agenda.goal
        agenda = agenda.rest


class Pass(Enum):
    SCORED = auto()
    TIGHT = auto()
    THOROUGH = auto()


Ways = Iterator[Agenda | None]
"""A goal's ways. Each is in place on the board when it is yielded, with what is then left to do."""


class Search:
    def __init__(self, board: Board) -> None:
        self._board = board
        self._pass = Pass.SCORED
        self._failures: Counter[Batch | Part] = Counter()
        self._blamed: Batch | Part | None = None
        self._had_choice_of_nodes = False

    def meet(self, part: Part, nodes: Nodes, quick: bool = False) -> bool:
        """Place enough for the group's minimum. On failure the board is as it was."""
        self._had_choice_of_nodes = False
        if not part.lacks:
            return True
        members = sum(count for want, count in part.most.items() if isinstance(want, Likeness))
        for self._pass in (Pass.SCORED, Pass.TIGHT) if quick else Pass:
            self._blamed = None
            own = THOROUGH_STEPS if self._pass is Pass.THOROUGH else 0 if quick else GREEDY_STEPS
            if self._solve(Agenda(Enter(part, nodes), None), own + STEPS_PER_MEMBER * (members + 4)):
                return True
            if not self._had_choice_of_nodes:
                break  # the bounds ruled every way out, so no other order or node can help
            if self._blamed:
                self._failures[self._blamed] += 1
        return False

    def _solve(self, agenda: Agenda, steps: int) -> bool:
        board = self._board
        limit = board.steps + steps
        stack = [(self._ways(agenda), board.fork())]
        while stack:
            ways, mark = stack[-1]
            board.revert(mark)
            board.fork()
            rest = False if board.steps > limit else next(ways, False)
            if rest is None:
                for _ in stack:
                    board.cluster.commit()
                return True
            if isinstance(rest, Agenda):
                stack.append((self._ways(rest), board.fork()))
            else:
                board.revert(stack.pop()[1])
        return False

    def _ways(self, agenda: Agenda) -> Ways:
        """Before each next way is asked for, the board is put back as it was before the first."""
        goal, rest = agenda
        if isinstance(goal, Enter):
            return self._enter(goal, rest)
        if isinstance(goal, Pick):
            return self._pick(goal, rest)
        if isinstance(goal, Draw):
            return self._draw(goal, rest)
        return self._take(goal, rest) if isinstance(goal, Take) else self._fill(goal, rest)

    # Groups.

    def _enter(self, goal: Enter, rest: Agenda | None) -> Ways:
        part, board = goal.part, self._board
        key = part.branch.group.topology_key
        board.steps += 1
        survey = Survey(board, part, goal.nodes, key)
        for nodes in survey.best_first() if key else [goal.nodes] * int(survey.possible().any()):
            board.steps += 1
            yield _before(sorted(self._pieces(part, nodes), key=self._urgency), rest)
        self._blamed = self._blamed or part

    def _pieces(self, part: Part, nodes: Nodes) -> Iterator[Goal]:
        """The goals of a group that has its domain. Children that leave no choice are merged into it."""
        if part.branch.group.composite:
            children = part.open_children
            if len(children) > part.lacks:
                yield Pick(sorted(children, key=self.hardness, reverse=True), 0, part.lacks, nodes)
                return
            for child in children:
                yield from [Enter(child, nodes)] if child.branch.group.topology_key else self._pieces(child, nodes)
            return
        for role, count in part.roles_lacking.items():
            yield from self._members(part.of_role(role), count, nodes, for_role=True)
        if part.lacks > sum(part.roles_lacking.values()):
            yield from self._members(part.batches, part.lacks, nodes)

    def _members(self, batches: list[Batch], count: int, nodes: Nodes, for_role: bool = False) -> list[Goal]:
        if len(batches) == 1 or sum(len(batch.pods) for batch in batches) == count:
            return [Fill(batch, min(count, len(batch.pods)), nodes) for batch in batches]
        easiest_first = sorted(batches, key=lambda each: (each.likeness.dependent, -self._board.supply[each.likeness]))
        return [Draw(easiest_first, count, nodes, for_role)]

    def hardness(self, part: Part) -> float:
        """How often the cluster could hold the group's minimum, so the lowest is the hardest."""
        supply = self._board.supply
        counts = {want: part.least.get(want, 1) for want in part.most if isinstance(want, Likeness)}
        times = [supply[likeness] / count for likeness, count in counts.items()]
        sure = [each for each, likeness in zip(times, counts, strict=True) if likeness in part.least]
        return 1 / sum(1 / max(each, 1e-9) for each in sure) if sure else max(times, default=0) / max(part.lacks, 1)

    def _urgency(self, goal: Goal) -> tuple[float, ...]:
        """Goals with no choice of members go first: what failed before, then what has the fewest places."""
        if isinstance(goal, Fill):
            likeness = goal.batch.likeness
            places = self._board.supply[likeness] if len(self._board.likenesses) > 1 else 0
            return 0, -self._failures[goal.batch], likeness.dependent, places
        if isinstance(goal, Enter):
            dependent = any(want.dependent for want in goal.part.most if isinstance(want, Likeness))
            parts = list(goal.part.walk()) if self._failures else []
            failures = sum(self._failures[part] + sum(self._failures[each] for each in part.batches) for part in parts)
            return 0, -failures, dependent, self.hardness(goal.part)
        return (2,) if isinstance(goal, Draw) and not goal.for_role else (1,)

    def _pick(self, goal: Pick, rest: Agenda | None) -> Ways:
        children, start, needed, nodes = goal
        for index in range(start, len(children) - needed + 1):
            others = [Pick(children, index + 1, needed - 1, nodes)] if needed > 1 else []
            yield _before([Enter(children[index], nodes), *others], rest)

    def _draw(self, goal: Draw, rest: Agenda | None) -> Ways:
        missing = goal.target - sum(batch.placed for batch in goal.batches)
        spare = sum(batch.left for batch in goal.batches) - missing
        yield Agenda(Take(goal.batches, 0, missing, spare, goal.nodes), rest) if missing > 0 else rest

    def _take(self, goal: Take, rest: Agenda | None) -> Ways:
        batches, start, missing, spare, nodes = goal
        batch = batches[start]
        self._board.steps += 1
        most = min(missing, batch.left, int(self._board.places(batch.likeness, nodes).sum()))
        for count in range(most, max(batch.left - spare, 0) - 1, -1):
            others = Take(batches, start + 1, missing - count, spare - batch.left + count, nodes)
            yield Agenda(Fill(batch, batch.placed + count, nodes), Agenda(others, rest) if others.missing else rest)

    # Members.

    def _fill(self, goal: Fill, rest: Agenda | None) -> Ways:
        board, batch = self._board, goal.batch
        if batch.placed >= goal.target:
            yield rest
            return
        board.steps += 1
        places = board.places(batch.likeness, goal.nodes)
        if places.sum() >= goal.target - batch.placed:
            self._had_choice_of_nodes = True
            if self._pass is Pass.THOROUGH:
                yield from self._each_node(goal, slots_of(goal.nodes)[places > 0], rest)
            elif board.fill(batch, goal.target, goal.nodes, tight=self._pass is Pass.TIGHT):
                yield rest
                return
            # Other members may open nodes for it, so it gives way to them as long as that gets any placed.
            if batch.likeness.dependent and rest and goal.put_off_at != len(board.moves):
                yield _before([*_goals_of(rest), goal._replace(put_off_at=len(board.moves))], None)
        self._blamed = self._blamed or batch

    def _each_node(self, goal: Fill, slots: Slots, rest: Agenda | None) -> Ways:
        board, batch = self._board, goal.batch
        if not goal.ordered:
            slots = slots[np.argsort(board.slack(batch.likeness, slots), kind="stable")]
        tried = set()
        for index, slot in enumerate(slots[:NODES_TRIED].tolist()):
            if (looks := self._looks(slot)) not in tried:
                tried.add(looks)
                if board.place(batch, slot):
                    in_any_order = batch.likeness.dependent
                    yield Agenda(goal if in_any_order else goal._replace(nodes=slots[index:], ordered=True), rest)

    @cached_property
    def _looks(self) -> Callable[[int], Hashable]:
        """Equal for two nodes only if no rule of the tree can tell them apart."""
        board = self._board
        if board.evicting or any(each.couples or each.sample.claims for each in board.likenesses):
            return lambda slot: slot
        keys = {part.branch.group.topology_key for part in board.root.walk()} - {""}
        resources = {resource for each in board.likenesses for resource, _ in each.needs}
        masks = {each.allowed.tobytes(): each.allowed for each in board.likenesses}.values()
        columns = [
            *masks,
            *(board.cluster.nodes.domains(key).codes for key in keys),
            *(board.cluster.usage[resource].free for resource in resources),
        ]
        names, nominees = board.cluster.nodes.names, board.cluster.nominees.by_node
        return lambda slot: slot if names[slot] in nominees else tuple(column.item(slot) for column in columns)
