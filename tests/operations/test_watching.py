"""One `berth run` with everything turned on, a shadow beside it on the same Redis, and a Prometheus that scrapes both.

It lives through one story: a backlog that waits out a pause, a preemption, a bad bind by someone else, and a wipe.
"""

import json
import re
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from berth_workers.bus.messages import Stamp
from berth_workers.bus.tasks import PLAN_TASK, celery_app
from berth_workers.programs import find
from berth_workers.settings import load_settings
from tests.operations.helpers import Endpoint, log_lines, status
from tests.support.builders import container, node, pod, priority_class
from tests.support.collector import Collector
from tests.support.processes import ROOT, Process, run_berth, start_berth, wait_until
from tests.support.redis_server import RedisServer

DASHBOARDS = ROOT / "infra/dashboards"
PASSWORD, IN_A_POD, IN_OUR_ENVIRONMENT = "hush-password", "hush-pod", "hush-environment"
BACKLOG = [f"web-{i}" for i in range(6)]


def secretive(name):
    main = container({"cpu": "100m"}, env=[{"name": "KEY", "value": IN_A_POD}], command=[IN_A_POD], args=[IN_A_POD])
    return pod(name, containers=[main], metadata={"annotations": {"note": IN_A_POD}})


def prometheus_for(targets, endpoint, folder):
    jobs = [
        {"job_name": job, "static_configs": [{"targets": [f"127.0.0.1:{each.port}"]}]} for job, each in targets.items()
    ]
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(DASHBOARDS / "alerts.yaml")],
        "scrape_configs": jobs,
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    return Process(
        find("prometheus"),
        f"--config.file={folder}/config.yaml",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address=127.0.0.1:{endpoint.port}",
        grace=0,
    )


def query(story, expression):
    code, text = story.prometheus.get("/api/v1/query", query=expression)
    assert code in (0, 200, 503), text  # The others mean that it is still starting.
    return json.loads(text)["data"]["result"] if code == 200 else []


def raised(story):
    return {each["metric"]["alertname"] for each in query(story, "ALERTS")}


@pytest.fixture(scope="module")
def story(_shared_control_plane, tmp_path_factory):
    it = SimpleNamespace(cluster=_shared_control_plane, berth=Endpoint(), shadow=Endpoint(), prometheus=Endpoint())
    with ExitStack() as stack:
        stack.callback(it.cluster.wipe)
        it.redis = stack.enter_context(RedisServer("--requirepass", PASSWORD))
        it.url = it.redis.url.replace("//", f"//:{PASSWORD}@")
        # The append-only file then holds every write, even of what is trimmed at once.
        it.client = stack.enter_context(it.redis.client(password=PASSWORD))
        it.client.config_set("appendonly", "yes")
        it.collector = stack.enter_context(Collector())
        variables = it.collector.variables | {
            "OTEL_BSP_SCHEDULE_DELAY": 100,
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization={IN_OUR_ENVIRONMENT}",
            "UNRELATED": IN_OUR_ENVIRONMENT,
            "BERTH_LOG_LEVEL": "debug",
        }
        it.options = ("--kubeconfig", it.cluster.kubeconfig)
        command = ("run", *it.options, "--redis", it.url, "--metrics-port")
        it.run = stack.enter_context(start_berth(*command, it.berth.port, "--batch-size", 4, env=variables))
        it.watcher = stack.enter_context(
            start_berth(*command, it.shadow.port, "--shadow", env={"BERTH_SHADOW_PATIENCE": 600})
        )
        targets = {"berth": it.berth, "shadow": it.shadow}
        stack.enter_context(prometheus_for(targets, it.prometheus, tmp_path_factory.mktemp("prometheus")))
        play(it)
        yield it


