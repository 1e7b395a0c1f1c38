"""Options that several subcommands share. `main` gives every option its `BERTH_*` variable."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Context, Option


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def _unless_files_are_given(context: Context, kubeconfig: Path | None) -> Path | None:
    """A variable that names the live cluster must not turn a question about files into one about that cluster."""
    source = context.get_parameter_source("kubeconfig")
    return None if context.params.get("files") and source and source.name == "ENVIRONMENT" else kubeconfig


Files = Annotated[
    list[Path] | None,
    Option(
        "--filename",
        "-f",
        metavar="FILE",
        help="A manifest file, a folder of them, or - for standard input.",
        is_eager=True,
    ),
]
Output = Annotated[Format, Option("--output", "-o", help="How to print the answer.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="A KubeSchedulerConfiguration.")]
Kubeconfig = Annotated[
    Path | None,
    Option("--kubeconfig", metavar="FILE", help="The kubeconfig of a live cluster.", callback=_unless_files_are_given),
]
Redis = Annotated[str | None, Option("--redis", metavar="URL", help="The Redis that the roles share.")]
SchedulerNames = Annotated[
    list[str] | None,
    Option("--scheduler-name", metavar="NAME", help="Schedule pods with this schedulerName. Repeats. Default: berth."),
]
FailOnPending = Annotated[bool, Option("--fail-on-pending", help="Exit with 1 unless every pod has a place.")]
Report = Annotated[Path | None, Option("--report", metavar="FILE.html", help="Also write a self-contained page.")]
