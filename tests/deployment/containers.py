"""Runs what a container would run as a plain process on loopback, since the tests have no container engine."""

import contextlib
import os

import urllib3

from berth_workers.programs import find
from tests.support.processes import environment

ROLES = ("informer", "queue-owner", "filter", "binder")


def path_with(folder, *names):
    """A PATH on which these programs are found, as they are in an image."""
    folder.mkdir()
    for name in names:
        program = find(name)
        (folder / name).symlink_to(program)
        if name == "redis-server":
            (folder / "redis-cli").symlink_to(program.with_name(program.name.replace("server", "cli")))
    return f"{folder}{os.pathsep}{environment()['PATH']}"


def translate(text, replacements):
    for inside, outside in replacements.items():
        text = text.replace(inside, str(outside))
    return text


def answers(port, path):
    """Whether an HTTP probe passes."""
    with contextlib.suppress(urllib3.exceptions.HTTPError):
        return urllib3.request("GET", f"http://127.0.0.1:{port}{path}", retries=False, timeout=10).status == 200


def assert_secret_is_kept(secret, processes):
    for process in processes:
        assert secret not in process.log()
        assert not any(process.survey(lambda member: secret in " ".join(member.cmdline())))
