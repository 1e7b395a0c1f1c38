import sys

import pytest

from berth_workers.cli.terminal import print_table

WHY = " ".join(["0/9 nodes are available: 3 Insufficient cpu, 6 node(s) didn't match pod anti-affinity rules."] * 2)


@pytest.mark.parametrize("columns", [80, 120])
@pytest.mark.parametrize("name", ["default/web-0", "n" * 60])
def test_a_long_last_column_wraps_at_a_terminal_and_nowhere_else(capsys, monkeypatch, columns, name):
    monkeypatch.setenv("COLUMNS", str(columns))
    print_table(("pod", "why"), [(name, WHY)], indent=2)
    piped = capsys.readouterr().out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_table(("pod", "why"), [(name, WHY)], indent=2)
    wrapped = capsys.readouterr().out
    assert len(piped.splitlines()) == 2
    assert max(map(len, wrapped.splitlines())) <= columns
    assert wrapped.split() == piped.split()
