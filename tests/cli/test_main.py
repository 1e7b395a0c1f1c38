import json
import os
import pty
import subprocess
import sys

import pytest

from berth_workers.cli import terminal
from berth_workers.cli.main import SUBCOMMANDS
from tests.support.builders import listing, node, pod
from tests.support.processes import BERTH, run, run_berth

CLUSTER = json.dumps(listing([node("n1"), pod("web", "1")]))


def test_help_lists_every_subcommand_and_version_prints_one():
    listed = run_berth("--help").stdout
    assert [name for name in SUBCOMMANDS if f"\n  {name} " not in listed] == []
    assert run(sys.executable, "-m", "berth_workers", "--version").stdout.startswith("berth 0.")


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_each_subcommand_loads(name):
    assert f"Usage: berth {name}" in run_berth(name, "--help").stdout


def test_a_variable_stands_for_each_option_and_the_option_wins():
    variables = {"BERTH_FILENAME": "-", "BERTH_OUTPUT": "json"}
    assert json.loads(run_berth("simulate", stdin=CLUSTER, env=variables).stdout)["placements"] == {"default/web": "n1"}
    assert run_berth("simulate", "-o", "table", stdin=CLUSTER, env=variables).stdout.startswith("POD")


def test_a_variable_alone_does_not_lay_files_over_a_live_cluster(tmp_path):
    variables = {"BERTH_KUBECONFIG": tmp_path / "absent"}
    assert "1 pod placed" in run_berth("simulate", "-f", "-", stdin=CLUSTER, env=variables).stdout
    assert "1 pod placed" in run_berth("simulate", stdin=CLUSTER, env=variables | {"BERTH_FILENAME": "-"}).stdout
    for arguments in (["simulate"], ["simulate", "--kubeconfig", tmp_path / "absent", "-f", "-"]):
        assert "cannot use kubeconfig" in run_berth(*arguments, stdin=CLUSTER, env=variables, expect=2).stderr


@pytest.mark.parametrize(
    ("arguments", "line"),
    [
        ([], "berth: name the cluster: -f FILE for manifests, or --kubeconfig FILE for a live one"),
        (["-f", "no\x1b[2Jwhere"], r"berth: no\x1b[2Jwhere: No such file or directory"),
        (["-f", "-"], "berth: standard input is empty"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(arguments, line):
    done = run_berth("simulate", *arguments, "-o", "json", stdin="", expect=2)
    assert (done.stdout, done.stderr) == ("", f"{line}\n")


def test_a_closed_pipe_is_no_error():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [BERTH, "explain", "-f", "-"], input=CLUSTER, stdout=writer, stderr=subprocess.PIPE, text=True
    )
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, "")


def test_simulate_on_json_imports_only_what_it_needs():
    report = run(sys.executable, "-X", "importtime", "-m", "berth_workers", "simulate", "-f-", "-ojson", stdin=CLUSTER)
    imported = {line.rpartition("|")[2].strip() for line in report.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"rich", "yaml", "redis", "celery", "aiohttp", "jinja2", "opentelemetry", "kubernetes"}


def test_a_table_keeps_text_as_text_and_counts_what_it_leaves_out(capsys):
    terminal.print_table(("name", "n"), [("[red]a\x1b[0m\n\u202e", 1), ("é", 22), ("c", 3), ("d", 4)], most=2)
    assert capsys.readouterr().out.splitlines() == [
        "NAME                    N",
        r"[red]a\x1b[0m\n\u202e   1",
        "é                       22",
        "... and 2 more (-o json lists all)",
    ]


def test_long_work_shows_a_bar_on_a_terminal():
    work = "with progress('Placing') as report:\n    report(1, 4)\n    input()"
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", f"from berth_workers.cli.terminal import progress\n{work}"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=theirs, env={"TERM": "xterm"}
    ) as child:
        os.close(theirs)
        shown = b""
        while b"25%" not in shown:
            shown += os.read(ours, 4096)
        assert child.communicate(b"\n")[0] == b""
    os.close(ours)
    assert b"Placing" in shown
