import pytest

from berth.errors import InputError
from berth_workers.bus.messages import Stamp
from berth_workers.bus.tasks import celery_app
from berth_workers.settings import load_settings


def test_options_override_variables_and_reach_the_owner(monkeypatch):
    for name, value in {"SCHEDULER_NAME": "a, b", "BATCH_SIZE": "7", "PREEMPTION": "true"}.items():
        monkeypatch.setenv(f"BERTH_{name}", value)
    settings = load_settings(batch_size=None, preemption=False, scheduler_name=[])
    owner = settings.for_owner(None)
    assert (settings.scheduler_name, owner.batch_size, owner.preemption) == (("a", "b"), 7, False)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("redis", "http://:s3cret@host"),
        ("redis", "redis://:s3cret/x@host"),
        ("installation", "a:*"),
        ("kinds", ["pod"]),
    ],
)
def test_a_bad_setting_is_named_and_no_password_is_shown(name, value):
    with pytest.raises(InputError, match=f"^--{name} ") as caught:
        load_settings(**{name: value})
    assert "s3cret" not in str(caught.value)


def test_celery_takes_json_only_and_verifies_certificates():
    conf = celery_app(load_settings(redis="rediss://127.0.0.1:6380/1"), Stamp("1", "f")).conf
    assert (conf.accept_content, conf.result_backend) == (["json"], None)
    assert conf.broker_use_ssl["ssl_cert_reqs"] == "required"


def test_a_stamp_says_how_it_differs():
    assert "version 2" in Stamp("1", "f").objection(Stamp("2", "f"))
    assert "fingerprint" in Stamp("1", "f").objection(Stamp("1", "g"))
    assert not Stamp("1", "").objection(Stamp("1", "g"))
