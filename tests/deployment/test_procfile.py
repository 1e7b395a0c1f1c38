import stat
import tempfile
from pathlib import Path

from tests.deployment import example
from tests.support.processes import ROOT, Process


def test_the_procfile_schedules_a_cluster(cluster, background):
    cluster.create_all(example.objects())
    lines = [line for line in (ROOT / "Procfile").read_text().splitlines() if not line.startswith("#")]
    with tempfile.TemporaryDirectory() as folder:  # pytest's own are too deep for a socket's path
        for line in lines:
            command = line.partition(": ")[2]
            background(Process("sh", "-c", command, env={"KUBECONFIG": cluster.kubeconfig}, cwd=folder))
        example.assert_scheduled(cluster)
        assert stat.S_IMODE(Path(folder, ".run", "redis").stat().st_mode) == 0o600
