"""Runs one role in this process, until SIGTERM."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import uvloop
from redis import ResponseError
from setproctitle import setproctitle

from berth.errors import InputError
from berth_workers import memory
from berth_workers.bus.connection import address_of, wait_for_redis
from berth_workers.bus.messages import Role
from berth_workers.settings import Settings
from berth_workers.telemetry.setup import observed


def module_of(role: Role) -> ModuleType:
    return import_module(f"berth_workers.{role.replace('-', '_')}.main")


def run_role(role: Role, settings: Settings, socket: Path | None = None, **arguments: str) -> None:
    """Under a supervisor, the role's endpoints are served on `socket` in place of the port."""
    setproctitle(f"berth {role}")  # The arguments may hold a password.
    module = module_of(role)
    port = settings.metrics_port
    with observed(role, settings, (socket or (settings.metrics_address, port)) if port else None):
        wait_for_redis(settings, settings.connect_timeout)
        memory.settle()
        memory.tune()
        try:
            if role == "filter":
                module.run(settings)
            else:
                run_until_stopped(module.run(settings, **arguments))
        except ResponseError as error:  # such as a missing permission, or a disk that Redis cannot write
            raise InputError(f"Redis at {address_of(settings)} refused a command: {error}") from None


def run_until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """The first SIGTERM or SIGINT cancels `work`, which may then take its time to clean up."""

    async def main() -> None:
        task = asyncio.ensure_future(work)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
        with suppress(asyncio.CancelledError):
            await task

    uvloop.run(main())
