"""`berth run` on a real API server."""

import json
import signal
import stat
from datetime import UTC, datetime
from pathlib import Path

import psutil

from tests.faults.tight import as_placed, broken_rules, forgotten, tight_pool
from tests.support.builders import node, pod, thing
from tests.support.processes import BERTH, Process, free_port, run_berth, wait_until
from tests.support.redis_server import RedisServer


def child(run, name):
    return next((each for each in run.family() if name in " ".join(each.cmdline())), None)


def all_gone(processes):
    return all(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in processes)


def status(*options):
    return json.loads(run_berth("status", "-o", "json", *options, expect=None).stdout)


def test_it_schedules_its_own_pods_on_a_private_redis_and_restarts_children(cluster, berth):
    cluster.create_all([node("n1", 8), pod("ours", 1), pod("theirs", 1, scheduler="default-scheduler")])
    # With a lease this long, an owner that waited for it would fail the test.
    run = berth("run", "--kubeconfig", cluster.kubeconfig, env={"BERTH_LEASE_SECONDS": 3600})
    assert cluster.wait_for_placements(1) == {"default/ours": "n1"}

    redis = child(run, "unixsocket")
    folder = Path(redis.cwd())
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not redis.net_connections("inet")

    for count, name in enumerate(("queue-owner", "informer", "filter", "binder", "unixsocket"), start=2):
        child(run, name).kill()
        cluster.create(pod(f"after-{name}", 1))
        cluster.wait_for_placements(count)

    family = run.family()
    assert run.stop() == 0
    assert all_gone(family)
    assert not folder.exists()
    assert cluster.get("Lease", "berth", "kube-system")["spec"].get("holderIdentity", "") == ""
    assert "default/theirs" not in cluster.placements()
    assert "Traceback" not in run.log()


def test_children_end_when_the_supervisor_is_killed(cluster, berth):
    cluster.create_all([node("n1"), pod("web")])
    run = berth("run", "--kubeconfig", cluster.kubeconfig)
    cluster.wait_for_placements(1)
    family, folder = run.family(), Path(child(run, "unixsocket").cwd())
    run.popen.send_signal(signal.SIGKILL)
    wait_until(lambda: all_gone(family), "the children to end")
    assert not folder.exists()


def test_it_binds_under_a_low_limit_on_open_files(cluster, background):
    cluster.create_all([node("n1", 64, pods=300), *(pod(f"p{n}") for n in range(200))])
    background(Process("sh", "-c", 'ulimit -n 128; exec "$@"', "sh", BERTH, "run", "--kubeconfig", cluster.kubeconfig))
    assert len(cluster.wait_for_placements(200)) == 200


def test_two_filter_workers_on_a_tight_cluster_break_no_rule(cluster, redis_url, berth):
    machines, pods = tight_pool("tight", nodes=30)
    cluster.create_all(machines + pods)
    options = ("--kubeconfig", cluster.kubeconfig)
    run_berth("pause", *options)
    berth("run", *options, "--redis", redis_url, "--filters", 2, "--batch-size", 6)

    def filters():
        return [each for each in status("--redis", redis_url)["members"] if each["role"] == "filter"]

    wait_until(lambda: [each["state"] for each in filters()] == ["working"] * 2, "both filter workers")
    run_berth("resume", *options)
    wait_until(lambda: not forgotten(machines, as_placed(pods, cluster.placements())), "every pod that fits", every=0.5)
    assert not broken_rules(machines, as_placed(pods, cluster.placements()))
    wait_until(lambda: all(each["tasks"] for each in filters()), "both workers to report work")


