"""One class's free volumes as columns, from which every node's best one is found in a few vector steps."""

import zlib
from collections.abc import Sequence

import numpy as np

from berth.api.selectors import EVERYTHING, NodeTerm, Selector
from berth.api.storage import PersistentVolume
from berth.plugins.storage.claims import Demand, Traits
from berth.plugins.storage.multimap import Multimap
from berth.plugins.storage.places import Places
from berth.state.arrays import Mask, Slots, widened
from berth.state.recent import Recent

NONE = np.iinfo(np.intp).max
"""In place of a rank: no volume."""

_ANYWHERE = (NodeTerm(EVERYTHING),)
_SIZE, _TIE, _PLACE, _TRAITS = range(4)
_MAX_SELECTORS = 32


class Stock:
    """A volume keeps its row while it is here. Its rank, by size, is valid until another volume is added."""

    def __init__(self, places: Places) -> None:
        self._places = places
        self._rows: dict[str, int] = {}
        self._names: list[str] = []
        self._spare: list[int] = []
        self._facts = np.zeros((4, 16), np.int64)
        self._open = np.zeros(16, bool)
        self._traits: dict[Traits, int] = {}
        self._rows_with: Multimap[tuple[str, str | None], int] = Multimap()  # by a label, and by its key alone
        self._ranked: _Ranked | None = None

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, volume: PersistentVolume) -> None:
        if not self._spare:
            self._spare.append(len(self._names))
            self._names.append("")
        row = self._rows[volume.key] = self._spare.pop()
        if row == len(self._open):
            self._facts, self._open = widened(self._facts, 2 * row), widened(self._open, 2 * row)
        reach = volume.reach
        place = self._places.acquire(_ANYWHERE if reach is None else reach)
        traits = self._traits.setdefault(Traits.of(volume), len(self._traits))
        # Equal sizes are told apart by name, so that the order of arrival decides nothing.
        self._facts[:, row] = volume.size, zlib.crc32(volume.key.encode()), place, traits
        self._names[row], self._open[row], self._ranked = volume.key, True, None
        self._file_labels(volume, row, 1)

    def remove(self, volume: PersistentVolume) -> None:
        self.offer(volume.key, False)
        row = self._rows.pop(volume.key)
        self._places.release(int(self._facts[_PLACE, row]))
        self._spare.append(row)
        self._file_labels(volume, row, -1)

    def _file_labels(self, volume: PersistentVolume, row: int, delta: int) -> None:
        for key, value in volume.metadata.labels.items():
            self._rows_with.change((key, value), row, delta)
            self._rows_with.change((key, None), row, delta)

    def offer(self, name: str, is_open: bool) -> None:
        """Keep a volume from claims, or give it back. One that is not here is passed over."""
        if (row := self._rows.get(name)) is not None:
            self._open[row] = is_open
            if self._ranked:
                self._ranked.open[self._ranked.rank_of[row]] = is_open

    def name_at(self, rank: int) -> str:
        return self._names[int(self._by_rank().row_of[rank])]

    def smallest(self, demand: Demand, slots: slice, taken: Sequence[Slots]) -> Slots:
        """For each slot, the rank of the smallest volume in reach that meets the demand, but none in `taken` there."""
        ranked, edges = self._by_rank(), self._places.edges_within(slots)
        suitable = ranked.open & self._suiting(demand, ranked)
        if slots.stop - slots.start == 1 and len(edges.places) == 1:
            suitable &= ranked.places == edges.places[0]
        suitable[: ranked.sizes.searchsorted(demand.size)] = False
        best = np.full(slots.stop - slots.start, NONE)
        # A node has taken at most len(taken) of a place's volumes, so its best is among the first one more.
        for depth in range(len(taken) + 1):
            ranks = suitable.nonzero()[0]
            first = np.full(self._places.size, NONE)
            np.minimum.at(first, ranked.places[ranks], ranks)
            offered = first[edges.places]
            for earlier in taken:
                offered[offered == earlier[edges.slots]] = NONE
            np.minimum.at(best, edges.slots, offered)
            if depth < len(taken):
                suitable[first[first != NONE]] = False
        return best

    def _by_rank(self) -> "_Ranked":
        if self._ranked is None:
            self._ranked = _Ranked(self._facts[:, : len(self._names)], self._open)
        return self._ranked

    def _suiting(self, demand: Demand, ranked: "_Ranked") -> Mask:
        key = demand.traits, demand.selector
        found = ranked.suiting.use(key)
        if found is None:
            found = np.array([traits.serve(demand.traits) for traits in self._traits])[ranked.traits]
            found &= self._selected(demand.selector)[ranked.row_of]
            ranked.suiting.keep(key, found, _MAX_SELECTORS)
        return found

    def _selected(self, selector: Selector) -> Mask:
        """By row."""
        selected = np.ones(len(self._names), bool)
        for key, operator, values in selector:
            labelled = np.zeros(len(selected), bool)
            for value in values if operator in ("In", "NotIn") else (None,):
                labelled[list(self._rows_with.get((key, value), ()))] = True
            selected &= labelled if operator in ("In", "Exists") else ~labelled
        return selected


class _Ranked:
    """The stock's columns, smallest volume first."""

    def __init__(self, facts: Slots, is_open: Mask) -> None:
        self.row_of = np.lexsort((facts[_TIE], facts[_SIZE]))
        self.rank_of = np.argsort(self.row_of)
        self.sizes, self.places, self.traits = (facts[column][self.row_of] for column in (_SIZE, _PLACE, _TRAITS))
        self.open = is_open[self.row_of]
        self.suiting: Recent[tuple[Traits, Selector], Mask] = Recent()
