"""`--member NAME=FILE`: the clusters whose room is counted on their own nodes."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any

from berth.errors import InputError
from berth_workers.cli import terminal

if TYPE_CHECKING:
    from berth.multicluster.members import Member

_LARGEST_KUBECONFIG = 4 * 2**20


def parse_sources(options: Iterable[str]) -> dict[str, list[Path]]:
    """A name may come several times, as `-f` may."""
    sources: dict[str, list[Path]] = {}
    for option in options:
        name, _, path = option.partition("=")
        if not name or not path:
            raise InputError(f"--member {option}: expected NAME=FILE or NAME=KUBECONFIG")
        # No shell expands a tilde that follows `NAME=` in every case.
        sources.setdefault(name, []).append(Path(path).expanduser() if path.startswith("~/") else Path(path))
    return sources


def load_members(
    sources: Mapping[str, list[Path]], clusters: Collection[str], config: Path | None
) -> dict[str, "Member"]:
    for name in sources:
        if name not in clusters:
            meant = "".join(f"; did you mean {each}?" for each in get_close_matches(name[:253], clusters, 1))
            raise InputError(f"--member {name}: the files hold no Cluster of that name{meant}")
    return {name: _load(name, paths, config) for name, paths in sources.items()}


def _load(name: str, paths: list[Path], config: Path | None) -> "Member":
    from berth.multicluster.members import Member
    from berth_workers.cli.loading import load

    kubeconfigs = {path: content for path in paths if (content := _as_kubeconfig(path)) is not None}
    if len(kubeconfigs) > 1:
        raise InputError(f"--member {name}: {' and '.join(map(str, kubeconfigs))} are both kubeconfigs")
    kubeconfig, content = next(iter(kubeconfigs.items()), (None, {}))
    files = [path for path in paths if path != kubeconfig]
    loaded = load(files, config, kubeconfig, context=_context_for(name, content), templates=True)
    for each in loaded.manifests.unexpanded:
        terminal.note(f"The room of {name} does not allow for {each.title}: {each.reason}.")
    member = Member(*loaded)
    if not member.nodes:
        terminal.note(f"The member {name} has no nodes, and so no room.")
    return member


def _as_kubeconfig(path: Path) -> dict[str, Any] | None:
    """Its content, if it is one. A pipe is left unread, and a fault is left for the reader of manifests to name."""
    from berth.api.manifests.files import first_value

    try:
        content = first_value(path) if path.is_file() and path.stat().st_size <= _LARGEST_KUBECONFIG else None
    except (OSError, ValueError, RecursionError):
        return None
    return content if isinstance(content, dict) and (content.get("kind") == "Config" or "contexts" in content) else None


def _context_for(name: str, kubeconfig: Mapping[str, Any]) -> str | None:
    """One kubeconfig often has a context for each member, named after it. Otherwise its current one counts."""
    contexts = kubeconfig.get("contexts")
    named = isinstance(contexts, list) and any(isinstance(each, dict) and each.get("name") == name for each in contexts)
    return name if named else None
