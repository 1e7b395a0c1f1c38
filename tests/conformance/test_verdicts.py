import orjson
import pytest

from berth_workers.cli.main import main
from tests.conformance.cases import FAMILIES
from tests.conformance.verdicts import RECORDINGS, differences, explain_arguments, load
from tests.support.processes import run_berth

FILES = sorted(RECORDINGS.glob("*.json.gz"))


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.name.removesuffix(".json.gz"))
def test_explain_agrees_with_kube_scheduler(file, tmp_path, capsys):
    recording = load(file)
    with pytest.raises(SystemExit) as ended:
        main(explain_arguments(recording, tmp_path))
    output = capsys.readouterr()
    assert not ended.value.code, output.err
    assert differences(recording, output.out) == {}


def test_the_installed_command_agrees_too(tmp_path):
    recording = load(RECORDINGS / "pod-rules-1.json.gz")
    assert differences(recording, run_berth(*explain_arguments(recording, tmp_path)).stdout) == {}


def test_every_family_is_recorded():
    assert {file.name.rpartition("-")[0] for file in FILES} == set(FAMILIES)


@pytest.mark.parametrize(
    "change",
    [
        {"name": "other"},
        {"feasible": ["n1", "n2"]},
        {"scores": {"n1": {"ImageLocality": 2}}},
        {"message": "0/1 nodes are available: 1 Insufficient memory."},
        {"preemption": {"node": "n1", "victims": ["default/old"]}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_the_comparison_sees_each_part_of_a_verdict(change):
    verdict = {
        "feasible": ["n1"],
        "scores": {"n1": {"ImageLocality": 1}},
        "message": "0/1 nodes are available: 1 Insufficient cpu.",
        "preemption": None,
    }
    recording, answer = {"verdicts": {"default/web": verdict}}, {"namespace": "default", "name": "web"} | verdict
    assert differences(recording, orjson.dumps({"pods": [answer]})) == {}
    assert list(differences(recording, orjson.dumps({"pods": [answer | change]}))) == ["default/web"]