def test_a_pause_survives_a_restart_and_a_wipe(cluster, redis_server, berth):
    options = ("--kubeconfig", cluster.kubeconfig)
    cluster.create_all([node("n1"), pod("before")])
    first = berth("run", *options, "--redis", redis_server.url)
    cluster.wait_for_placements(1)
    assert run_berth("pause", *options).stdout == "Paused kube-system/berth.\n"
    cluster.create(pod("during"))
    wait_until(lambda: "is paused" in first.log())
    first.stop()
    redis_server.wipe()
    assert run_berth("status", *options, expect=1).stdout == "No queue owner leads. Scheduling is paused.\n"

    berth("run", *options, "--redis", redis_server.url)
    seen = wait_until(lambda: (found := status(*options))["pools"].get("active") == 1 and found, "the pod to queue")
    assert seen["paused"]
    assert {each["role"] for each in seen["members"]} == {"informer", "queue-owner", "filter", "binder"}
    assert seen["lags"].keys() == {"events", "log", "tasks", "replies", "orders"}
    assert list(cluster.placements()) == ["default/before"]
    run_berth("resume", *options)
    cluster.wait_for_placements(2)


def test_two_installations_share_a_redis_whose_password_shows_nowhere(cluster, berth):
    cluster.create_all([node("n1"), pod("a", scheduler="a"), pod("b", scheduler="b")])
    with RedisServer("--requirepass", "s3cret/+") as redis:
        shared = ("run", "--kubeconfig", cluster.kubeconfig, "--log-level", "debug", "--redis")
        with_password = redis.url.replace("//", "//:s3cret%2F%2B@")
        runs = [
            berth(*shared, with_password, "--installation", "a", "--scheduler-name", "a"),
            berth(
                *shared,
                redis.url,
                env={"BERTH_INSTALLATION": "b", "BERTH_SCHEDULER_NAME": "b", "BERTH_REDIS_PASSWORD": "s3cret/+"},
            ),
        ]
        cluster.wait_for_placements(2)
        assert not [each for run in runs for each in run.family() if "s3cret" in str(each.cmdline())]
        assert {key.split(b":")[1] for key in redis.client(password="s3cret/+").scan_iter()} == {b"a", b"b"}
        for run in runs:
            assert run.stop() == 0
            assert "s3cret" not in run.log()


def test_it_refuses_default_scheduler_while_kube_scheduler_renews_its_lease(cluster, berth):
    def renewal():
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        return {"holderIdentity": "elsewhere", "leaseDurationSeconds": 2, "renewTime": now}

    def renew_until_refused():
        cluster.patch("Lease", "kube-scheduler", {"spec": renewal()}, "kube-system")
        return not run.running

    cluster.create(thing("coordination.k8s.io/v1", "Lease", "kube-scheduler", "kube-system", spec=renewal()))
    cluster.create_all([node("n1"), pod("web", scheduler="default-scheduler")])
    command = ("run", "--kubeconfig", cluster.kubeconfig, "--scheduler-name", "default-scheduler")
    run = berth(*command)
    wait_until(renew_until_refused)
    assert run.wait() == 2
    assert run.log().startswith("berth: kube-scheduler also serves default-scheduler")
    assert not cluster.placements()

    berth(*command)  # The Lease is still there, but no longer renewed.
    cluster.wait_for_placements(1)


def test_what_cannot_be_reached_gets_one_line(cluster, tmp_path):
    def complaint(*arguments, **options):
        (line,) = run_berth(*arguments, expect=2, **options).stderr.splitlines()
        return line

    nowhere = f"127.0.0.1:{free_port()}"
    line = complaint(
        "run",
        *("--kubeconfig", cluster.kubeconfig, "--redis", f"redis://:s3cret@{nowhere}/0"),
        env={"BERTH_CONNECT_TIMEOUT": 0.1},
    )
    assert line.startswith(f"berth: cannot use Redis at redis://{nowhere}/0")
    assert "s3cret" not in line

    kubeconfig = tmp_path / "kubeconfig"
    kubeconfig.write_text(cluster.kubeconfig.read_text().replace(cluster.url, f"https://{nowhere}"))
    assert f"cannot reach the API server at https://{nowhere}" in complaint("run", "--kubeconfig", kubeconfig)
    assert '"absent" not found' in complaint("run", "--kubeconfig", cluster.kubeconfig, "--namespace", "absent")
    assert "--redis" in complaint("filter")
    assert "--filters" in complaint("run", "--kubeconfig", kubeconfig, "--filters", 0)
