"""Profiles: which plugins run at each point, in what order and with what weight."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from berth.plugins.interface import Plugin
from berth.plugins.node_resources_fit import NodeResourcesFit
from berth.state.pod_info import PodInfo


def overriding(plugins: Iterable[Plugin], hook: str) -> tuple[Plugin, ...]:
    """Those of the plugins that have a hook of their own under this name."""
    return tuple(plugin for plugin in plugins if getattr(type(plugin), hook) is not getattr(Plugin, hook))


@dataclass(frozen=True, eq=False)
class Profile:
    gates: tuple[Plugin, ...]
    filters: tuple[Plugin, ...]
    """In order: a node's first failure gives its reasons. Their `unsupported`, `prefilter` and `reserve` run too."""
    scorers: tuple[tuple[Plugin, int], ...]
    preempts: bool = True

    @cached_property
    def plugins(self) -> dict[str, Plugin]:
        return {plugin.name: plugin for plugin in (*self.gates, *self.filters, *(each for each, _ in self.scorers))}

    @cached_property
    def fit(self) -> NodeResourcesFit | None:
        """The resource filter, unless it is disabled. Searches do its arithmetic for many nodes at once."""
        return next((plugin for plugin in self.filters if isinstance(plugin, NodeResourcesFit)), None)

    @cached_property
    def load_scorers(self) -> tuple[tuple[Plugin, int], ...]:
        return tuple(each for each in self.scorers if each[0].scores_by_load)

    @cached_property
    def other_scorers(self) -> tuple[tuple[Plugin, int], ...]:
        return tuple(each for each in self.scorers if not each[0].scores_by_load)

    @cached_property
    def holds(self) -> tuple[Plugin, ...]:
        return overriding(self.filters, "unsupported")

    @cached_property
    def prefilters(self) -> tuple[Plugin, ...]:
        return overriding(self.filters, "prefilter")

    @cached_property
    def reservers(self) -> tuple[Plugin, ...]:
        return overriding(self.filters, "reserve")

    @cached_property
    def linkers(self) -> tuple[Plugin, ...]:
        return overriding(self.filters, "queries")

    @cached_property
    def couplers(self) -> frozenset[Plugin]:
        """Those that may tie one pod to another."""
        return frozenset((*self.wide_filters, *overriding(self.filters, "couples"), *overriding(self.filters, "heeds")))

    @cached_property
    def wide_filters(self) -> tuple[Plugin, ...]:
        """Those whose verdict on a node may depend on what is elsewhere."""
        return tuple(plugin for plugin in self.filters if not plugin.node_local)

    def couples(self, pod: PodInfo) -> bool:
        return any(plugin.couples(pod) for plugin in self.filters)


@dataclass(frozen=True)
class Profiles:
    """A whole scheduler configuration, ready to run."""

    by_name: Mapping[str, Profile]
    fallback: Profile
    """For a pod whose scheduler name has no profile of its own."""
    initial_backoff: float = 1.0
    max_backoff: float = 10.0
    fingerprint: str = ""
    """Equal in two processes only if they decide alike."""

    def of(self, pod: PodInfo) -> Profile:
        return self.by_name.get(pod.scheduler_name, self.fallback)

    @cached_property
    def annotations(self) -> frozenset[str]:
        """Those that some plugin reads."""
        profiles = (self.fallback, *self.by_name.values())
        return frozenset().union(*(plugin.annotations for each in profiles for plugin in each.plugins.values()))
