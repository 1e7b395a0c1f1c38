"""Which plugins run at each extension point, by kube-scheduler's rules for merging a profile with the defaults."""

from collections.abc import Callable, Mapping

from berth.api.configuration import PluginSet, Point
from berth.plugins.hooks import FILTER_HOOKS, has_hook
from berth.plugins.interface import Plugin
from berth.plugins.registry import BUILT_IN

ALL = "*"
PREEMPTION = "DefaultPreemption"
GANGS = "GangScheduling"

BUILT_INTO_BERTH: Mapping[str, tuple[Point, ...]] = {
    "PrioritySort": ("queueSort",),
    PREEMPTION: ("preEnqueue", "postFilter", "podGroupPostFilter"),
    "DefaultBinder": ("bind",),
    GANGS: ("preEnqueue", "permit"),
}
"""Plugins upstream. Here the queue, the planner and the binder do their work."""

RETIRED = frozenset({"AzureDiskLimits", "CinderLimits", "EBSLimits", "GCEPDLimits", "SelectorSpread"})
"""Gone from kube-scheduler, though files that disable them live on."""

_HOOKS: Mapping[Point, tuple[str, ...]] = {
    "preEnqueue": ("gate",),
    "preFilter": FILTER_HOOKS,
    "filter": FILTER_HOOKS,
    "preScore": ("score",),
    "score": ("score",),
    "reserve": ("reserve",),
    "preBind": ("reserve",),
}
# A file may name these there, since kube-scheduler's own have such hooks.
_ALSO_UPSTREAM: Mapping[str, tuple[Point, ...]] = {
    "VolumeBinding": ("preScore", "score"),
    "DynamicResources": ("preEnqueue", "postFilter", "score", "reserve", "preBind"),
}


def points_of(kind: type[Plugin]) -> tuple[Point, ...]:
    own = (point for point, hooks in _HOOKS.items() if has_hook(kind, *hooks))
    return (*own, *_ALSO_UPSTREAM.get(kind.name, ()))


def at_multi_point(asked: PluginSet) -> dict[str, int]:
    """Names and weights. A default that is enabled again keeps its place, but not its weight."""
    disabled = {each.name for each in asked.disabled}
    defaults = {kind.name: weight for kind, weight in BUILT_IN.items()} | dict.fromkeys(BUILT_INTO_BERTH, 1)
    kept = {} if ALL in disabled else {name: weight for name, weight in defaults.items() if name not in disabled}
    return kept | {each.name: each.weight or 1 for each in asked.enabled}


def at_point(asked: PluginSet, multi_point: Mapping[str, int], extends: Callable[[str], bool]) -> dict[str, int]:
    """Names and weights: first the point's own that override multiPoint's, then multiPoint's, then its others."""
    own = {each.name: each.weight or 1 for each in asked.enabled}
    disabled = {each.name for each in asked.disabled}
    if ALL in disabled:
        return own
    inherited = {name: weight for name, weight in multi_point.items() if name not in disabled and extends(name)}
    return {name: weight for name, weight in own.items() if name in inherited} | inherited | own
