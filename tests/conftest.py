import contextlib
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.control_plane import ControlPlane
from tests.support.processes import start_berth
from tests.support.redis_server import RedisServer

_UNTIMED = {"deadline": None, "database": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", max_examples=40, derandomize=True, **_UNTIMED)
settings.register_profile("thorough", max_examples=2000, derandomize=False, **_UNTIMED)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def _shared_control_plane():
    with ControlPlane() as control_plane:
        yield control_plane


@pytest.fixture
def cluster(_shared_control_plane):
    """An empty cluster. Starting one is the suite's main cost, so tests share it."""
    yield _shared_control_plane
    _shared_control_plane.wipe()


@pytest.fixture
def fresh_cluster(request):
    """A cluster of the test's own. `@pytest.mark.apiserver_flags("--x=y")` adds flags."""
    marker = request.node.get_closest_marker("apiserver_flags")
    with ControlPlane(*(marker.args if marker else ())) as control_plane:
        yield control_plane


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture
def background(request):
    """Takes a started `Process`, stops it after the test, and shows its log if the test failed."""
    # Fixtures end in reverse order, so the servers must be set up first to outlive their clients.
    for server in ("cluster", "fresh_cluster", "redis_server"):
        if server in request.fixturenames:
            request.getfixturevalue(server)
    request.node.processes = []
    with contextlib.ExitStack() as stack:

        def keep(process):
            request.node.processes.append(process)
            return stack.enter_context(process)

        yield keep


@pytest.fixture
def berth(background):
    """`berth("run", ...)` starts the command in the background, and returns its `Process`."""
    return lambda *arguments, **options: background(start_berth(*arguments, **options))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        report.sections += [("Process log", process.report()) for process in getattr(item, "processes", [])]
    return report
