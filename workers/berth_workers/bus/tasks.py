"""Celery, as the owner and the filter workers share it: JSON only, no results and no control channel."""

import zlib
from typing import Any
from urllib.parse import quote

from celery import Celery
from redis.connection import SSLConnection, parse_url

from berth_workers.bus.connection import SOCKET_TIMEOUT, url_of
from berth_workers.bus.keys import Keys, queue_name
from berth_workers.bus.messages import Assignment, Stamp
from berth_workers.settings import Settings

PLAN_TASK = "berth.plan"


def _broker(settings: Settings) -> dict[str, Any]:
    """The URL as redis-py reads it, in kombu's terms. Left to itself, kombu would verify no certificate."""
    parts: dict[str, Any] = parse_url(url_of(settings))  # type: ignore[no-untyped-call]
    password = parts.get("password") or (settings.redis_password and settings.redis_password.get_secret_value())
    login = f"{quote(parts.get('username', ''), safe='')}:{quote(password, safe='')}@" if password else ""
    database, host = parts.get("db", 0), parts.get("host", "localhost")
    if "path" in parts:
        url = f"redis+socket://{login}{quote(parts['path'])}?virtual_host={database}"
    else:
        url = f"redis://{login}{f'[{host}]' if ':' in host else host}:{parts.get('port', 6379)}/{database}"
    tls = {"ssl_cert_reqs": "required"} | {name: value for name, value in parts.items() if name.startswith("ssl_")}
    return {
        # Unlike `broker_url`, these cannot be overridden by a CELERY_BROKER_URL meant for another program.
        "broker_read_url": url,
        "broker_write_url": url,
        "broker_use_ssl": tls if parts.get("connection_class") is SSLConnection else None,
    }


def celery_app(settings: Settings, stamp: Stamp) -> Celery:
    app = Celery("berth", set_as_current=False, fixups=[])
    app.conf.update(
        _broker(settings),
        broker_transport_options={
            "global_keyprefix": Keys(settings.installation).prefix,
            # The owner resends what is lost, so Celery keeps no copy of a task and never redelivers one.
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_timeout": SOCKET_TIMEOUT,
            "socket_connect_timeout": 3,
            "socket_keepalive": True,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_default_queue=queue_name(stamp),
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        # The solo pool runs a task before it asks for the next, so no limit is needed to keep it from hoarding.
        worker_prefetch_multiplier=0,
    )
    return app


def send(app: Celery, assignment: Assignment) -> None:
    # Celery encodes every byte three times more, which costs more than leaving most of them out.
    body = zlib.compress(assignment.model_dump_json(exclude_defaults=True).encode(), level=1)
    app.send_task(PLAN_TASK, (body,), argsrepr="(...)", ignore_result=True)


def unpack(body: bytes) -> Assignment:
    """The task's one argument, as `send` packed it."""
    return Assignment.model_validate_json(zlib.decompress(body))
