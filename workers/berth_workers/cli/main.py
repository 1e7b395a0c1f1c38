"""The command `berth`. Only the subcommand that was asked for is imported, so that start-up stays short."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any, NamedTuple

import typer

from berth.errors import InputError
from berth_workers.cli import terminal


class Subcommand(NamedTuple):
    module: str
    """In this package."""
    attribute: str
    """A function with Typer's annotations, or a `typer.Typer` for a group."""
    summary: str


SUBCOMMANDS = {
    "run": Subcommand("run", "run", "Schedule a cluster, or files, with all four roles."),
    "simulate": Subcommand("simulate", "simulate", "Place every pending pod, offline."),
    "explain": Subcommand("explain", "explain", "Say where a pending pod fits, or why it does not."),
    "whatif": Subcommand("whatif", "app", "Ask about draining, scaling and capacity."),
    "snapshot": Subcommand("snapshot", "snapshot", "Save what scheduling reads of a cluster to a file."),
    "divide": Subcommand("divide", "divide", "Divide replicas across clusters."),
    "status": Subcommand("control", "status", "Show what a running scheduler is doing."),
    "pause": Subcommand("control", "pause", "Stop a running scheduler from placing pods."),
    "resume": Subcommand("control", "resume", "Let a paused scheduler place pods again."),
    "informer": Subcommand("roles", "informer", "Run one role: publish the cluster's changes."),
    "queue-owner": Subcommand("roles", "queue_owner", "Run one role: order the queue and commit plans."),
    "filter": Subcommand("roles", "filter_worker", "Run one role: plan batches of pods."),
    "binder": Subcommand("roles", "binder", "Run one role: bind pods and write events."),
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"berth {version('berth-scheduler')}")
        raise typer.Exit


def _berth(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A Kubernetes scheduler that decides as kube-scheduler does, and answers what-if questions from files."""


def _application(chosen: str) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_berth)
    if subcommand := SUBCOMMANDS.get(chosen):
        target = getattr(import_module(f"{__package__}.{subcommand.module}"), subcommand.attribute)
        if isinstance(target, typer.Typer):
            app.add_typer(target, name=chosen, no_args_is_help=True)
        else:
            app.command(chosen)(target)
    else:
        # Only help or a usage error can follow, and those need no more than names and summaries.
        for name, listed in SUBCOMMANDS.items():
            app.command(name, help=listed.summary)(lambda: None)
    return app


def _name_variables(group: Any) -> None:
    """Let `BERTH_SOME_OPTION` stand for `--some-option`, under every subcommand alike."""
    for command in getattr(group, "commands", {}).values():
        for parameter in command.params:
            flag = max(parameter.opts, key=len)
            if flag.startswith("--"):
                parameter.envvar = parameter.envvar or "BERTH_" + flag[2:].upper().replace("-", "_")
                parameter.show_envvar = True
        _name_variables(command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one subcommand. Always ends by raising SystemExit."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments[:1] == ["--"]:
        del arguments[0]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # No command multiplies matrices, and starting a thread for each core slows NumPy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Or pydantic would search every installed package for plugins, and show them each object that Berth reads.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        command = typer.main.get_command(_application(arguments[0] if arguments else ""))
        _name_variables(command)
        command.main(arguments, prog_name="berth")
    except InputError as error:
        terminal.note(f"berth: {error}")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        gc.freeze()  # Python collects once more as it exits.
