"""A small synchronous client of the API server, independent of Berth's own."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple
from urllib.parse import urlencode

import orjson
import urllib3

from tests.support.builders import key
from tests.support.processes import wait_until

_WIDTH = 16
_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status} {message}")
        self.status = status


class _Resource(NamedTuple):
    root: str
    plural: str
    namespaced: bool
    has_status: bool


class Client:
    """A `kind` is `Pod`, or where two groups share a name, `scheduling.x-k8s.io/v1alpha1/PodGroup`."""

    wait_until = staticmethod(wait_until)

    def __init__(self, url, authority, token):
        self.url, self.authority, self.token = url, authority, token
        self._http = urllib3.PoolManager(maxsize=_WIDTH, ca_certs=str(authority), retries=False, timeout=120)
        self._resources = {}

    def call(self, method, path, body=None, accept="application/json", **query):
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media, "Accept": accept}
        url = f"{self.url}{path}?{urlencode(query)}" if query else f"{self.url}{path}"
        reply = self._http.request(method, url, body=None if body is None else orjson.dumps(body), headers=headers)
        if reply.status >= 300:
            raise ApiError(reply.status, f"{method} {path}: {reply.data[:800].decode(errors='replace')}")
        return orjson.loads(reply.data) if "json" in reply.headers["Content-Type"] else reply.data.decode()

    def path(self, kind, name=None, namespace="default", subresource=None):
        resource = self._resource(kind)
        scope = f"namespaces/{namespace}" if resource.namespaced and namespace else None
        return "/".join(filter(None, [resource.root, scope, resource.plural, name, subresource]))

    def create(self, obj, **query):
        """Create an object as given, with its status, and terminating if it has a deletion grace period."""
        kind, metadata = f"{obj['apiVersion']}/{obj['kind']}", obj["metadata"]
        namespace = metadata.get("namespace", "default")
        stored = self.call("POST", self.path(kind, namespace=namespace), obj, **query)
        name = stored["metadata"].get("name")
        if obj.get("status") and obj["kind"] != "Node" and self._resource(kind).has_status:  # a node's is kept
            stored = self.patch(kind, name, {"status": obj["status"]}, namespace, "status")
        if grace := metadata.get("deletionGracePeriodSeconds"):
            stored = self.delete(kind, name, namespace, grace)
        return stored

    def create_all(self, objects):
        """Create many objects at once, in no particular order."""
        with ThreadPoolExecutor(_WIDTH) as pool:
            return list(pool.map(self.create, objects))

    def get(self, kind, name, namespace="default"):
        """The object, or None."""
        try:
            return self.call("GET", self.path(kind, name, namespace))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(self, kind, namespace=None, **query):
        """In one namespace, or by default in all."""
        return self.call("GET", self.path(kind, namespace=namespace), **query)["items"]

    def patch(self, kind, name, patch, namespace="default", subresource=None):
        """Apply a JSON merge patch."""
        return self.call("PATCH", self.path(kind, name, namespace, subresource), patch)

    def delete(self, kind, name, namespace="default", grace=0):
        return self.call("DELETE", self.path(kind, name, namespace), {"gracePeriodSeconds": grace})

    def bind(self, name, node, namespace="default"):
        binding = {"metadata": {"name": name}, "target": {"name": node}}
        self.call("POST", self.path("Pod", name, namespace, "binding"), binding)

    def install_crd(self, crd):
        """Create a CustomResourceDefinition, and wait until its objects are served."""
        self.create(crd)
        spec = crd["spec"]
        version = next(each["name"] for each in spec["versions"] if each["served"])
        kind = f"{spec['group']}/{version}/{spec['names']['kind']}"
        wait_until(lambda: kind in self._discover(), f"{kind} to be served")

    def account_token(self, name, namespace="default"):
        request = {"spec": {"expirationSeconds": 3600}}
        return self.call("POST", self.path("ServiceAccount", name, namespace, "token"), request)["status"]["token"]

    def placements(self):
        """The node of every bound pod, by `namespace/name`."""
        return {key(pod): pod["spec"]["nodeName"] for pod in self.list("Pod", fieldSelector="spec.nodeName!=")}

    def scheduled_condition(self, name, namespace="default"):
        """The pod's PodScheduled condition, or None."""
        conditions = self.get("Pod", name, namespace)["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "PodScheduled"), None)

    def wait_for_placements(self, count, timeout=60):
        """Wait until at least `count` pods are bound, and return `placements`."""
        return wait_until(
            lambda: found if len(found := self.placements()) >= count else None, f"{count} bound pods", timeout, 0.1
        )

    def _resource(self, kind):
        return self._resources.get(kind) or self._discover()[kind]

    def _discover(self):
        found = {}
        for group in [
            each for root in ("/api", "/apis") for each in self.call("GET", root, accept=_DISCOVERY)["items"]
        ]:
            name = group["metadata"].get("name")
            for version in group["versions"]:
                api_version = f"{name}/{version['version']}" if name else version["version"]
                root = f"/apis/{api_version}" if name else f"/api/{api_version}"
                for served in version.get("resources", []):
                    has_status = any(each["subresource"] == "status" for each in served.get("subresources", []))
                    resource = _Resource(root, served["resource"], served["scope"] == "Namespaced", has_status)
                    kind = served["responseKind"]["kind"]
                    found[f"{api_version}/{kind}"] = resource
                    found.setdefault(kind, resource)
        self._resources = found
        return found
