"""The options of the commands that run or steer a live scheduler. Each is named after its field in `Settings`."""

import gc
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from berth_workers.settings import Settings

Context = Annotated[str | None, Option(metavar="NAME", help="The kubeconfig's context to use.")]
Installation = Annotated[
    str | None, Option(metavar="NAME", help="Names the keys in Redis, the Lease and the journal. Default: berth.")
]
Namespace = Annotated[str | None, Option(metavar="NAME", help="Holds the Lease and the journal. Default: kube-system.")]
NodeSelector = Annotated[str | None, Option(metavar="SELECTOR", help="Place pods only on nodes with these labels.")]
Kinds = Annotated[list[str] | None, Option(metavar="RESOURCE,...", help="Publish only these resources. Default: all.")]
Filters = Annotated[int | None, Option(metavar="N", help="How many filter workers to run. Default: 1.")]
Karmada = Annotated[bool | None, Option("--karmada", help="Divide the replicas of Karmada's bindings.")]
Rounding = Annotated[str | None, Option(metavar="webster|floor", help="As for berth divide. Default: webster.")]
Preemption = Annotated[
    bool | None, Option("--preemption/--no-preemption", help="Evict pods for more urgent ones. Default: on.")
]
MaxEvictions = Annotated[int | None, Option(metavar="N", help="Cap evictions. Default: no cap.")]
Shadow = Annotated[
    bool | None, Option("--shadow", help="Only judge the scheduler that is in charge. Writes nothing to the cluster.")
]
BatchSize = Annotated[
    int | None, Option(metavar="N", help="The most pods in one task. Default: 500, or 250 with several filter workers.")
]
MetricsPort = Annotated[int | None, Option(metavar="PORT", help="Serve /metrics, /healthz and /readyz.")]
MetricsAddress = Annotated[str | None, Option(metavar="IP", help="Where that port listens. Default: 127.0.0.1.")]
LogLevel = Annotated[str | None, Option(metavar="LEVEL", help="debug, info, warning or error.")]


def settings_from(options: Mapping[str, Any]) -> "Settings":
    """`options` are a command's `locals()`. Those that are no setting are left out."""
    gc.disable()  # Start-up makes much and drops little. `memory.tune` turns it on again.
    from berth_workers.settings import Settings, load_settings

    return load_settings(**{name: value for name, value in options.items() if name in Settings.model_fields})
