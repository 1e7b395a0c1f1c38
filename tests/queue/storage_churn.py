"""Churn in which most pods use volumes, and every kind of storage object changes."""

from berth.api.storage import BIND_COMPLETED
from tests.queue.churn import NODES, Churn
from tests.support import builders as make
from tests.support.builders import HOST, ZONE

DRIVER = "disk.example.test"
STORAGE = "storage.k8s.io/v1"
CLAIM = "PersistentVolumeClaim"
CLASSES = ("local", "dynamic")
NUMBERS = range(5)
"""Claims. The volume of the same number is kept for each; the other volumes are free."""
VOLUMES = range(8)


class StorageChurn(Churn):
    def to_begin_with(self):
        made = [self.claim(number) for number in NUMBERS] + [self.volume(number) for number in VOLUMES]
        return [*made, *map(self.storage_class, CLASSES), *map(self.csi_node, NODES), self.driver()]

    def next(self):
        choice = self.dice.choice
        changes = [
            lambda: self.claim(choice(NUMBERS)),
            lambda: self.volume(choice(VOLUMES)),
            lambda: self.storage_class(choice(CLASSES)),
            lambda: self.csi_node(choice(NODES)),
            self.driver,
            self.capacity,
            self.attachment,
        ]
        return choice(changes)() if self.dice.random() < 0.5 else super().next()

    def pod(self, **more):
        numbers = self.dice.sample(NUMBERS, self.dice.choice([0, 1, 1, 1, 2]))
        volumes = [{"name": f"v{each}", "persistentVolumeClaim": {"claimName": f"claim-{each}"}} for each in numbers]
        volumes += self.some(0.1, disk={"name": "raw", "iscsi": {"iqn": "one", "targetPortal": "a", "lun": 0}}).values()
        priority, cpu = self.dice.choice(self.priorities), self.dice.choice([0, 0, 2])
        return make.pod(f"p{next(self.numbers)}", cpu, volumes=volumes, priority=priority, **more)

    def size(self):
        return self.dice.choice(["1Gi", "5Gi"])

    def claim(self, number):
        spec = {
            "accessModes": [self.dice.choice(["ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod"])],
            "resources": {"requests": {"storage": self.size()}},
            "storageClassName": self.dice.choice(CLASSES),
        }
        metadata = {"uid": f"uid-{number}"}
        if bound := self.dice.random() < 0.5:
            spec["volumeName"], metadata["annotations"] = f"volume-{number}", {BIND_COMPLETED: "yes"}
        status = {"phase": "Bound" if bound else "Pending"}
        return make.thing("v1", CLAIM, f"claim-{number}", "default", metadata=metadata, spec=spec, status=status)

    def volume(self, number):
        on_node = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [self.dice.choice(NODES)]}]}
        spec = {
            "accessModes": ["ReadWriteOnce", "ReadWriteOncePod"],
            "capacity": {"storage": self.size()},
            "storageClassName": "local",
            "csi": {"driver": DRIVER, "volumeHandle": f"handle-{number}"},
            **self.some(0.4, nodeAffinity={"required": {"nodeSelectorTerms": [on_node]}}),
        }
        # As the volume controller sees to it, no two claims ever have one volume.
        name, claims = f"volume-{number}", (each for each in self.objects.values() if each.kind == CLAIM)
        users = [each.metadata.name for each in claims if each.spec.volume_name == name]
        for user in [f"claim-{number}"] if number in NUMBERS else users:
            spec["claimRef"] = {"namespace": "default", "name": user}
        labels = self.some(0.3, **{ZONE: self.dice.choice("abc")})
        return make.thing("v1", "PersistentVolume", name, None, labels, spec=spec, status={"phase": "Available"})

    def storage_class(self, name):
        zones = [{"matchLabelExpressions": [{"key": ZONE, "values": [self.dice.choice("abc")]}]}]
        return make.thing(
            STORAGE,
            "StorageClass",
            name,
            provisioner=DRIVER if name == "dynamic" else "kubernetes.io/no-provisioner",
            **self.some(0.9, volumeBindingMode="WaitForFirstConsumer"),
            **self.some(0.4, allowedTopologies=zones),
        )

    def csi_node(self, name):
        driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": self.dice.choice([0, 1, 1, 2])}}
        return make.thing(STORAGE, "CSINode", name, spec={"drivers": [driver] * (self.dice.random() < 0.8)})

    def driver(self):
        spec = self.some(0.4, storageCapacity=True, preventPodSchedulingIfMissing=True)
        return make.thing(STORAGE, "CSIDriver", DRIVER, spec=spec)

    def capacity(self):
        zone = self.dice.choice("ab")
        offer = {"storageClassName": "dynamic", "capacity": self.size(), "nodeTopology": {"matchLabels": {ZONE: zone}}}
        return make.thing(STORAGE, "CSIStorageCapacity", zone, "default", **offer)

    def attachment(self):
        volume = f"volume-{self.dice.choice(NUMBERS)}"
        spec = {"attacher": DRIVER, "nodeName": self.dice.choice(NODES), "source": {"persistentVolumeName": volume}}
        return make.thing(STORAGE, "VolumeAttachment", volume, spec=spec)
