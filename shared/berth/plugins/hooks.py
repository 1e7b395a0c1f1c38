"""Which of the interface's hooks a plugin's class fills in."""

from berth.plugins.interface import Plugin

FILTER_HOOKS = ("unsupported", "prefilter", "filter", "reserve")
"""A plugin with any of these is one of a profile's filters."""


def has_hook(kind: type[Plugin], *hooks: str) -> bool:
    return any(getattr(kind, hook) is not getattr(Plugin, hook) for hook in hooks)


def without_filter(kind: type[Plugin]) -> type[Plugin]:
    """The plugin as it runs at preFilter alone: it may rule a whole pod out, or name its nodes, and no more."""
    hooks = {hook: getattr(Plugin, hook) for hook in ("filter", "reserve", "needs", "accepts")}
    return type(f"{kind.__name__}WithoutFilter", (kind,), hooks)
