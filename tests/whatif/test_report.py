"""The page, in a real browser."""

import json
import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from berth.whatif.gpus import stranded
from berth.whatif.report.page import by_reason
from berth_workers.cli.main import main
from tests.support.builders import GPU, ZONE, listing, node, pod, thing
from tests.support.gangs import RACK, composite, gang
from tests.whatif.helpers import replica, sandbox

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
FIRST_SQUARE = "canvas => [...canvas.getContext('2d').getImageData(1, 1, 1, 1).data]"
MARKUP = '</script><img src=x onerror="document.title=1">{{7*7}}<!--'


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("BERTH_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not program:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install chromium, or name one in BERTH_CHROMIUM")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Runs a command with --report and opens the page. It must log no error and ask for nothing else."""
    page, faults, report = browser.new_page(), [], tmp_path / "report.html"
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url == report.as_uri() or faults.append(request.url))

    def open_report(objects, *command):
        (tmp_path / "cluster.json").write_text(json.dumps(listing(objects)))
        with pytest.raises(SystemExit, match="0"):
            main([*command, "-f", str(tmp_path / "cluster.json"), "--report", str(report)])
        page.goto(report.as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def rows(holder):
    return [[cell.strip() for cell in row.locator("td").all_inner_texts()] for row in holder.locator("tbody tr").all()]


def test_a_simulation_shows_use_reasons_gpus_and_gangs(opened):
    gpus = [node(f"g{n}", 8, resources={GPU: "4"}, zone="b", labels={RACK: "r1"}) for n in range(2)]
    objects = [*gpus, pod("hog", 8, node="g0", requests={GPU: 1}), node("a", 4, zone="a"), pod("x", 99), pod("y", 98)]
    objects += [composite("job", 1), *gang("workers", 2, 3, parent="job", key=RACK, requests={GPU: 2})]
    page = opened([*objects, *gang("late", 3, 4)], "simulate")
    expect(page.locator("h1")).to_have_text("2 pods placed, 5 pending.")
    expect(page.locator("#pending summary").nth(1)).to_have_text("2 Insufficient cpu")
    assert rows(page.locator("#zones"))[1] == ["b", "2", "50% → 88%", "0% → 0%", "0% → 1%", "12% → 62%"]
    assert rows(page.locator("#node-table"))[0][:3] == ["g1", "b", "0% → 75%"]
    expect(page.locator("#gpus")).to_contain_text(f"3 of 3 free {GPU} afterwards; 3 before.")
    expect(page.locator(".trees > li").first).to_contain_text("not met PodGroup default/late 0 of 3 pods")
    expect(page.locator(".trees ul")).to_contain_text(f"default/workers 2 of 2 pods, needs 2, in one {RACK}: r1")


def test_5000_nodes_make_a_small_document_that_filters_sorts_and_points(opened):
    objects = [node(f"n{n}", zone=f"z{n % 3}") for n in range(5000)]
    page = opened(
        [*objects, replica("web-0", "n0"), replica("big-0", "n4001", 3)], "whatif", "drain", "-l", f"{ZONE}=z0"
    )
    assert page.locator("*").count() < 2000
    assert rows(page.locator("#zones"))[0][:2] == ["z0", "1,667 → 0"]
    table = page.locator("#node-table")
    table.get_by_role("button", name="Next").click()
    expect(table.get_by_role("status")).to_have_text("16\N{EN DASH}30 of 5,000")
    table.get_by_role("button", name="cpu").click()
    assert rows(table)[0][:4] == ["n4001", "z2", "", "75% → 75%"]
    table.get_by_role("searchbox").fill("n499")
    expect(table.locator("tbody tr")).to_have_count(11)
    page.locator("canvas").nth(4).hover(position={"x": 2, "y": 2})
    expect(page.locator("#tip")).to_contain_text("n4001")
    light = page.locator("canvas").first.evaluate(FIRST_SQUARE)
    page.emulate_media(color_scheme="dark")
    page.evaluate("() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
    dark = page.locator("canvas").first.evaluate(FIRST_SQUARE)
    assert light[3] == dark[3] == 255
    assert sum(dark) < sum(light)


def test_names_and_labels_stay_text(opened):
    objects = [node(MARKUP, zone=MARKUP, resources={f"x.test/gpu{MARKUP}": "1"}), pod(f"p{MARKUP}", 99)]
    objects += [*gang(MARKUP, 1), thing("ray.io/v1", "RayJob", MARKUP, spec={"template": {"spec": {"containers": []}}})]
    page = opened(objects, "simulate")
    page.locator("canvas").first.hover(position={"x": 2, "y": 2})
    for place in ("#zones", "#node-table", "#pending", "#gangs", "#gpus", "#tip", "#choices", ".listing >> nth=0"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert (page.locator("img").count(), page.title()) == (0, "Simulation · Berth")


@pytest.mark.parametrize(
    ("command", "answer", "zone"),
    [
        (["scale-up", "--like", "c"], "1 node like c would place 1 pod.", ["no zone", "3 → 4"]),
        (["scale-down"], "1 node can be removed, with 1 pod to move.", ["no zone", "3 → 2"]),
        (["capacity", "pod/web-0"], "There is room for 6 more of Pod default/web-0.", ["no zone", "3", "62% → 100%"]),
    ],
)
def test_each_question_has_its_page(opened, command, answer, zone):
    objects = [
        node("a"),
        node("b"),
        node("c", 8),
        replica("web-0", "a"),
        replica("web-1", "b"),
        pod("x", 8),
        pod("y", 8),
    ]
    page = opened(objects, "whatif", *command)
    expect(page.locator("h1")).to_have_text(answer)
    assert rows(page.locator("#zones"))[0][: len(zone)] == zone


def test_a_cluster_with_no_node_has_a_page(opened):
    expect(opened([pod("p")], "simulate").locator("#pending")).to_contain_text("no nodes available")


def test_reasons_that_differ_in_counts_alone_are_one():
    pending = {
        "a": "0/12 nodes are available: 10 Too many pods, 2 Insufficient cpu.",
        "b": "0/12 nodes are available: 3 Insufficient cpu, 9 Too many pods.",
        "c": '0/12 nodes are available: persistentvolumeclaim "x" not found.',
    }
    assert by_reason(pending) == [
        ("Insufficient cpu, Too many pods", ["a", "b"]),
        ('persistentvolumeclaim "x" not found', ["c"]),
    ]


def test_a_gpu_is_stranded_by_a_lack_of_cpu_by_a_remainder_or_by_a_cordon():
    nodes = [node(name, 8, resources={GPU: "5"}, unschedulable=name == "shut") for name in ("full", "odd", "shut")]
    box = sandbox(*nodes, pod("hog", 8, node="full"), pod("train", 1, requests={GPU: 2}))
    found = stranded(box.cluster, GPU, [box.waiting[0].shape.requests.real])
    assert dict(zip(box.cluster.nodes.names, found.tolist(), strict=True)) == {"full": 5, "odd": 1, "shut": 5}
