"""Gangs of mixed sizes compete, on a real API server, for a cluster that holds half of them."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from tests.support.builders import GPU, node
from tests.support.gangs import group, members
from tests.support.processes import wait_until

SIZES = (2, 2, 3, 4, 4, 8)
_GPUS = 4


def contest(cluster, api, count, seed=1):
    """Berth must be running. Returns the number of waves in which all the gangs ran."""
    rng = random.Random(seed)
    sizes = {f"{api}{index}": rng.choice(SIZES) for index in range(count)}
    machines = [
        node(f"{api}-{index}", 64, resources={GPU: str(_GPUS)}) for index in range(sum(sizes.values()) // 2 // _GPUS)
    ]
    rules = {"requests": {GPU: 1}, "nodeSelector": {"contest": api}}
    for machine in machines:
        machine["metadata"]["labels"]["contest"] = api
    arriving = [
        each
        for name, size in sizes.items()
        for each in (group(name, size, api), *members(name, size, api=api, **rules))
    ]
    rng.shuffle(arriving)
    cluster.create_all(machines)
    cluster.create_all(arriving)

    def settled():
        """The gangs that are bound, once none is bound in part and no other would fit."""
        homes = {key.removeprefix("default/"): home for key, home in cluster.placements().items()}
        homes = {name: home for name, home in homes.items() if name.rpartition("-")[0] in sizes}  # unfinished ones
        assert max(Counter(homes.values()).values(), default=0) <= _GPUS
        bound = Counter(name.rpartition("-")[0] for name in homes)
        free = len(machines) * _GPUS - len(homes)
        return all(bound[name] == size or (not bound[name] and size > free) for name, size in sizes.items()) and bound

    waves = 0
    while sizes:
        running = wait_until(settled, f"wave {waves + 1} to be bound whole", 120, 0.2)
        with ThreadPoolExecutor(8) as pool:
            names = [f"{name}-{index}" for name in running for index in range(sizes.pop(name))]
            list(pool.map(lambda name: _succeed(cluster, name), names))
        waves += 1
    return waves


def _succeed(cluster, name):
    cluster.patch("Pod", name, {"status": {"phase": "Succeeded"}}, subresource="status")
