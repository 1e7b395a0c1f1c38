"""The nodes that a user names."""

from collections.abc import Iterable
from difflib import get_close_matches

from berth.api.selectors import NodeTerm, Selector
from berth.errors import InputError
from berth.state.nodes import NodeTable


def chosen_nodes(table: NodeTable, names: Iterable[str] = (), selector: Selector | None = None) -> list[str]:
    """Those that are named (`n1` or `node/n1`), then those that the selector matches."""
    chosen = [name.removeprefix("node/").removeprefix("nodes/") for name in names]
    for name in chosen:
        if name not in table.slots:
            hint = "".join(f". Did you mean {each}?" for each in get_close_matches(name[:253], table.names, 1, 0.8))
            raise InputError(f"there is no node named {name}{hint}")
    if selector is not None:
        matching = sorted(table.names[slot] for slot in table.matching((NodeTerm(selector),)).nonzero()[0].tolist())
        if not matching:
            raise InputError("no node matches the selector")
        chosen += matching
    return list(dict.fromkeys(chosen))
