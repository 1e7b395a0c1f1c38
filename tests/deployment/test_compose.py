import os
import secrets
from pathlib import Path

import orjson
import pytest
import redis

from berth_workers.programs import find
from tests.deployment import example
from tests.deployment.containers import ROLES, assert_secret_is_kept, path_with, translate
from tests.support.client import Client
from tests.support.processes import ROOT, Process, free_port, run

SECRET = secrets.token_hex(8)
PASSWORD = f"""{SECRET} "it's" #@/:\\"""


def compose_config(expect=0, **env):
    options = ["--env-file", os.devnull, "--profile", "*"]
    return run(find("docker-compose"), *options, "config", "--format", "json", env=env, cwd=ROOT, expect=expect)


@pytest.fixture(scope="module")
def services():
    return orjson.loads(compose_config(BERTH_REDIS_PASSWORD=PASSWORD).stdout)["services"]


def test_no_password_is_shipped():
    assert "choose a password for Redis" in compose_config(expect=1).stderr


def test_redis_does_not_start_without_a_password():
    assert "Redis needs a password" in run("sh", ROOT / "infra/chart/files/start-redis.sh", expect=None).stderr


def test_only_the_roles_reach_redis_and_only_this_machine_reaches_the_rest(services):
    assert "ports" not in services["redis"]
    assert list(services["redis"]["networks"]) == ["bus"]
    assert {name for name, service in services.items() if "bus" in service["networks"]} == {"redis", *ROLES}
    assert {port["host_ip"] for service in services.values() for port in service.get("ports", [])} == {"127.0.0.1"}


def test_filters_can_be_scaled_and_get_no_credentials(services):
    assert services["filter"].keys().isdisjoint({"container_name", "ports", "volumes"})


def test_a_real_clusters_folder_takes_the_demos_place():
    config = compose_config(BERTH_REDIS_PASSWORD=PASSWORD, KUBECONFIG_FOLDER="/home/me/kube").stdout
    (mount,) = orjson.loads(config)["services"]["binder"]["volumes"]
    assert (mount["type"], mount["source"], mount["read_only"]) == ("bind", "/home/me/kube", True)


def test_every_mounted_file_and_build_stage_exists(services):
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert [mount for mount in mounts if mount["type"] == "bind" and not Path(mount["source"]).exists()] == []
    for build in (service["build"] for service in services.values() if "build" in service):
        assert f" AS {build['target']}\n" in Path(build["context"], build["dockerfile"]).read_text()


def test_the_demos_commands_schedule_the_example(services, background, tmp_path):
    kube, redis_port, api_port = tmp_path / "kube", free_port(), free_port()
    kube.mkdir()
    path = path_with(tmp_path / "bin", "redis-server", "etcd", "kube-apiserver", "kubectl")
    outside = {"/tmp/": f"{tmp_path}/", "redis:6379": f"127.0.0.1:{redis_port}", "0.0.0.0": "127.0.0.1"}

    def start(name, *more, probe_options=(), **env):
        """Start a service, and return a function that runs its health check."""
        service = services[name]
        mounts = {
            each["target"]: each["source"] if each["type"] == "bind" else kube for each in service.get("volumes", [])
        }

        def localise(text):
            mount = next((target for target in mounts if text.startswith(target)), None)
            return f"{mounts[mount]}{text.removeprefix(mount)}" if mount else translate(text, outside)

        env = {key: localise(value) for key, value in service["environment"].items() if value} | env | {"PATH": path}
        argv = [*(service["entrypoint"] or (["berth"] if name in ROLES else [])), *(service["command"] or [])]
        processes.append(process := background(Process(*map(localise, argv), *more, env=env, grace=0)))
        _, program, *check = service["healthcheck"]["test"]
        return lambda: process.wait_until(
            lambda: run(program, *probe_options, *check, env=env, expect=None).returncode == 0, f"{name}'s health", 150
        )

    processes = []
    ports = {"DEMO_PORT": api_port, "DEMO_ETCD_PORT": free_port(), "DEMO_PEER_PORT": free_port()}
    start("redis", "--bind", "127.0.0.1", "--port", redis_port, probe_options=["-p", redis_port])()
    start("kubernetes", DEMO_HOST="127.0.0.1", **ports)()
    health_checks = [start(role, BERTH_METRICS_PORT=free_port()) for role in (*ROLES, "filter")]

    example.assert_scheduled(
        Client(f"https://127.0.0.1:{api_port}", kube / "apiserver.crt", (kube / "token").read_text())
    )
    for passes in health_checks:
        passes()
    assert_secret_is_kept(SECRET, processes)
    with (
        pytest.raises(redis.AuthenticationError),
        redis.Redis("127.0.0.1", redis_port, protocol=2, retry=None) as stranger,
    ):
        stranger.ping()
