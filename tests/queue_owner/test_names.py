import pytest

from berth.plugins.config import profiles_from
from berth_workers.queue_owner.main import scheduler_names
from berth_workers.settings import Settings


@pytest.mark.parametrize(
    ("asked", "in_config", "served"),
    [
        ([], ["default-scheduler"], {"berth"}),
        ([], ["default-scheduler", "packer"], {"packer"}),
        (["default-scheduler"], ["packer"], {"default-scheduler"}),
    ],
)
def test_default_scheduler_is_served_only_when_asked_for(asked, in_config, served):
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    profiles = profiles_from(head | {"profiles": [{"schedulerName": name} for name in in_config]})
    assert scheduler_names(Settings(scheduler_name=asked), profiles) == served
