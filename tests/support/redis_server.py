"""A real Redis on loopback."""

import contextlib
import signal
import socket
import tempfile

import redis

from berth_workers.programs import find
from tests.support.processes import Process, free_port


class RedisServer:
    """Keeps nothing on disk, so `restart` comes back empty. `flags` go to redis-server."""

    def __init__(self, *flags):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._flags = flags
        self._folder = tempfile.TemporaryDirectory(prefix="berth-redis-")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        self._folder.cleanup()

    def start(self):
        settings = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", self._folder.name]
        self.process = Process(find("redis-server"), *settings, *self._flags)
        self.process.wait_until(self._listens, "Redis to start")

    def stop(self):
        self.process.kill()

    def restart(self):
        self.stop()
        self.start()

    @contextlib.contextmanager
    def paused(self):
        self.process.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.signal(signal.SIGCONT)

    def client(self, **options):
        return redis.Redis.from_url(self.url, **options)

    def wipe(self):
        with self.client() as client:
            client.flushall()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
