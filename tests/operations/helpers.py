"""Reads what a running scheduler shows of itself."""

import contextlib
import json
import warnings

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import free_port, run_berth


class Endpoint:
    def __init__(self, scheme="http"):
        self.port = free_port()
        self._url = f"{scheme}://127.0.0.1:{self.port}"
        self._http = urllib3.PoolManager(retries=False, cert_reqs="CERT_NONE")  # kube-scheduler signs its own

    def get(self, path, **query):
        with contextlib.suppress(urllib3.exceptions.HTTPError), warnings.catch_warnings(action="ignore"):
            reply = self._http.request("GET", self._url + path, fields=query)
            return reply.status, reply.data.decode()
        return 0, ""

    def samples(self):
        return [each for family in text_string_to_metric_families(self.get("/metrics")[1]) for each in family.samples]

    def value(self, name, **labels):
        return sum(each.value for each in self.samples() if each.name == name and labels.items() <= each.labels.items())


def status(*options):
    return json.loads(run_berth("status", "-o", "json", *options, expect=None).stdout)


def log_lines(process):
    return [json.loads(line) for line in process.log().splitlines()]