def play(it):
    cluster, value = it.cluster, it.berth.value
    cluster.create_all([node("n1", 4), priority_class("high", 10)])
    run_berth("pause", *it.options)
    wait_until(lambda: "BerthIsPaused" in raised(it), "the pause to raise its alert")
    wait_until(lambda: query(it, "berth_shadow_left_pending_pods"), "the shadow to be scraped")
    for name in BACKLOG:  # One by one, so that each begins a trace.
        cluster.create(secretive(name))
        wait_until(lambda name=name: any(f"default/{name}" in each.pods for each in it.collector.spans()))
    wait_until(lambda: value("scheduler_pending_pods", queue="active") == len(BACKLOG), "the backlog")
    it.resumed = time.time()
    run_berth("resume", *it.options)
    cluster.wait_for_placements(len(BACKLOG))

    cluster.create_all([pod("victim", 3, node="n1", terminationGracePeriodSeconds=0), pod("huge", 64)])
    cluster.create(pod("urgent", 3, priorityClassName="high"))
    wait_until(lambda: "default/urgent" in cluster.placements(), "the preemptor")
    cluster.create(pod("stowaway", 2, scheduler="nobody"))
    cluster.bind("stowaway", "n1")
    wait_until(lambda: it.shadow.value("berth_shadow_findings_total", result="refused"), "the bad bind to be caught")
    wait_until(lambda: value("scheduler_pod_scheduling_attempts_count") == len(BACKLOG) + 1, "all binds to be counted")
    it.before_wipe = it.berth.samples()
    it.arguments = [each.cmdline() for process in (it.run, it.watcher) for each in process.family()]
    # A role publishes its status once a second, so that may lag behind its metrics.
    wait_until(lambda: status("--redis", it.url, "--shadow")["totals"]["refused"], "the shadow's status")
    it.statuses = status("--redis", it.url), status("--redis", it.url, "--shadow")
    it.keys = list(it.client.scan_iter())

    it.client.flushall()
    wait_until(lambda: value("berth_epochs_total") == 2 and it.berth.get("/readyz")[0] == 200, "the next epoch")
    cluster.create(pod("last"))
    wait_until(lambda: value("scheduler_schedule_attempts_total", result="scheduled") == len(BACKLOG) + 2, "the last")


def spans_of(story, name):
    def found():
        spans = [each for each in story.collector.spans() if f"default/{name}" in each.pods]
        return spans if any(each.name == "bind" for each in spans) else None

    return sorted(wait_until(found, f"the spans of {name}"), key=lambda each: each.start)


def way_back_from(span, spans):
    """Through parents and links, among the spans that name the pod."""
    way = [span]
    while before := [each for each in spans if each.id in (way[0].parent, *way[0].links)]:
        way.insert(0, before[-1])
    return way


def test_from_its_name_each_pod_is_followed_through_all_roles_with_its_wait(story):
    for name in BACKLOG:
        spans = spans_of(story, name)
        way = way_back_from(next(each for each in spans if each.name == "bind"), spans)
        assert [(each.service, each.name) for each in way] == [
            ("berth-informer", "inform"),
            ("berth-queue-owner", "queue"),
            ("berth-queue-owner", "dispatch"),
            ("berth-filter", "filter"),
            ("berth-queue-owner", "commit"),
            ("berth-binder", "bind"),
        ]
        assert way[1].start < story.resumed < way[1].end
    assert [len(each.pods) for each in spans_of(story, "web-0") if each.name == "filter"] == [4]


def test_a_later_attempt_has_a_trace_of_its_own_that_leads_back_to_the_first(story):
    spans = spans_of(story, "urgent")
    way = way_back_from([each for each in spans if each.name == "commit"][-1], spans)
    assert way[0].name == "inform"
    assert len({each.trace for each in way if each.name == "filter"}) >= 2


def test_a_pods_event_and_the_log_lines_name_its_trace(story):
    (trace,) = {each.trace for each in spans_of(story, "web-5") if each.name == "bind"}
    (event,) = wait_until(lambda: story.cluster.list("Event", fieldSelector="involvedObject.name=web-5"))
    assert event["metadata"]["annotations"] == {"berth.dev/trace-id": trace}
    lines = log_lines(story.run)
    assert all({"time", "level", "role", "message"} <= line.keys() for line in lines)
    roles = {line["role"] for line in lines if line.get("trace_id") == trace}
    assert roles == {"informer", "queue-owner", "filter", "binder"}


