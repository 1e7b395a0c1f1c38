"""Log lines on standard error. Use `logging.getLogger(__name__)`, and pass fields as `extra={"pod": key}`."""

import json
import logging
import sys
from datetime import UTC, datetime

from berth_workers.telemetry import traces

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime", "data"}


class _Formatter(logging.Formatter):
    def __init__(self, role: str, as_json: bool) -> None:
        super().__init__()
        self._role, self._as_json = role, as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {name: value for name, value in vars(record).items() if name not in _STANDARD}
        if context := traces.current.get():
            _, fields["trace_id"], fields["span_id"], _ = context.split("-")
        error = self.formatException(record.exc_info) if record.exc_info else ""
        if self._as_json:
            head = {"time": when, "level": record.levelname.lower(), "role": self._role, "message": record.getMessage()}
            return json.dumps(head | fields | ({"error": error} if error else {}), default=str)
        words = [when[11:23], f"{record.levelname.lower():7}", f"{self._role:11}", record.getMessage()]
        line = " ".join(words + [f"{name}={value}" for name, value in fields.items()])
        return "\n".join(_printable(each) for each in (line, *error.splitlines()))


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def configure(role: str, level: str, style: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(role, style == "json" or (style == "auto" and not sys.stderr.isatty())))
    # Libraries stay at warnings: their debug lines hold request headers and whole messages.
    logging.basicConfig(handlers=[handler], level=logging.ERROR if level == "error" else logging.WARNING, force=True)
    logging.getLogger("berth_workers").setLevel(level.upper())
    logging.getLogger("berth").setLevel(level.upper())
    logging.captureWarnings(True)
