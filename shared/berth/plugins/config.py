"""From a KubeSchedulerConfiguration, or from none, to profiles that are ready to run."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from berth.errors import InputError
from berth.plugins.fingerprint import fingerprint, summary
from berth.plugins.hooks import FILTER_HOOKS, has_hook
from berth.plugins.profile import Profile, Profiles, overriding
from berth.plugins.registry import BUILT_IN

# The readers and the configuration's models are imported only where there is a configuration: start-up time counts.


def load_profiles(path: Path | None) -> Profiles:
    """With no path, kube-scheduler's defaults."""
    if path is None:
        return default_profiles()
    from berth.api.manifests import read_documents
    from berth.plugins.configured import configuration_among, configured_profiles

    return configured_profiles(configuration_among(read_documents([path]), str(path)))


def profiles_from(configuration: Mapping[str, Any]) -> Profiles:
    """`apiVersion` and `kind` may be left out."""
    from berth.api.configuration import API_VERSION, KIND
    from berth.api.manifests import Document
    from berth.plugins.configured import configured_profiles

    if not isinstance(configuration, Mapping):
        raise InputError(f"a configuration is a mapping, not {type(configuration).__name__}")
    return configured_profiles(Document({"apiVersion": API_VERSION, "kind": KIND, **configuration}, "configuration"))


@cache
def default_profiles() -> Profiles:
    weights = {kind(kind.Args.model_construct()): weight for kind, weight in BUILT_IN.items()}
    profile = Profile(
        gates=overriding(weights, "gate"),
        filters=tuple(plugin for plugin in weights if has_hook(type(plugin), *FILTER_HOOKS)),
        scorers=tuple((plugin, weights[plugin]) for plugin in overriding(weights, "score")),
    )
    return Profiles({}, profile, fingerprint=fingerprint(summary(profile, {}), {}))