def test_the_series_tell_the_story_and_no_counter_falls_with_an_epoch(story):
    value, bound = story.berth.value, len(BACKLOG) + 2
    assert value("scheduler_pod_scheduling_sli_duration_seconds_count") == bound
    assert value("scheduler_pod_scheduling_sli_duration_seconds_count", attempts="1") == bound - 1
    assert value("scheduler_schedule_attempts_total", result="unschedulable", profile="berth") >= 2
    assert value("scheduler_preemption_victims_sum") == value("scheduler_preemption_victims_count") == 1
    assert value("scheduler_preemption_attempts_total") >= 2
    assert value("berth_process_up") == 4
    wait_until(lambda: value("scheduler_unschedulable_pods", plugin="NodeResourcesFit") == 1, "the huge pod")

    now = {(each.name, str(each.labels)): each.value for each in story.berth.samples()}
    counted = [each for each in story.before_wipe if each.name.endswith(("_total", "_count", "_bucket"))]
    assert [each for each in counted if now[each.name, str(each.labels)] < each.value] == []


def test_the_series_have_the_names_labels_and_buckets_of_kube_schedulers(story):
    def layout(samples):
        found = {}
        for each in samples:
            labels, buckets = found.setdefault(each.name, (set(), set()))
            labels.update(each.labels.keys() - {"process"})
            buckets.update([float(each.labels["le"])] if "le" in each.labels else [])
        return found

    def values(samples, name, *labels):
        return {tuple(each.labels[label] for label in labels) for each in samples if each.name == name}

    cluster, real = story.cluster, Endpoint("https")
    flags = (f"--secure-port={real.port}", "--bind-address=127.0.0.1", "--authorization-always-allow-paths=/metrics")
    with cluster.kube_scheduler(*flags):
        cluster.create_all([pod(name, cpu, scheduler=None) for name, cpu in (("their-small", None), ("their-big", 64))])
        wait_until(
            lambda: real.value("scheduler_pod_scheduling_attempts_count") and cluster.scheduled_condition("their-big")
        )
        cluster.delete("Pod", "web-0")
        wait_until(lambda: real.value("scheduler_queue_incoming_pods_total", event="AssignedPodDelete"))
        theirs = real.samples()
    ours = [each for each in story.berth.samples() if each.name.startswith("scheduler_")]
    assert layout(ours) == {name: layout(theirs).get(name) for name in layout(ours)}
    for name, label in (("scheduler_pending_pods", "queue"), ("scheduler_cache_size", "type")):
        assert values(ours, name, label) == values(theirs, name, label)
    assert values(theirs, "scheduler_schedule_attempts_total", "result") <= values(
        ours, "scheduler_schedule_attempts_total", "result"
    )
    events = [values(each, "scheduler_queue_incoming_pods_total", "event") for each in (ours, theirs)]
    assert events[0] & events[1] >= {("UnschedulablePodAdd",), ("ScheduleAttemptFailure",), ("AssignedPodDelete",)}


def test_every_query_of_the_dashboard_has_an_answer(story):
    dashboard = json.loads((DASHBOARDS / "berth.json").read_text())
    series = re.fullmatch(r"label_values\((\w+), job\)", dashboard["templating"]["list"][1]["query"])[1]
    jobs = {each["metric"]["job"] for each in query(story, series)}
    assert jobs == {"berth", "shadow"}
    for target in (target for panel in dashboard["panels"] for target in panel.get("targets", ())):
        expression = target["expr"].replace("$job", "|".join(jobs)).replace("$__rate_interval", "5m")
        found = wait_until(lambda expression=expression: query(story, expression), expression, timeout=20)
        # Only `berth run` adds `process`, and here it does.
        assert set(re.findall(r"{{(\w+)}}", target.get("legendFormat", ""))) <= found[0]["metric"].keys()


