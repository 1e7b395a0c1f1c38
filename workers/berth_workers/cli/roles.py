"""The commands that run one role each."""

from typing import TYPE_CHECKING, Any

from berth_workers.cli import role_options as o
from berth_workers.cli.options import Config, Kubeconfig, Redis, SchedulerNames

if TYPE_CHECKING:
    from berth_workers.bus.messages import Role


def _run(role: "Role", options: dict[str, Any]) -> None:
    import signal
    import sys

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    settings = o.settings_from(options)
    from berth_workers.supervisor.roles import run_role

    run_role(role, settings)


def informer(
    kubeconfig: Kubeconfig = None,
    context: o.Context = None,
    redis: Redis = None,
    config: Config = None,
    node_selector: o.NodeSelector = None,
    kinds: o.Kinds = None,
    karmada: o.Karmada = None,
    installation: o.Installation = None,
    metrics_port: o.MetricsPort = None,
    metrics_address: o.MetricsAddress = None,
    log_level: o.LogLevel = None,
) -> None:
    """List and watch the cluster, and publish what scheduling reads of it.

    Kinds can be split over several informers. A second informer for the same kinds stands by.
    """
    _run("informer", locals())


def queue_owner(
    kubeconfig: Kubeconfig = None,
    context: o.Context = None,
    redis: Redis = None,
    config: Config = None,
    scheduler_name: SchedulerNames = None,
    karmada: o.Karmada = None,
    rounding: o.Rounding = None,
    preemption: o.Preemption = None,
    max_evictions_per_minute: o.MaxEvictions = None,
    batch_size: o.BatchSize = None,
    installation: o.Installation = None,
    namespace: o.Namespace = None,
    metrics_port: o.MetricsPort = None,
    metrics_address: o.MetricsAddress = None,
    log_level: o.LogLevel = None,
) -> None:
    """Order the queue, hand out batches and commit plans. One leads, and any others stand by."""
    _run("queue-owner", locals())


def filter_worker(
    redis: Redis = None,
    config: Config = None,
    installation: o.Installation = None,
    metrics_port: o.MetricsPort = None,
    metrics_address: o.MetricsAddress = None,
    log_level: o.LogLevel = None,
) -> None:
    """Plan batches of pods. Run as many as you like; they need no access to the cluster."""
    _run("filter", locals())


def binder(
    kubeconfig: Kubeconfig = None,
    context: o.Context = None,
    redis: Redis = None,
    config: Config = None,
    karmada: o.Karmada = None,
    installation: o.Installation = None,
    metrics_port: o.MetricsPort = None,
    metrics_address: o.MetricsAddress = None,
    log_level: o.LogLevel = None,
) -> None:
    """Bind and evict pods, and write their conditions and events. Several binders share the work."""
    _run("binder", locals())
