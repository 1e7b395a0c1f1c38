"""A real etcd and kube-apiserver on loopback. There is no kubelet and no controller."""

import base64
import contextlib
import secrets
import signal
import tempfile
from pathlib import Path

import orjson
import urllib3

from berth_workers.programs import find
from tests.support.client import ApiError, Client
from tests.support.processes import Process, free_port

_ETCD_TRANSACTION_LIMIT = 128
_DEFAULT_NAMESPACE = base64.b64encode(b"/registry/namespaces/default").decode()
_EVERYTHING = {"key": base64.b64encode(b"/registry/").decode(), "range_end": base64.b64encode(b"/registry0").decode()}


class ControlPlane(Client):
    """Runs inside a `with` block, and is its own administrator's client. `flags` go to kube-apiserver."""

    def __init__(self, *flags):
        self._flags = flags
        self._port, self.etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        memory = Path("/dev/shm")
        self._folder = tempfile.TemporaryDirectory(prefix="berth-cluster-", dir=memory if memory.is_dir() else None)
        self.folder = Path(self._folder.name)
        super().__init__(f"https://127.0.0.1:{self._port}", self.folder / "apiserver.crt", secrets.token_hex(16))
        self.kubeconfig = self.kubeconfig_for(self.token)
        self.visitor_token = secrets.token_hex(16)
        """For the user `visitor`, who may do nothing until a test grants it."""
        self.apiserver = None

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._folder)
            users = f"{self.token},admin,admin,system:masters\n{self.visitor_token},visitor,visitor\n"
            (self.folder / "tokens.csv").write_text(users)
            self.etcd = self._start_etcd()
            stack.callback(self.etcd.kill)
            stack.callback(self.stop)
            self.start()
            self.keep()
            self._default_namespace = self.stored(_DEFAULT_NAMESPACE)
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *error):
        self._cleanup.close()

    def start(self):
        """Start the API server, and wait until it is ready."""
        key = self.folder / "apiserver.key"  # made at its first start, and good for signing tokens too
        self.apiserver = Process(
            find("kube-apiserver"),
            f"--etcd-servers={self.etcd_url}",
            f"--cert-dir={self.folder}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            f"--token-auth-file={self.folder}/tokens.csv",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--allow-privileged",
            # These wait for controllers and kubelets.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection",
            *self._flags,
        )
        self.apiserver.wait_until(self._is_ready, "kube-apiserver to start", timeout=150)

    def stop(self):
        """Kill the API server. etcd keeps the objects."""
        if self.apiserver:
            self.apiserver.kill()
        self._http.clear()

    def restart(self):
        self.stop()
        self.start()

    @contextlib.contextmanager
    def paused(self):
        """Freeze the API server: connections stay open, and nothing is answered."""
        self.apiserver.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.apiserver.signal(signal.SIGCONT)

    def keep(self):
        """Let the objects that exist now survive every `wipe`."""
        self._kept = self._keys()

    def wipe(self):
        """Remove every object made since the start. Going through etcd skips finalizers and grace periods."""
        if not self.apiserver.running:
            self.start()
        steps = [{"request_delete_range": {"key": key}} for key in self._keys() - self._kept]
        steps.append({"request_put": {"key": _DEFAULT_NAMESPACE, "value": self._default_namespace}})
        for first in range(0, len(steps), _ETCD_TRANSACTION_LIMIT):
            self._etcd_call("txn", {"success": steps[first : first + _ETCD_TRANSACTION_LIMIT]})

    def stored(self, key):
        """What etcd holds under a key. Both are in base64."""
        return self._etcd_call("range", {"key": key})["kvs"][0]["value"]

    def kubeconfig_for(self, token):
        file = self.folder / f"kubeconfig-{secrets.token_hex(4)}"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [
                {"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.authority)}}
            ],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        }
        file.write_bytes(orjson.dumps(config))
        return file

    def kube_scheduler(self, *flags, scheduler_name="default-scheduler", **settings):
        """Start kube-scheduler with its client's rate limit lifted. `settings` go into its configuration."""
        file = self.folder / f"kube-scheduler-{secrets.token_hex(4)}.json"
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 1e5, "burst": 100_000},
            "leaderElection": {"leaderElect": False},
            "profiles": [{"schedulerName": scheduler_name}],
        }
        file.write_bytes(orjson.dumps(config | settings))
        return Process(find("kube-scheduler"), f"--config={file}", "--secure-port=0", *flags, grace=0)

    def _start_etcd(self):
        peer_url = f"http://127.0.0.1:{free_port()}"
        return Process(
            find("etcd"),
            f"--data-dir={self.folder}/etcd",
            "--unsafe-no-fsync",
            "--log-level=error",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--quota-backend-bytes=8000000000",
        )

    def _is_ready(self):
        with contextlib.suppress(ApiError, urllib3.exceptions.HTTPError):
            self.call("GET", "/readyz")
            for namespace in ("default", "kube-system", "kube-public", "kube-node-lease"):
                self.call("GET", f"/api/v1/namespaces/{namespace}")
            return self.call("GET", "/api/v1/namespaces/default/services/kubernetes")

    def _etcd_call(self, method, request):
        reply = urllib3.request("POST", f"{self.etcd_url}/v3/kv/{method}", json=request, timeout=60)
        assert reply.status == 200, reply.data
        return reply.json()

    def _keys(self):
        return {entry["key"] for entry in self._etcd_call("range", _EVERYTHING | {"keys_only": True})["kvs"]}
