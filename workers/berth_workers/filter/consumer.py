"""Celery's consumer, made quick to return."""

from typing import Any

from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from berth_workers.bus.connection import RETRY_AFTER


class PromptConsumer(Consumer):  # type: ignore[misc]
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own pauses grow to 30 s and cannot be set, so tasks would wait long after Redis is back."""
        return conn.ensure_connection(interval_start=RETRY_AFTER, interval_step=0, callback=maybe_shutdown)
