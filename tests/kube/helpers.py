"""What the tests of the client, the informer and the binder share."""

import asyncio
import contextlib
import secrets
import socket
import threading
from urllib.parse import urlsplit

import orjson

from berth.api.kinds import KINDS, Kind
from berth.api.surroundings import Namespace
from berth_workers.kube.client import connect
from tests.support.builders import thing

BY_NAME = {kind.name: kind for kind in KINDS}
RBAC = "rbac.authorization.k8s.io/v1"


class Widget(Namespace):
    kind: str = "Widget"


WIDGETS = Kind("Widget", "example.test", "widgets", Widget, versions=("v2", "v1"), optional=True)


def widget_crd(has_status=True):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    spec = {
        "group": "example.test",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [version | ({"subresources": {"status": {}}} if has_status else {})],
    }
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "widgets.example.test", spec=spec)


def widget(name):
    return thing("example.test/v1", "Widget", name, "default", spec={})


def with_client(kubeconfig, use):
    """The result of `await use(kube)`."""

    async def main():
        async with connect(kubeconfig) as kube:
            return await use(kube)

    return asyncio.run(main())


async def until(condition, what="the condition", timeout=60):
    """`condition` runs in a thread, so it may call the cluster."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not (result := await asyncio.to_thread(condition)):
                await asyncio.sleep(0.02)
            return result
    raise AssertionError(f"waited {timeout} s for {what}")


def kubeconfig(cluster, user=None, **server):
    """The administrator's, with another user or with other fields for the cluster."""
    config = orjson.loads(cluster.kubeconfig.read_bytes())
    config["clusters"][0]["cluster"] |= {name.replace("_", "-"): value for name, value in server.items()}
    if user is not None:
        config["users"][0]["user"] = user
    file = cluster.folder / f"kubeconfig-{secrets.token_hex(4)}"
    file.write_bytes(orjson.dumps(config))
    return file


def account(cluster, role=None):
    """A new service account's name and token. With `role`, it has that ClusterRole."""
    name = f"account-{secrets.token_hex(4)}"
    cluster.create(thing("v1", "ServiceAccount", name, "default"))
    token = cluster.account_token(name)
    if role:
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": "default"}]
        reference = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}
        cluster.create(thing(RBAC, "ClusterRoleBinding", name, subjects=subjects, roleRef=reference))
        spec = {
            "user": f"system:serviceaccount:default:{name}",
            "resourceAttributes": {"verb": "list", "resource": "pods"},
        }
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        cluster.wait_until(lambda: cluster.call("POST", path, {"spec": spec})["status"]["allowed"], "the role")
    return name, token


class Wire:
    """Relays TCP to the test's API server, and breaks on request. With `as_proxy` it expects a CONNECT first."""

    def __init__(self, cluster, as_proxy=False):
        self._target, self._as_proxy = ("127.0.0.1", urlsplit(cluster.url).port), as_proxy
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.kubeconfig = kubeconfig(cluster, server=f"https://{self.address}")
        self.connections, self.down, self.loses_answers = [], False, False

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.connections.append(self._listener)
        self.cut()
        for each in self.connections:
            each.close()

    def cut(self):
        for each in list(self.connections):
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self.down:
                    near.close()
                    continue
                if self._as_proxy:
                    near.recv(4096)
                    near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                far = socket.create_connection(self._target)
                self.connections += [near, far]
                for ends in ((near, far, False), (far, near, True)):
                    threading.Thread(target=self._relay, args=ends, daemon=True).start()

    def _relay(self, source, target, is_answer):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                if not (is_answer and self.loses_answers):
                    target.sendall(data)
            target.shutdown(socket.SHUT_WR)
