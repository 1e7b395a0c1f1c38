"""`--report`: an answer as one self-contained page."""

from berth.whatif.report.page import Report, Table, render
from berth.whatif.report.usage import NodeUse

__all__ = ["NodeUse", "Report", "Table", "render"]
