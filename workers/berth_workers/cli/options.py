"""Options that several subcommands share. `main` gives every option its `BERTH_*` variable."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


Files = Annotated[
    list[Path] | None,
    Option("--filename", "-f", metavar="FILE", help="A manifest file, a folder of them, or - for standard input."),
]
Output = Annotated[Format, Option("--output", "-o", help="How to print the answer.")]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="A KubeSchedulerConfiguration.")]
Kubeconfig = Annotated[Path | None, Option("--kubeconfig", metavar="FILE", help="The kubeconfig of a live cluster.")]
Redis = Annotated[str | None, Option("--redis", metavar="URL", help="The Redis that the roles share.")]
SchedulerNames = Annotated[
    list[str] | None,
    Option("--scheduler-name", metavar="NAME", help="Schedule pods with this schedulerName. Repeats. Default: berth."),
]
FailOnPending = Annotated[bool, Option("--fail-on-pending", help="Exit with 1 unless every pod has a place.")]
Report = Annotated[Path | None, Option("--report", metavar="FILE.html", help="Also write a self-contained page.")]