def test_every_alert_reads_series_that_exist_and_only_the_right_one_is_raised(story):
    (group,) = yaml.safe_load((DASHBOARDS / "alerts.yaml").read_text())["groups"]
    for rule in group["rules"]:
        selectors = re.findall(r"\b(?:berth|scheduler)_\w+(?:{[^}]*})?", rule["expr"])
        assert selectors
        assert [each for each in selectors if not query(story, each)] == []
    (loaded,) = json.loads(story.prometheus.get("/api/v1/rules")[1])["data"]["groups"]
    assert [each["health"] for each in loaded["rules"]] == ["ok"] * len(group["rules"])
    wait_until(lambda: raised(story) == {"BerthShadowDisagrees"}, "the one alert")


def test_the_manual_lists_every_series():
    source = "".join(each.read_text() for each in (ROOT / "workers").rglob("*.py"))
    declared = set(re.findall(r'(?:Counter|Gauge|Histogram|Metric)\(\s*"(\w+)"', source))
    assert set(re.findall(r"`((?:berth|scheduler)_\w+)`", (ROOT / "docs/metrics.md").read_text())) == declared


def test_a_shadow_on_the_same_redis_disturbs_nothing(story):
    real, shadow = story.statuses
    assert real["epoch"] == 1
    assert sorted(each["role"] for each in real["members"]) == ["binder", "filter", "informer", "queue-owner"]
    assert {key.split(b":")[1] for key in story.keys} == {b"berth", b"berth.shadow"}
    assert shadow["totals"] == {"agreed": len(BACKLOG) + 1, "raced": 0, "refused": 1, "unjudged": 0, "left_pending": 0}


def test_a_task_that_is_pickled_is_refused_unread(story):
    def worker():
        return next(each for each in status("--redis", story.url)["members"] if each["role"] == "filter")

    member = worker()
    app = celery_app(load_settings(redis=story.url), Stamp(member["version"], member["fingerprint"]))
    with app:
        app.send_task(PLAN_TASK, ("not an assignment",), serializer="pickle")
    story.run.wait_until(lambda: "Refusing to deserialize" in story.run.log(), "the refusal")
    story.cluster.create(pod("after-pickle"))
    wait_until(lambda: "default/after-pickle" in story.cluster.placements(), "the next pod")
    assert worker()["id"] == member["id"]
    assert "ValidationError" not in story.run.log()


def test_no_password_token_or_environment_value_shows_anywhere(story):
    written = b"".join(each.read_bytes() for each in Path(story.client.config_get("dir")["dir"]).rglob("*.aof"))
    places = {
        "Redis": written.decode(errors="replace"),
        "traces": b"".join(story.collector.bodies).decode(errors="replace"),
        "logs": story.run.log() + story.watcher.log(),
        "arguments": str(story.arguments),
        "metrics": story.berth.get("/metrics")[1],
        "the Lease": str(story.cluster.get("Lease", "berth", "kube-system")),
    }
    assert all("default/web-0" in places[each] for each in ("Redis", "traces", "logs"))
    secrets = (PASSWORD, IN_A_POD, IN_OUR_ENVIRONMENT, story.cluster.token)
    assert [(place, secret) for place, text in places.items() for secret in secrets if secret in text] == []


def test_an_outage_shows_in_readiness_and_an_end_in_an_alert(story):
    """It comes last: it ends the run."""
    get = story.berth.get
    story.redis.stop()
    wait_until(lambda: "binder: Redis is unavailable" in get("/readyz")[1], "the outage to show")
    assert (get("/readyz")[0], get("/healthz")[0]) == (503, 200)
    story.redis.start()
    wait_until(lambda: get("/readyz") == (200, "ok\n"), "readiness to return")
    story.run.kill()
    wait_until(lambda: "BerthHasNoLeader" in raised(story), "the alert")
