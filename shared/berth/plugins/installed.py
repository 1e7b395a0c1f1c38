"""Plugins that other packages provide, through entry points."""

from importlib.metadata import EntryPoint, entry_points

from berth.plugins.interface import Plugin

GROUP = "berth.plugins"


def installed_plugins() -> dict[str, EntryPoint]:
    """By name. This reads the metadata of every installed package, so call it only for an unknown name."""
    return {entry.name: entry for entry in entry_points(group=GROUP)}


def load_plugin(entry: EntryPoint) -> type[Plugin]:
    """Raises ValueError, with the cause."""
    try:
        found = entry.load()
    except Exception as error:  # another's module may raise anything
        raise ValueError(f"{entry.value} does not load: {type(error).__name__}: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Plugin)):
        raise ValueError(f"{entry.value} is not a subclass of berth.plugins.interface.Plugin")
    if getattr(found, "name", None) != entry.name:
        raise ValueError(f"{entry.value} must have its entry point's name: name = {entry.name!r}")
    return found
