from concurrent.futures import ThreadPoolExecutor

import pytest

from berth.errors import InputError
from berth_workers import programs


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A machine with nothing on its PATH and an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path


def server(file, version):
    file.write_text(f"#!/bin/sh\necho 'Server v={version} sha=00000000:0 bits=64'\n")
    file.chmod(0o755)
    return file


def test_a_recent_redis_on_the_path_is_used(machine):
    recent = server(machine / "redis-server", "10.0.1")
    assert programs.find("redis-server") == recent


def test_valkey_is_preferred_to_an_old_redis(machine):
    server(machine / "redis-server", "6.2.14")
    valkey = server(machine / "valkey-server", "8.1.0")
    assert programs.find("redis-server") == valkey


def test_a_failed_install_is_one_line_with_its_cause(machine):
    server(machine / "redis-server", "6.2.14")
    (machine / "cache").write_text("not a folder")
    with pytest.raises(
        InputError, match=r"^[^\n]*redis-server>=7 from conda-forge failed: [^\n]*Not a directory[^\n]*$"
    ):
        programs.find("redis-server")


def test_racing_installs_download_once_and_replace_one_that_was_cut_short(machine, monkeypatch):
    downloads = []

    async def download(package, prefix):
        downloads.append(prefix.exists())
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "etcd").touch()

    monkeypatch.setattr(programs, "_download", download)
    (programs._prefix("etcd") / "half").mkdir(parents=True)
    with ThreadPoolExecutor(8) as pool:
        (found,) = set(pool.map(programs._install, ["etcd"] * 8))
    assert downloads == [False]
    assert programs.find("etcd") == found
    assert found.exists()
