"""Finds the servers that Berth starts for itself, and installs those that the machine lacks.

`python -m berth_workers.programs NAME` prints where a program is.
"""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from berth.errors import InputError

# Each program's package on conda-forge. Berth itself needs only Redis; the rest serve its tests and benchmarks.
_PACKAGES = {
    "redis-server": "redis-server>=7",
    "etcd": "etcd>=3.4",
    "kube-apiserver": "kubernetes-server=1.34",
    "kube-controller-manager": "kubernetes-server=1.34",
    "kube-scheduler": "kubernetes-server=1.34",
    "kubectl": "kubernetes-client=1.34",
    "helm": "kubernetes-helm",
    "docker-compose": "docker-compose",
    "prometheus": "prometheus",
}
_OLDEST_REDIS = 7


def find(name: str) -> Path:
    """The program from PATH, or else conda-forge's build of it, which is installed on first use."""
    if found := _on_path(name):
        return found
    program = _prefix(name) / "bin" / name
    if not _is_installed(name):
        # The installer's threads and memory stay out of the caller, which may also be running an event loop.
        installer = [sys.executable, "-P", "-m", "berth_workers.programs", name]
        done = subprocess.run(installer, capture_output=True, text=True, check=False)
        if not _is_installed(name):
            cause = " ".join(done.stderr.split()[-60:])
            raise InputError(
                f"{name} is not on PATH, and installing {_PACKAGES[name]} from conda-forge failed: {cause}"
            )
    return program


def _on_path(name: str) -> Path | None:
    if name != "redis-server":
        found = shutil.which(name)
        return Path(found) if found else None
    servers = filter(None, map(shutil.which, ("redis-server", "valkey-server")))
    return next((Path(server) for server in servers if _major_version(server) >= _OLDEST_REDIS), None)


def _major_version(server: str) -> int:
    banner = subprocess.run([server, "--version"], capture_output=True, text=True, check=False).stdout
    version = re.search(r"\bv=(\d+)\.", banner)
    return int(version[1]) if version else 0


def _prefix(name: str) -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "berth" / "programs" / re.sub(r"[<>=]+", "-", _PACKAGES[name])


def _is_installed(name: str) -> bool:
    return (_prefix(name) / "installed").exists()


def _install(name: str) -> Path:
    """Callers that race wait for one another, and an install that was cut short starts over."""
    prefix = _prefix(name)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_installed(name):
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(_download(_PACKAGES[name], prefix))
            (prefix / "installed").touch()
    return prefix / "bin" / name


async def _download(package: str, prefix: Path) -> None:
    import rattler

    records = await rattler.solve(["conda-forge"], [package], virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


def _main(arguments: list[str]) -> None:
    if len(arguments) != 1 or arguments[0] not in _PACKAGES:
        sys.exit(f"name one of: {', '.join(_PACKAGES)}")
    try:
        print(_on_path(arguments[0]) or _install(arguments[0]))
    except Exception as error:  # the installer's errors share no narrower base
        sys.exit(str(error))


if __name__ == "__main__":
    _main(sys.argv[1:])
