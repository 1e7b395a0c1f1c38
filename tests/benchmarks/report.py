"""Prints figures as Markdown tables, and ratios beside their targets."""


def _text(value):
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def table(header, rows):
    cells = [[_text(value) for value in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("|", " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)), "|")
    print()


def against(what, value, at_least=None, at_most=None):
    """Print a figure with its target, and return whether it meets it. A miss is a finding, not an error."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f"at least {_text(at_least)}" if at_most is None else f"at most {_text(at_most)}"
    print(f"{'met   ' if met else 'MISSED'} {what}: {_text(value)} ({target})")
    return met
