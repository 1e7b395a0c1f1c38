"""Printing. Names and messages come from users' objects, so nothing here reads markup or passes on a control code."""

import json
import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

_NARROWEST_TEXT = 30

Progress = Callable[[int, int], None]
"""Told how much is done, and of how much."""


def plain(text: str) -> str:
    """The text on one line, with whatever a terminal would act on spelt out as an escape."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def _write(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has what it wanted, as `head` has. The command goes on to its own exit status.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def say(*lines: str) -> None:
    """Print lines on standard output; with none, an empty one."""
    _write("\n".join(map(plain, lines)) + "\n")


def note(text: str) -> None:
    """Print a line on standard error."""
    print(plain(text), file=sys.stderr)


def print_json(value: object) -> None:
    """Indented for a person at a terminal, and compact, which is several times quicker, for a program."""
    _write(json.dumps(value, indent=2 if sys.stdout.isatty() else None) + "\n")


def stream_json(name: str, items: Iterable[object], more: dict[str, object]) -> None:
    """An object with the items as a list under `name`, one a line, never all in memory at once."""
    _write(f"{{{json.dumps(name)}: [")
    for index, item in enumerate(items):
        _write(f"{',' if index else ''}\n{json.dumps(item)}")
    _write(f"\n], {json.dumps(more)[1:]}\n" if more else "\n]}\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, indent: int = 0, most: int = 0) -> None:
    """Columns as kubectl prints them, never cut. With `most`, further rows are only counted."""
    rows = list(rows)
    shown = rows[:most] if most and len(rows) > most + 1 else rows
    cells = [[title.upper() for title in header], *([plain(str(cell)) for cell in row] for row in shown)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    room = shutil.get_terminal_size().columns - indent if sys.stdout.isatty() else sys.maxsize
    lines = [line for row in cells for line in _lines_of(row, widths, room)]
    if len(shown) < len(rows):
        lines.append(f"... and {len(rows) - len(shown):,} more (-o json lists all)")
    say(*(" " * indent + line for line in lines))


def _lines_of(row: Sequence[str], widths: Sequence[int], room: int) -> list[str]:
    """A last cell that is too long for the terminal wraps in its column, or if that is narrow, under the row."""
    line = "   ".join(map(str.ljust, row, widths)).rstrip()
    if len(line) <= room or " " not in row[-1].strip():
        return [line]
    start = sum(widths[:-1]) + 3 * (len(row) - 1)
    is_narrow = room - start < _NARROWEST_TEXT
    margin = " " * (4 if is_narrow else start)
    first, *rest = textwrap.wrap(row[-1], max(room - len(margin), 1), break_long_words=False, break_on_hyphens=False)
    head = [line[:start].rstrip(), margin + first] if is_narrow else [line[:start] + first]
    return head + [margin + each for each in rest]


@contextmanager
def progress(title: str) -> Iterator[Progress]:
    """A bar on standard error, if that is a terminal and the work lasts. It is gone when the block ends."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from threading import Event, Thread

    finished = Event()
    latest: tuple[int, int | None] = (0, None)

    def report(done: int, total: int) -> None:
        nonlocal latest
        latest = (done, total or None)

    def draw() -> None:
        if finished.wait(0.5):
            return
        from rich import progress as bars
        from rich.console import Console

        columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn())
        with bars.Progress(
            *columns, console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False
        ) as bar:
            task = bar.add_task(plain(title), total=None)
            while not finished.wait(0.2):
                bar.update(task, completed=latest[0], total=latest[1], refresh=True)

    drawer = Thread(target=draw, daemon=True)
    drawer.start()
    try:
        yield report
    finally:
        finished.set()
        drawer.join()
