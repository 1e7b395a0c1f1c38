"""What one command costs, and the two forms in which its input is saved."""

import os
import subprocess
import sys
from typing import NamedTuple

import orjson
import yaml

from tests.support.builders import listing

# In a process of its own, so that the peak does not start at the benchmark's own size.
_METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True, stdout=open(sys.argv[1], "wb"))
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    cpu_seconds: float
    peak_mib: float


def cost_of(*argv, output=os.devnull):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package is compiled.
    command = [sys.executable, "-c", _METER, *map(str, (output, *argv))]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
    return Cost(*map(float, printed.split()))


def as_json(objects):
    return orjson.dumps(listing(objects))


def as_yaml(objects):
    items = (yaml.dump([orjson.loads(orjson.dumps(each))], Dumper=yaml.CSafeDumper) for each in objects)
    return f"apiVersion: v1\nitems:\n{''.join(items)}kind: List\n".encode()
