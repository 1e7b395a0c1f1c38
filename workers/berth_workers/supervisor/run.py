"""`berth run`: the four roles as children of one process, on a cluster or on files."""

import asyncio
import logging
import math
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import redis
from pydantic import SecretStr, TypeAdapter
from setproctitle import setproctitle

from berth.plugins.config import load_profiles
from berth.state.records import Record
from berth_workers import memory, programs
from berth_workers.bus import messages
from berth_workers.bus.connection import open_sync, wait_for_redis
from berth_workers.bus.keys import Keys
from berth_workers.bus.members import new_identity
from berth_workers.bus.messages import Role
from berth_workers.settings import Settings
from berth_workers.supervisor import private_redis
from berth_workers.supervisor.children import Child, Stage, Supervisor
from berth_workers.supervisor.roles import module_of, run_role, run_until_stopped
from berth_workers.telemetry import logs
from berth_workers.telemetry.health import STALLED_AFTER, progress
from berth_workers.telemetry.setup import wants_traces

if TYPE_CHECKING:
    from berth.owner.offline import Simulation

log = logging.getLogger(__name__)

_WAIT = 5.0
"""For Redis. A person is likely to be watching, so it is shorter than a lone role's."""


def run_on_cluster(settings: Settings) -> None:
    """Until a signal comes."""
    with _supervising(settings, settings.lease_seconds) as (supervisor, settings):
        _start_roles(supervisor, settings)
        supervisor.watch()


def run_on_files(settings: Settings, records: Sequence[Record]) -> "Simulation":
    """Until nothing more can be placed. Raises SystemExit if it is cut short."""
    from berth.owner.offline import OfflineCluster, Simulation
    from berth_workers.kube import offline

    codec, shared = TypeAdapter(Simulation), settings.redis is not None

    async def hold_cluster() -> None:
        cluster = OfflineCluster(records)
        async with offline.serve(cluster, socket):
            try:
                await asyncio.Future()
            finally:
                result.write_bytes(codec.dump_json(cluster.simulation()))

    # A name of its own keeps the run apart from a live scheduler on the same Redis.
    settings = settings.model_copy(update={"installation": f"files-{secrets.token_hex(6)}"})
    with _leaving_no_keys(settings, shared), _supervising(settings, STALLED_AFTER) as (supervisor, settings):
        socket, result = supervisor.folder / "cluster.sock", supervisor.folder / "result.json"
        supervisor.start(Child("files", lambda: run_until_stopped(hold_cluster()), Stage.SERVICE, restarts=0))
        _start_roles(supervisor, settings.model_copy(update={"offline_socket": socket}), after=socket)
        last = supervisor.watch()
        if last is None or last.stage is not Stage.LEADER or (last.process and last.process.exitcode):
            raise SystemExit(128 + supervisor.signalled if last is None else 1)
        supervisor.stop()
        return codec.validate_json(result.read_bytes())


@contextmanager
def _supervising(settings: Settings, patience: float) -> Iterator[tuple[Supervisor, Settings]]:
    """Yields the settings with a Redis in them."""
    setproctitle("berth run")  # The arguments may hold a password, and a fork would show them too.
    logs.configure("supervisor", settings.log_level, settings.log_format)
    load_profiles(settings.config)
    wants_traces()
    program = None if settings.redis else programs.find("redis-server")
    if settings.redis:
        wait_for_redis(settings, settings.connect_timeout if "connect_timeout" in settings.model_fields_set else _WAIT)
    with Supervisor(patience) as supervisor:
        if program:
            keep = partial(private_redis.keep, program, supervisor.folder)
            supervisor.start(
                Child("redis", keep, Stage.SERVICE, sound=partial(private_redis.answers, supervisor.folder))
            )
            url = SecretStr(private_redis.url_in(supervisor.folder))
            settings = settings.model_copy(update={"redis": url, "redis_password": None})
            if settings.shadow:
                log.info("for the findings so far: berth status --shadow --redis %s", url.get_secret_value())
        yield supervisor, settings


@contextmanager
def _leaving_no_keys(settings: Settings, shared: bool) -> Iterator[None]:
    try:
        yield
    finally:
        if shared:
            with suppress(redis.RedisError), open_sync(settings) as client:
                for key in client.scan_iter(f"{Keys(settings.installation).prefix}*", count=1000):
                    client.unlink(key)


def _start_roles(supervisor: Supervisor, settings: Settings, after: Path | None = None) -> None:
    filters: dict[str, Role] = {f"filter-{number}": "filter" for number in range(1, settings.filters + 1)}
    roles: dict[str, Role] = {"queue-owner": "queue-owner", "informer": "informer", "binder": "binder", **filters}
    if settings.shadow:  # The judge plans in the queue owner's process, and there is nothing to bind.
        roles = {name: roles[name] for name in ("queue-owner", "informer")}
    sockets = {name: supervisor.folder / f"{name}.sock" for name in roles}
    if settings.metrics_port:
        from berth_workers.supervisor import monitor

        address = (settings.metrics_address, settings.metrics_port)
        supervisor.start(Child("metrics", partial(monitor.serve, address, sockets), Stage.SERVICE))
    _preload(settings)
    on_files = settings.offline_socket is not None
    while after and not after.exists() and supervisor.all_running:
        time.sleep(0.002)
    for name, role in roles.items():
        main = partial(run_role, role, settings, sockets[name])
        if role == "queue-owner":
            # It keeps its name when restarted, and so waits for no lease: its predecessor is known to be dead.
            main = partial(main, identity=new_identity())
            supervisor.start(Child(name, main, Stage.LEADER, restarts=0 if on_files else math.inf, sound=_advances))
        else:
            # A run on files must end, even if a role always crashes. The owner deals with a batch that kills filters.
            supervisor.start(
                Child(name, main, restarts=3 if on_files and role != "filter" else math.inf, sound=_advances)
            )


def _advances() -> bool:
    return not progress.stalled


def _preload(settings: Settings) -> None:
    """Whatever is imported and built before the fork costs its time and its memory once."""
    for role in get_args(Role):
        module_of(role)
    if not settings.offline_socket:
        import_module("kubernetes.config")
    for model in (messages.Events, messages.Changes, messages.Assignment, messages.Orders, messages.Reply):
        model.model_rebuild()
    memory.settle()
