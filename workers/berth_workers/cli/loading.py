"""The one place where `-f`, `--kubeconfig` and `--config` become records, for every command."""

import gc
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from berth.api.kinds import KINDS
from berth.api.manifests import Manifests, manifests_of, read_documents
from berth.api.manifests.entries import with_metadata
from berth.api.manifests.models import DAEMON_SETS, PODS_LISTED, POLICY_KINDS, DaemonSet
from berth.api.manifests.reading import collector_paused
from berth.api.meta import ApiObject
from berth.api.node import Node
from berth.api.quantity import PODS
from berth.errors import InputError
from berth.plugins.config import load_profiles
from berth.plugins.profile import Profiles
from berth.state.pod_info import PodInfo
from berth.state.records import Resource, to_record
from berth_workers.cli import terminal


class Loaded(NamedTuple):
    records: list[Resource]
    profiles: Profiles
    manifests: Manifests


def load(
    files: Sequence[Path] | None,
    config: Path | None,
    kubeconfig: Path | None = None,
    *,
    context: str | None = None,
    templates: bool = False,
    annotations: frozenset[str] = frozenset(),
) -> Loaded:
    """Given both, the files are laid over the live cluster.

    Set `templates` to make new pods for a live cluster: its DaemonSets, classes and limit ranges are then read too.
    Records keep `annotations`, besides those that the plugins read.
    """
    if not files and kubeconfig is None:
        raise InputError("name the cluster: -f FILE for manifests, or --kubeconfig FILE for a live one")
    profiles = load_profiles(config)
    with collector_paused(), terminal.progress("Reading"):
        documents = read_documents(files or ())
        if kubeconfig is None:
            manifests, unreadable = manifests_of(documents), {}
        else:
            from berth_workers.kube.listing import list_cluster

            kinds = (*KINDS, *POLICY_KINDS, DAEMON_SETS) if files or templates else KINDS
            listing = list_cluster(kubeconfig, context, kinds)
            manifests, unreadable = manifests_of(chain(map(_as_listed, listing.objects), documents)), listing.unreadable
        kept = profiles.annotations | annotations
        records = [to_record(obj, kept) for obj in manifests.objects]
        # All of this lives until the command ends, so the collector need never walk it.
        gc.freeze()
    for (kind, key), why in unreadable.items():
        terminal.note(f"berth: {kind} {key}: {why}")
    if closed := [each.key for each in records if type(each) is Node and PODS not in each.allocatable]:
        more = f", nor have {len(closed) - 1:,} more" if closed[1:] else ""
        terminal.note(f"berth: node {closed[0]} takes no pod: it has no `pods` in status.allocatable{more}")
    if unreadable:
        records = [_marked(record, unreadable) for record in records]
    return Loaded(records, profiles, manifests)


def _as_listed(obj: ApiObject) -> ApiObject:
    """Whether or not DaemonSets are read, the cluster's own nodes have just the pods that it shows."""
    if type(obj) is DaemonSet:
        return with_metadata(obj, annotations=obj.metadata.annotations | {PODS_LISTED: "true"})
    return obj


def _marked(record: Resource, unreadable: dict[tuple[str, str], str]) -> Resource:
    """A pod that was read only in part must not be placed."""
    why = unreadable.get((record.kind, record.key))
    return replace(record, unreadable=why) if why and isinstance(record, PodInfo) else record
