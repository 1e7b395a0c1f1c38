"""`berth run`."""

import typer

from berth.errors import InputError
from berth_workers.cli import role_options as o
from berth_workers.cli.options import Config, FailOnPending, Files, Format, Kubeconfig, Output, Redis, SchedulerNames


def run(
    kubeconfig: Kubeconfig = None,
    context: o.Context = None,
    files: Files = None,
    redis: Redis = None,
    scheduler_name: SchedulerNames = None,
    filters: o.Filters = None,
    config: Config = None,
    node_selector: o.NodeSelector = None,
    shadow: o.Shadow = None,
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
    output: Output = Format.TABLE,
    fail_on_pending: FailOnPending = False,
) -> None:
    """Schedule a cluster until SIGTERM, with all four roles as child processes.

    With no --redis, a private one is started. With -f, the roles work on manifests in place of a cluster, every
    pending pod is placed whatever its scheduler name, and the answer is printed as `berth simulate` prints it.
    """
    if files and kubeconfig:
        raise InputError("give either -f or --kubeconfig; `berth simulate` can lay files over a live cluster")
    if files and shadow:
        raise InputError("--shadow watches a live cluster, so it cannot go with -f")
    if files and karmada:
        raise InputError("--karmada watches a control plane; for files, use `berth divide`")
    log_level = log_level or ("warning" if files else None)
    settings = o.settings_from(locals())
    from berth_workers.supervisor.run import run_on_cluster, run_on_files

    if not files:
        run_on_cluster(settings)
        return
    from berth_workers.cli.loading import load
    from berth_workers.cli.simulate import print_simulation

    records, _, manifests = load(files, config)
    simulation = run_on_files(settings, records)
    print_simulation(simulation, output, manifests.unexpanded, manifests.replaced)
    if fail_on_pending and (simulation.pending or manifests.unexpanded):
        raise typer.Exit(1)
