"""Writes a command's files, so that a failure leaves what was there before."""

import os
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from berth.errors import InputError

if TYPE_CHECKING:
    from berth.api.manifests import Unexpanded
    from berth.whatif.report import Report


def write_file(path: Path, parts: Iterable[str]) -> None:
    """The file is replaced only once all of it is on disk. A pipe or a device is written to as it is."""
    try:
        if path.exists() and not path.is_file():
            _write(path, "w", parts)
            return
        target = path.resolve()
        draft = target.with_name(f".berth-{os.urandom(6).hex()}")
        try:
            _write(draft, "x", parts, like=target)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _write(path: Path, mode: str, parts: Iterable[str], like: Path | None = None) -> None:
    with path.open(mode, encoding="utf-8", errors="backslashreplace", newline="") as file:
        if like and like.exists():
            shutil.copymode(like, path)
        file.writelines(parts)
        if like:
            file.flush()
            os.fsync(file.fileno())


def write_report(path: Path, report: "Report", unexpanded: Sequence["Unexpanded"]) -> None:
    from berth.whatif.report import Table, render

    if unexpanded:
        rows = [(each.title, each.reason) for each in unexpanded]
        report.tables = [Table("Workloads that are not counted", ("Workload", "Why"), rows), *report.tables]
        report.figures = {**report.figures, "workloads not counted": len(rows)}
        report.is_clear = False
    write_file(path, [render(report)])
