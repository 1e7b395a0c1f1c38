"""Child processes that never outlive the run, and waiting on conditions."""

import contextlib
import functools
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

BERTH = Path(sys.executable).with_name("berth")
ROOT = Path(__file__).parents[2]

_ports_given = set()


def free_port():
    """A port below the range that outgoing connections use, so it is still free when a server restarts on it."""
    while True:
        port = 12000 + secrets.randbelow(20000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            if port not in _ports_given:
                _ports_given.add(port)
                return port


def wait_until(condition, what="the condition", timeout=60, every=0.05):
    """Poll `condition` until it returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(every)
    return result


def environment(extra=None):
    """This environment, without the settings that would point Berth at the developer's own cluster."""
    foreign = ("BERTH_", "OTEL_", "KUBERNETES_", "KUBECONFIG")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    kept["PATH"] = f"{BERTH.parent}{os.pathsep}{kept['PATH']}"
    return kept | {name: str(value) for name, value in (extra or {}).items()}


@functools.cache
def _reaper():
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("reaper.py")]
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, bufsize=0, start_new_session=True
    )


class Process:
    """A program in a process group of its own. As a context manager, it adds its log to any exception."""

    def __init__(self, *argv, env=None, cwd=None, grace=10):
        self.argv = [str(word) for word in argv]
        self._grace = grace
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115  (readable after the process has ended)
        self.popen = subprocess.Popen(
            self.argv,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            env=environment(env),
            cwd=cwd,
            start_new_session=True,
        )
        self.pid = self.popen.pid
        self._stopped = False
        _reaper().stdin.write(b"+%d\n" % self.pid)

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.stop()
        if error:
            error.add_note(self.report())

    def __del__(self):
        self._log.close()

    @property
    def running(self):
        return self.popen.poll() is None

    def log(self, start=0):
        """Standard output and standard error so far, from byte `start`."""
        return os.pread(self._log.fileno(), self.log_size() - start, start).decode(errors="replace")

    def log_size(self):
        return os.fstat(self._log.fileno()).st_size

    def report(self):
        return f"--- {' '.join(self.argv)[:200]} ---\n{self.log()[-6000:]}"

    def family(self):
        """The process and its descendants."""
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.running:
                return [parent := psutil.Process(self.pid), *parent.children(recursive=True)]
        return []

    def survey(self, measure):
        """`measure` of each `psutil.Process` of the family, less those that end meanwhile."""
        found = []
        for member in self.family():
            with contextlib.suppress(psutil.NoSuchProcess):
                found.append(measure(member))
        return found

    def signal(self, number):
        """Signal the whole group."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def wait(self, timeout=60):
        return self.popen.wait(timeout)

    def wait_until(self, condition, what="the condition", timeout=60):
        """As `wait_until`, but fail at once if the process ends."""

        def met():
            alive, result = self.running, condition()
            assert result or alive, f"exit {self.popen.returncode} while waiting for {what}\n{self.report()}"
            return result

        return wait_until(met, what, timeout)

    def stop(self):
        """Send SIGTERM to the process alone, kill whatever is left after the grace, and return the exit code."""
        family = self.family()
        if family and self._grace:
            self.signal(signal.SIGCONT)
            self.popen.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(self._grace)
        return self._kill(family)

    def kill(self):
        return self._kill(self.family())

    def _kill(self, family):
        if not self._stopped:
            self._stopped = True
            self.signal(signal.SIGKILL)
            for member in family:  # some may have left the group
                with contextlib.suppress(psutil.NoSuchProcess):
                    member.kill()
            _reaper().stdin.write(b"-%d\n" % self.pid)
        return self.popen.wait()


def start_berth(*arguments, **options):
    return Process(BERTH, *arguments, **options)


def run(*argv, expect=0, stdin=None, env=None, cwd=None, timeout=120):
    """Run a program to its end. Fail, showing its output, unless it exits with `expect` (None takes any code)."""
    argv, pipe = [str(word) for word in argv], subprocess.PIPE
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=environment(env), cwd=cwd, start_new_session=True
    ) as process:
        _reaper().stdin.write(b"+%d\n" % process.pid)
        try:
            out, errors = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired as late:
            late.add_note((late.stderr or b"").decode(errors="replace")[-6000:])
            raise
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            _reaper().stdin.write(b"-%d\n" % process.pid)
    code = process.returncode
    assert expect in (None, code), f"{' '.join(argv)} exited {code}, not {expect}\n{out[-2000:]}\n{errors[-6000:]}"
    return subprocess.CompletedProcess(argv, code, out, errors)


def run_berth(*arguments, **options):
    return run(BERTH, *arguments, **options)
