"""A Redis for one run. It has no port, and its socket lies in a folder that only its user can enter."""

import subprocess
from pathlib import Path
from urllib.parse import quote

import redis

from berth.errors import InputError


def url_in(folder: Path) -> str:
    return f"unix://{quote(str(folder))}/redis.sock"


def answers(folder: Path) -> bool:
    try:
        with redis.Redis.from_url(url_in(folder), protocol=2, socket_timeout=1) as client:
            return bool(client.ping())
    except redis.RedisError:
        return False


def keep(program: Path, folder: Path) -> None:
    """Run Redis for as long as this process lives."""
    options = {
        "port": "0",
        "unixsocket": str(folder / "redis.sock"),
        "unixsocketperm": "600",
        "dir": str(folder),
        "save": "",
        "maxmemory-policy": "noeviction",
        "loglevel": "warning",
    }
    command = [str(program), *(word for name, value in options.items() for word in (f"--{name}", value))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env={"LC_ALL": "C"}) as server:
        last = b""
        try:
            for line in server.stdout or ():
                last = line
            status = server.wait()
        finally:
            server.kill()  # It keeps nothing worth saving.
    if status > 0:
        raise InputError(f"{program} ended with status {status}: {last.decode(errors='replace').strip()}")
