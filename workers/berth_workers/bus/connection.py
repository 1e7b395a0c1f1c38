"""Connections to Redis, and what to do while there is none."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

import redis
import redis.asyncio
from redis.exceptions import AuthenticationError, OutOfMemoryError, ReadOnlyError

from berth.errors import InputError
from berth_workers.settings import Settings
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)
T = TypeVar("T")

BLOCK_MS = 1000
"""The longest that a read waits. It ends as soon as something arrives."""
SOCKET_TIMEOUT = 10.0
RETRY_AFTER = 0.2
UNAVAILABLE = (redis.ConnectionError, redis.TimeoutError, ReadOnlyError, OutOfMemoryError)


def url_of(settings: Settings) -> str:
    if settings.redis is None:
        raise InputError("no Redis was named: give --redis or set BERTH_REDIS")
    return settings.redis.get_secret_value()


def address_of(settings: Settings) -> str:
    """The URL without its credentials, for messages."""
    parts = urlsplit(url_of(settings))
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _options(settings: Settings, timeout: float | None) -> dict[str, Any]:
    # `from_url` never retries by itself, so every repeated write is one that Berth knows about.
    password = settings.redis_password and settings.redis_password.get_secret_value()
    return {"protocol": 2, "socket_timeout": timeout, "socket_connect_timeout": 3, "password": password}


def open_sync(settings: Settings) -> redis.Redis:
    return redis.Redis.from_url(url_of(settings), **_options(settings, SOCKET_TIMEOUT))


def open_async(settings: Settings) -> redis.asyncio.Redis:
    """Call it through `persist`, which sets the time limit. redis-py's own starts a task for every command."""
    return redis.asyncio.Redis.from_url(url_of(settings), **_options(settings, None))


def wait_for_redis(settings: Settings, patience: float) -> None:
    """Wait for a Redis that may be just starting. Waiting does not mend a wrong password or certificate."""
    deadline, pause = time.monotonic() + patience, 0.005
    while True:
        progress.beat()
        try:
            with open_sync(settings) as client:
                client.ping()
            return
        except (redis.RedisError, OSError, ValueError, TypeError) as error:
            passing = isinstance(error, UNAVAILABLE) and not isinstance(error, AuthenticationError)
            if not passing or "CERTIFICATE_VERIFY_FAILED" in str(error) or time.monotonic() >= deadline:
                raise InputError(f"cannot use Redis at {address_of(settings)}: {error}") from None
        time.sleep(pause)
        pause = min(2 * pause, RETRY_AFTER)


def note_outage(error: Exception) -> None:
    progress.beat()
    if progress.blocked("redis", "Redis is unavailable"):
        log.warning("Redis is unavailable, and is waited for: %s", error)


def note_success() -> None:
    if progress.clear("redis"):
        log.info("Redis is back")


async def _in_time(command: Awaitable[T]) -> T:
    try:
        async with asyncio.timeout(SOCKET_TIMEOUT):
            return await command
    except TimeoutError:
        raise redis.TimeoutError(f"no answer within {SOCKET_TIMEOUT:g} s") from None


async def persist(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call until Redis answers. It must be safe to make twice."""
    while True:
        try:
            with _keeping_cancellation():
                answer = await _in_time(call())
        except UNAVAILABLE as error:
            note_outage(error)
            await asyncio.sleep(RETRY_AFTER)
        else:
            note_success()
            return answer


@contextmanager
def _keeping_cancellation() -> Iterator[None]:
    """Where the URL sets a time limit, redis-py uses `asyncio.wait_for`. Before 3.12 that can drop a cancellation."""
    task = asyncio.current_task()
    assert task is not None
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError
