"""ServiceAffinity: a Service's pods stay on nodes that agree on given labels. Its first pod may go anywhere."""

from berth.api.meta import Model
from berth.plugins.events import Action, on
from berth.plugins.interface import Plugin, Rejection
from berth.state.counts import PodCounts, Selection
from berth.state.selecting import Services
from berth.state.shape import PodQuery


class ServiceAffinity(Plugin):
    name = "ServiceAffinity"
    events = on(Node=Action.ADD | Action.DELETE | Action.LABELS, Pod=Action.ANY, Service=Action.ANY)

    class Args(Model):
        labels: tuple[str, ...]

    def __init__(self, args):
        self.labels = args.labels

    def queries(self, pod, cluster):
        services = cluster.index(Services)
        return [PodQuery(services.selectors[key], frozenset([pod.namespace])) for key in services.selecting(pod)]

    def filter(self, pod, cluster, nodes):
        for query in self.queries(pod, cluster):
            peers = cluster.index(PodCounts).of(Selection((query,)))
            for label in self.labels:
                domains = cluster.nodes.domains(label)
                if (counts := peers.by_domain(domains)).any():
                    yield Rejection(f"node(s) didn't match the Service's {label}", counts[domains.codes[nodes]] == 0)
