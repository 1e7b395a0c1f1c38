import asyncio
import base64
import logging
import sys
import tempfile

import pytest
from aiohttp import web

from berth_workers.kube import credentials
from berth_workers.kube.client import pause_after
from berth_workers.kube.discovery import check_server
from berth_workers.kube.errors import ApiError, Conflict, Denied, KubeError, NotFound, Unreachable, error_for
from berth_workers.kube.paths import object_path
from berth_workers.kube.permissions import lacking
from tests.kube.helpers import Wire, account, kubeconfig, with_client
from tests.support.builders import pod
from tests.support.processes import free_port

WHO = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


async def who(kube):
    return (await kube.call("POST", WHO, {}))["status"]["userInfo"]["username"].rpartition(":")[2]


def plugin(program):
    return {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", program]}
    }


def test_refusals_become_the_projects_errors(cluster):
    cluster.create(pod("a"))

    async def use(kube):
        with pytest.raises(NotFound, match='pods "b" not found'):
            await kube.call("GET", object_path("pods", "default/b"))
        with pytest.raises(Conflict):
            await kube.call("PATCH", object_path("pods", "default/a"), {"metadata": {"resourceVersion": "1"}})

    with_client(cluster.kubeconfig, use)


def test_a_name_cannot_leave_its_place_in_the_path():
    assert object_path("pods", "default/../a?b#c") == "/api/v1/namespaces/default/pods/..%2Fa%3Fb%23c"
    for key in ("default/..", "../a", "default/", ""):
        with pytest.raises(ApiError):
            object_path("pods", key)


@pytest.mark.parametrize("status", [400, 404, 409, 429, 500])
def test_a_webhooks_denial_is_for_good_whatever_its_status(status):
    error = error_for(status, 'admission webhook "a.test" denied the request: no\x1b[2J\nnever', "POST")
    assert isinstance(error, Denied) and not error.may_pass
    assert str(error).isprintable()


def test_a_server_that_is_not_there_is_one_line_with_its_address(cluster):
    address = f"https://127.0.0.1:{free_port()}"
    with pytest.raises(Unreachable, match=f"^cannot reach the API server at {address}: .+$"):
        with_client(kubeconfig(cluster, server=address), check_server)


def test_a_server_that_hangs_is_given_up_on(cluster):
    with cluster.paused(), pytest.raises(Unreachable, match="no answer in time"):
        with_client(cluster.kubeconfig, lambda kube: kube.call("GET", "/version", timeout=0.3))


def test_the_certificate_is_checked_under_the_tls_server_name(cluster):
    assert with_client(kubeconfig(cluster, tls_server_name="kubernetes.default.svc"), who) == "admin"
    with pytest.raises(Unreachable, match="certificate"):
        with_client(kubeconfig(cluster, tls_server_name="other.test"), who)


def test_an_inline_authority_works_and_leaves_no_file(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    file = kubeconfig(cluster, certificate_authority_data=base64.b64encode(cluster.authority.read_bytes()).decode())
    assert [with_client(file, who), with_client(file, who)] == ["admin", "admin"]
    assert not list(tmp_path.iterdir())


def test_the_kubeconfigs_proxy_is_used(cluster):
    with Wire(cluster, as_proxy=True) as wire:
        assert with_client(kubeconfig(cluster, proxy_url=f"http://{wire.address}"), who) == "admin"
        assert wire.connections


@pytest.mark.parametrize(
    ("server", "proxied"),
    [("127.0.0.1", False), ("10.96.0.1", False), ("api.inside.test", False), ("10.1.0.1", True), ("api.test", True)],
)
def test_the_environments_proxy_spares_what_kubectl_spares(cluster, monkeypatch, server, proxied):
    monkeypatch.setenv("https_proxy", "http://proxy.test:3128")
    monkeypatch.setenv("no_proxy", "10.96.0.0/12, .inside.test")
    loaded = asyncio.run(credentials.load_credentials(kubeconfig(cluster, server=f"https://{server}:6443")))
    assert loaded.proxy == ("http://proxy.test:3128" if proxied else None)


def test_a_refused_token_is_read_again_at_once(cluster, tmp_path):
    (file := tmp_path / "token").write_text("expired\n")

    async def use(kube):
        file.write_text(f"{cluster.token}\n")
        return await asyncio.gather(*(who(kube) for _ in range(5)))

    assert with_client(kubeconfig(cluster, {"tokenFile": str(file)}), use) == ["admin"] * 5


def test_a_pods_token_is_replaced_before_it_is_refused(cluster, tmp_path, monkeypatch):
    from kubernetes.config import incluster_config

    name, token = account(cluster)
    (file := tmp_path / "token").write_text(token)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(file))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.authority))
    monkeypatch.setattr(credentials, "REREAD_SECONDS", 0.0)
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", cluster.url.rpartition(":")[2])

    async def use(kube):
        assert await who(kube) == name
        file.write_text(cluster.token)
        async with asyncio.timeout(60):
            while await who(kube) != "admin":
                await asyncio.sleep(0.05)

    with_client(None, use)


def test_an_exec_plugin_gives_the_token(cluster):
    answer = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": cluster.token, "expirationTimestamp": "2099-01-01T00:00:00Z"},
    }
    assert with_client(kubeconfig(cluster, plugin(f"import json; print(json.dumps({answer}))")), who) == "admin"


def test_a_failing_exec_plugin_is_named_and_nothing_is_sent_anonymously(cluster):
    with pytest.raises(KubeError, match=r"exec: process returned 1\. please log in"):
        with_client(kubeconfig(cluster, plugin("raise SystemExit('please log in')")), who)


@pytest.mark.parametrize("text", [None, "", "[]", "token: 's3cret\n  : [", "kind: Config", "clusters: 3"])
def test_a_bad_kubeconfig_is_one_line_that_names_the_file_and_no_secret(tmp_path, text):
    file = tmp_path / "config"
    if text is not None:
        file.write_text(text)
    with pytest.raises(KubeError) as raised:
        asyncio.run(credentials.load_credentials(file))
    assert str(file) in str(raised.value) and str(raised.value).isprintable() and "s3cret" not in str(raised.value)


def test_missing_permissions_are_found(cluster):
    file = cluster.kubeconfig_for(account(cluster, "system:kube-scheduler")[1])
    wanted = ["create pods/binding", "create pods", "patch pods/status"]
    assert with_client(file, lambda kube: lacking(kube, wanted)) == ["create pods"]


def answered_by(cluster, response, use):
    """For answers that the real server cannot be made to give."""
    port = free_port()

    async def answer(request):
        return response

    async def serving(kube):
        runner = web.ServerRunner(web.Server(answer))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        try:
            return await use(kube)
        finally:
            await runner.cleanup()

    return with_client(kubeconfig(cluster, {}, server=f"http://127.0.0.1:{port}"), serving)


@pytest.mark.parametrize(("version", "warns"), [("v1.37.4-eks-1", False), ("v1.38.0", True), ("v1.100.0", True)])
def test_a_newer_server_is_warned_of(cluster, caplog, version, warns):
    with caplog.at_level(logging.WARNING):
        answered_by(cluster, web.json_response({"gitVersion": version}), check_server)
    assert (version in caplog.text) == warns


def test_a_load_balancers_error_page_is_retried_when_it_says(cluster):
    with pytest.raises(ApiError, match="503 Service Unavailable") as raised:
        answered_by(cluster, web.Response(status=503, text="<html>", headers={"Retry-After": "7"}), check_server)
    assert raised.value.may_pass and 7 <= pause_after(raised.value, 1) < 9
