"""Sends one class of writes, as many at once as the server accepts, and retries those that may yet succeed."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextvars import Context

from berth_workers.binder.backlog import Backlog, Job
from berth_workers.binder.window import Window
from berth_workers.kube.client import pause_after
from berth_workers.kube.errors import KubeError, WebhookDown
from berth_workers.telemetry import metrics, traces

log = logging.getLogger(__name__)

_RETRIES = metrics.Counter("berth_binder_retries_total", "Writes that were tried again, by class and status")
_OUTAGE_PAUSE = 0.1


class Lane:
    def __init__(
        self,
        name: str,
        window: Window,
        send: Callable[[Job], Awaitable[None]],
        give_up: Callable[[Job, KubeError], None],
        allowance: Callable[["Lane"], int],
        on_progress: Callable[[], None],
    ) -> None:
        """`allowance` says how many may be on their way just now. `on_progress` is called as a sender ends."""
        self.name, self.window, self.backlog = name, window, Backlog()
        self._send, self._give_up = send, give_up
        self._allowance, self._on_progress = allowance, on_progress
        self._senders: set[asyncio.Task[None]] = set()
        self.sending = 0

    def start_senders(self) -> None:
        while self.backlog.next and self.sending < self._allowance(self):
            self.sending += 1
            # A sender outlives the batch that woke it, so it does not inherit that batch's span.
            sender = asyncio.create_task(self._keep_sending(self.backlog.take()), context=Context())
            self._senders.add(sender)
            sender.add_done_callback(self._senders.discard)

    async def stop(self) -> None:
        for job in self.backlog:
            job.on_end = None  # Unfinished, so that another binder takes it over.
            self.backlog.cancel(job)
        for sender in self._senders:
            sender.cancel()
        await asyncio.gather(*self._senders, return_exceptions=True)

    async def _keep_sending(self, job: Job) -> None:
        while True:
            await self._try(job)
            if not self.backlog.next or self.sending > self._allowance(self):
                break
            job = self.backlog.take()
            self.start_senders()
        self.sending -= 1
        self._on_progress()

    async def _try(self, job: Job) -> None:
        cuts, job.started = self.window.cuts, job.started or time.monotonic()
        traces.current.set(job.trace)  # for its log lines and its event
        try:
            if not job.cancelled:
                await self._send(job)
        except KubeError as error:
            self._failed(job, error)
            if _is_push_back(error):
                self.window.pushed_back(cuts)
                if self.window.is_smallest:  # Or a long backlog would spin on a server that is down.
                    await asyncio.sleep(_OUTAGE_PAUSE)
            return
        except Exception:
            log.exception("a write of the class %r failed unexpectedly, and is dropped", self.name)
        else:
            if self.sending >= self.window.size:
                self.window.accepted()
        self.backlog.remove(job)

    def _failed(self, job: Job, error: KubeError) -> None:
        job.sending = False
        job.failures += 1
        job.may_have_landed |= _leaves_doubt(error)
        wait = pause_after(error, job.failures)
        if error.may_pass and not job.cancelled and time.monotonic() + wait < job.started + job.patience:
            _RETRIES.add(writes=self.name, code=str(error.status))
            asyncio.get_running_loop().call_later(wait, self._retry, job)
            return
        if not job.cancelled:
            self._give_up(job, error)
        self.backlog.remove(job)

    def _retry(self, job: Job) -> None:
        self.backlog.retry(job)
        self.start_senders()


def _is_push_back(error: KubeError) -> bool:
    """A plain 500 is about one request, as when one namespace's webhook is down. It must not slow the others."""
    return error.may_pass and (error.status in (0, 429, 502, 503, 504) or error.retry_after > 0)


def _leaves_doubt(error: KubeError) -> bool:
    """Whether the write may land, or have landed, all the same. Admission comes before the write."""
    return error.may_pass and not 400 <= error.status < 500 and not isinstance(error, WebhookDown)
