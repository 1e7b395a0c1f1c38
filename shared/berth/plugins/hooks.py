"""Which of the interface's hooks a plugin's class fills in."""

from berth.plugins.interface import Plugin

FILTER_HOOKS = ("unsupported", "prefilter", "filter", "reserve")
"""A plugin with any of these is one of a profile's filters."""


def has_hook(kind: type[Plugin], *hooks: str) -> bool:
    return any(getattr(kind, hook) is not getattr(Plugin, hook) for hook in hooks)


def without(kind: type[Plugin], *hooks: str) -> type[Plugin]:
    """The plugin as it runs where a profile has turned these hooks off."""
    name = f"{kind.__name__}Without{hooks[0].title()}"
    return type(name, (kind,), {hook: getattr(Plugin, hook) for hook in hooks})
