"""kube-scheduler's verdicts on the rarer kinds of storage.

To add recordings: python -m tests.conformance.test_storage_verdicts SEED...
"""

import sys

import pytest

from berth_workers.cli.main import main
from tests.conformance import verdicts
from tests.conformance.cases import Case
from tests.conformance.random_objects import Dice
from tests.conformance.random_storage import storage_case
from tests.conformance.record import record

FOLDER = verdicts.RECORDINGS / "storage"


@pytest.mark.parametrize("file", sorted(FOLDER.iterdir()), ids=lambda file: file.name)
def test_explain_agrees_with_kube_scheduler(file, tmp_path, capsys):
    recording = verdicts.load(file)
    with pytest.raises(SystemExit):
        main(verdicts.explain_arguments(recording, tmp_path))
    assert verdicts.differences(recording, capsys.readouterr().out) == {}


if __name__ == "__main__":
    for seed in sys.argv[1:]:
        verdicts.save(record(Case(*storage_case(Dice(f"storage/{seed}")))), FOLDER / f"{seed}.json.gz")
