"""Child processes that are restarted when they die or freeze, and that never outlive their parent.

They are forked, so they share what the parent has imported, start at once, and get no secret through arguments.
The parent must therefore run no thread and no event loop.
"""

import contextlib
import ctypes
import logging
import math
import multiprocessing
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

from setproctitle import setproctitle

from berth.errors import InputError

log = logging.getLogger(__name__)

GRACE_SECONDS = 8.0
_OUTSET = 90.0
_STEADY_AFTER = 10.0
_LONGEST_PAUSE = 5.0
_PULSE = 0.5
_LONGEST_FOLDER = 70
"""A socket's whole path may have about 100 bytes."""
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_BAD_INPUT = 2


class Stage(Enum):
    """Children are stopped in this order."""

    LEADER = auto()
    """First, so that it takes the others' leaving for no fault."""
    ROLE = auto()
    SERVICE = auto()


@dataclass
class Child:
    name: str
    main: Callable[[], None]
    stage: Stage = Stage.ROLE
    restarts: float = math.inf
    """Once these are used up, its end is the end of the run."""
    sound: Callable[[], bool] = lambda: True
    """Asked in the child, from a thread: whether it is making progress."""
    missed: ctypes.c_int = field(default_factory=lambda: multiprocessing.RawValue(ctypes.c_int))
    """Pulses, in shared memory. They are counted and not timed, so a pause of the whole machine blames no one."""
    process: BaseProcess | None = None
    starts: int = 0
    started: float = 0.0
    pause: float = 0.0
    due: float = 0.0


class Supervisor:
    def __init__(self, patience: float) -> None:
        """A child that is frozen or unsound for `patience` seconds is killed."""
        self._patience, self._next_pulse = patience, 0.0

    def __enter__(self) -> Self:
        parent = tempfile.gettempdir()
        self.folder = Path(tempfile.mkdtemp(prefix="berth-", dir=parent if len(parent) < _LONGEST_FOLDER else "/tmp"))
        """Only this user can enter it."""
        self.signalled = 0
        self._children: list[Child] = []
        # Only this process holds the writing end, so children read the end of the file however it dies.
        self._lifeline, self._held = os.pipe()
        self._alarm, self._bell = socket.socketpair()
        self._handlers = {number: signal.getsignal(number) for number in _STOP_SIGNALS}
        for number, handler in self._handlers.items():
            if (number, handler) != (signal.SIGHUP, signal.SIG_IGN):  # as under nohup
                signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        for end in (self._lifeline, self._held, self._alarm.detach(), self._bell.detach()):
            os.close(end)

    def start(self, child: Child) -> None:
        self._children.append(child)
        self._fork(child)

    def stop(self) -> None:
        for stage in Stage:
            _stop([child.process for child in self._children if child.process and child.stage is stage])

    @property
    def all_running(self) -> bool:
        return all(child.process and child.process.is_alive() for child in self._children)

    def watch(self) -> Child | None:
        """Keep the children running, until a signal comes or one ends for good. Returns that one."""
        while not self.signalled:
            self._take_pulses()
            for child in self._children:
                if child.process and not child.process.is_alive():
                    if self._bury(child, child.process):
                        return child
                elif not child.process and child.due <= time.monotonic():
                    self._fork(child)
            due = min([self._next_pulse, *(child.due for child in self._children if not child.process)])
            sentinels = [child.process.sentinel for child in self._children if child.process]
            wait([self._alarm, *sentinels], max(due - time.monotonic(), 0))
        return None

    def _take_pulses(self) -> None:
        if time.monotonic() < self._next_pulse:
            return
        self._next_pulse = time.monotonic() + _PULSE
        for child in self._children:
            child.missed.value += 1
            if child.process and child.missed.value * _PULSE > self._patience:
                log.warning("%s has shown no progress for %.0f s, and is killed", child.name, self._patience)
                child.process.kill()
                child.missed.value = 0

    def _on_signal(self, number: int, _: object) -> None:
        if not self.signalled:
            self.signalled = number
            self._bell.send(b"!")

    def _complaint(self, child: Child) -> Path:
        return self.folder / f"{child.name}.error"

    def _bury(self, child: Child, process: BaseProcess) -> bool:
        """Whether the run is over."""
        _kill_group(process)
        code = process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
        if code == _BAD_INPUT and self._complaint(child).exists():
            complaint = self._complaint(child).read_text()
            # What is wrong from the outset is the user's to mend. What goes wrong later may pass.
            if child.starts == 1 and time.monotonic() - child.started < _OUTSET:
                raise InputError(complaint)
            how = f"gave up: {complaint}"
        if child.starts > child.restarts:
            if code:
                log.error("%s %s", child.name, how)
            return True
        now = time.monotonic()
        steady = child.starts == 1 or now - child.started > _STEADY_AFTER
        child.pause = 0.0 if steady else min(max(2 * child.pause, 0.1), _LONGEST_PAUSE)
        child.process, child.due = None, now + child.pause
        process.close()
        log.warning("%s %s, and is started again", child.name, how)
        return False

    def _fork(self, child: Child) -> None:
        child.process = multiprocessing.get_context("fork").Process(target=self._live, args=(child,), name=child.name)
        child.starts, child.started, child.missed.value = child.starts + 1, time.monotonic(), 0
        # Held back until the child has handlers of its own.
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            child.process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)

    def _live(self, child: Child) -> None:
        os.setsid()  # Ctrl-C reaches the supervisor alone, which stops the children in order.
        os.close(self._held)
        os.dup2(2, 1)  # Standard output is for the answer.
        setproctitle(f"berth {child.name}")
        threading.Thread(target=self._follow_parent, name="lifeline", daemon=True).start()
        threading.Thread(target=_pulse, args=(child,), name="pulse", daemon=True).start()
        for number in _STOP_SIGNALS:
            signal.signal(number, lambda *_: sys.exit(0))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        try:
            child.main()
        except InputError as error:
            with contextlib.suppress(OSError):
                self._complaint(child).write_text(str(error))
            sys.exit(_BAD_INPUT)

    def _follow_parent(self) -> None:
        os.read(self._lifeline, 1)
        shutil.rmtree(self.folder, ignore_errors=True)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os.killpg(0, signal.SIGKILL)


def _pulse(child: Child) -> None:
    while True:
        time.sleep(_PULSE)
        if child.sound():
            child.missed.value = 0


def _stop(processes: Sequence[BaseProcess]) -> None:
    running = [process for process in processes if process.is_alive()]
    for process in running:
        process.terminate()
        os.kill(process.pid or 0, signal.SIGCONT)
    deadline = time.monotonic() + GRACE_SECONDS
    for process in running:
        process.join(max(deadline - time.monotonic(), 0))
        _kill_group(process)
        process.kill()
        process.join()


def _kill_group(process: BaseProcess) -> None:
    """Whatever the child itself had started."""
    if process.pid:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
