"""A short text that is equal in two processes only if their profiles decide alike."""

import hashlib
import json
from collections.abc import Mapping, Set

from pydantic import BaseModel

from berth.plugins.profile import Profile


def summary(profile: Profile, particulars: Mapping[str, object]) -> str:
    """`particulars` holds what the plugins' classes do not tell: arguments that are not the defaults, and versions."""
    return _text(
        {
            "gates": [type(plugin).__name__ for plugin in profile.gates],
            "filters": [type(plugin).__name__ for plugin in profile.filters],
            "scorers": {plugin.name: weight for plugin, weight in profile.scorers},
            "preempts": profile.preempts,
            "particulars": particulars,
        }
    )


def fingerprint(fallback: str, by_name: Mapping[str, str]) -> str:
    """From the profiles' summaries. A profile that equals the fallback changes no decision."""
    others = {name: each for name, each in by_name.items() if each != fallback}
    return hashlib.sha256(_text([fallback, others]).encode()).hexdigest()[:16]


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return dict(value)
    # A set's order differs from process to process.
    return sorted(map(_text, value)) if isinstance(value, Set) else str(value)
