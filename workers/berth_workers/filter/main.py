"""The filter worker's process: a Celery worker that plans one batch at a time, and owns nothing."""

import contextlib
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from typing import NoReturn

import redis
from celery.exceptions import WorkerShutdown
from celery.worker import state as celery_state

from berth.planner.batch import plan_batch
from berth.planner.plan import Task, pods_of
from berth.plugins.config import load_profiles
from berth.plugins.profile import Profiles
from berth_workers.bus import connection, tasks
from berth_workers.bus.epochs import EpochEnded
from berth_workers.bus.log import LogReader
from berth_workers.bus.members import Presence
from berth_workers.bus.messages import Assignment
from berth_workers.filter.consumer import PromptConsumer
from berth_workers.filter.replica import Replica
from berth_workers.settings import Settings
from berth_workers.telemetry import metrics, traces
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

PLANNING_SECONDS = 1.0
"""A batch that takes longer is cut short, and its rest goes back to the queue."""
_DEAF_AFTER = 15
_STALLED_CHECKS = 3
_CHECKS_PER_TIMEOUT = 10
_STUCK_AFTER = 4
"""Task timeouts."""
_DURATION = metrics.Histogram("berth_filter_batch_duration_seconds", "Time to plan one batch")


def run(settings: Settings) -> None:
    profiles = load_profiles(settings.config)
    with Presence(settings, "filter", profiles.fingerprint) as presence:
        reader = LogReader(settings, presence.stamp)
        replica = Replica(reader, presence)
        worker = Worker(replica, reader, profiles)
        presence.figures = lambda: {"position": replica.position, "tasks": worker.taken}
        _start_vital(replica.follow)
        _start_vital(worker.watch_over)
        _start_vital(lambda: worker.watch_planning(presence, settings.task_timeout))
        app = tasks.celery_app(settings, presence.stamp)

        @app.task(name=tasks.PLAN_TASK, shared=False)  # type: ignore[untyped-decorator]
        def plan(assignment: bytes) -> None:
            worker.take(assignment)

        app.set_current()  # Celery looks a task up in the current app.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: worker.stop())
        # The solo pool plans in this process, where the replica is.
        controller = app.WorkController(
            hostname=presence.id,
            consumer_cls=PromptConsumer,
            pool_cls="solo",
            concurrency=1,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        controller.start()
        if controller.exitcode:
            raise SystemExit(controller.exitcode)


class Worker:
    def __init__(self, replica: Replica, reader: LogReader, profiles: Profiles) -> None:
        self.taken = 0
        # Their pods come back in the log in a moment. Holding them spares compiling their shapes a second time.
        self._last_tasks: deque[Task] = deque(maxlen=2)
        self._replica, self._reader, self._profiles = replica, reader, profiles
        self._busy = False
        self._planning: Task | None = None

    def take(self, body: bytes) -> None:
        self.taken += 1
        self._busy = True
        try:
            self._plan(tasks.unpack(body))
        except (EpochEnded, *connection.UNAVAILABLE) as error:
            log.info("a task was dropped: %s", error)
        finally:
            self._busy, self._planning = False, None

    def stop(self) -> None:
        """The task in hand is finished first, so that the owner need not wait for it to time out."""
        first, celery_state.should_stop = celery_state.should_stop is None, 0
        if first and not self._busy:
            raise WorkerShutdown(0)

    def _plan(self, assignment: Assignment) -> None:
        task = assignment.task
        pods = [pod.key for unit in task.units for pod in pods_of(unit)] if traces.enabled() else ()
        with traces.span("filter", assignment.trace, task=task.number, pods=pods):
            with self._replica.state_for(assignment) as cluster:
                if cluster is None:
                    raise EpochEnded(f"epoch {assignment.epoch} is over, or its log is out of reach")
                began, self._planning = time.monotonic(), task
                plan = plan_batch(task, cluster, self._profiles, lambda: time.monotonic() - began > PLANNING_SECONDS)
            seconds, self._planning = time.monotonic() - began, None
            self._last_tasks.append(task)
            _DURATION.record(seconds)
            self._reader.reply(assignment.epoch_id, plan.model_copy(update={"seconds": seconds}))

    def watch_planning(self, presence: Presence, task_timeout: float) -> NoReturn:
        """The solo pool has no time limit. Checks are counted and not timed, so that a frozen spell is no fault."""
        checks, seen = 0, None
        while True:
            time.sleep(task_timeout / _CHECKS_PER_TIMEOUT)
            task = self._planning
            checks, seen = checks + 1 if task and task is seen else 0, task
            # Or the owner would send more tasks, and blame their pods when those time out too.
            presence.stand_aside(checks >= _CHECKS_PER_TIMEOUT // 2)
            if checks >= _STUCK_AFTER * _CHECKS_PER_TIMEOUT:
                where = traceback.format_stack(sys._current_frames()[threading.main_thread().ident or 0], limit=6)
                raise TimeoutError(
                    f"one batch has taken {_STUCK_AFTER * task_timeout:g} s, and is at:\n{''.join(where)}"
                )

    def watch_over(self) -> NoReturn:
        """A consumer can reconnect and yet hear nothing. That needs a restart, as does a replica that is stuck."""
        stalled = deaf = taken = 0
        while True:
            time.sleep(1)
            stalled = stalled + 1 if progress.stalled and not self._planning else 0
            if stalled >= _STALLED_CHECKS:
                raise TimeoutError(f"following the log is stuck: {progress.stalled}")
            ignoring = False
            with contextlib.suppress(redis.RedisError):
                ignoring = not self._busy and taken == self.taken and self._reader.tasks_waiting() > 0
            deaf, taken = deaf + 1 if ignoring else 0, self.taken
            if deaf >= _DEAF_AFTER:
                raise TimeoutError(f"tasks have waited for {deaf} s, and Celery has taken none")


def _start_vital(loop: Callable[[], None]) -> None:
    """A thread without which the process must not go on."""

    def guarded() -> None:
        try:
            loop()
        except Exception:
            log.exception("this filter worker cannot go on")
        os._exit(1)

    threading.Thread(target=guarded, name=loop.__name__, daemon=True).start()
