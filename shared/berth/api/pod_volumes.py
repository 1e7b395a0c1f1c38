"""The entries of a pod's `volumes`."""

from typing import NamedTuple

from pydantic import Field

from berth.api.meta import Model


class ClaimSource(Model):
    claim_name: str


class EphemeralSource(Model):
    """Only its presence matters: a controller makes the claim, under a name that follows from the pod's."""


class EmptyDirSource(Model):
    medium: str = ""


class HostPathSource(Model):
    path: str = ""


class GceDisk(Model):
    pd_name: str
    read_only: bool = False


class IscsiDisk(Model):
    iqn: str
    read_only: bool = False


class RbdDisk(Model):
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str
    read_only: bool = False


class AzureDisk(Model):
    disk_uri: str = Field(alias="diskURI")


class NumberedDisk(Model):
    volume_id: str = Field(alias="volumeID")


class Disk(NamedTuple):
    """What a node attaches, and counts against its limit for the driver."""

    driver: str
    handle: str


class InTreePlugin(NamedTuple):
    """A plugin that Kubernetes once had built in, and whose volumes a CSI driver now serves."""

    name: str
    driver: str
    zone_key: str = ""
    """The node label under which the driver publishes zones, if migration rewrites affinities to it."""


_AWS = InTreePlugin("kubernetes.io/aws-ebs", "ebs.csi.aws.com", "topology.ebs.csi.aws.com/zone")
_GCE = InTreePlugin("kubernetes.io/gce-pd", "pd.csi.storage.gke.io", "topology.gke.io/zone")
_CINDER = InTreePlugin("kubernetes.io/cinder", "cinder.csi.openstack.org", "topology.cinder.csi.openstack.org/zone")
_AZURE = InTreePlugin("kubernetes.io/azure-disk", "disk.csi.azure.com")
_PORTWORX = InTreePlugin("kubernetes.io/portworx-volume", "pxd.portworx.com")
IN_TREE = {plugin.name: plugin for plugin in (_AWS, _GCE, _CINDER, _AZURE, _PORTWORX)}


class InTreeSources(Model):
    """The migrated kinds of disk. A pod's volume and a PersistentVolume spell them alike."""

    aws_elastic_block_store: NumberedDisk | None = None
    gce_persistent_disk: GceDisk | None = None
    cinder: NumberedDisk | None = None
    azure_disk: AzureDisk | None = None
    portworx_volume: NumberedDisk | None = None

    @property
    def in_tree(self) -> tuple[InTreePlugin, str] | None:
        """The plugin, and its name for the disk."""
        if self.aws_elastic_block_store:  # `vol-1` and `aws://zone/vol-1` are one disk
            return _AWS, self.aws_elastic_block_store.volume_id.rpartition("/")[2]
        if self.gce_persistent_disk:
            return _GCE, self.gce_persistent_disk.pd_name
        if self.cinder:
            return _CINDER, self.cinder.volume_id
        if self.azure_disk:
            return _AZURE, self.azure_disk.disk_uri
        return (_PORTWORX, self.portworx_volume.volume_id) if self.portworx_volume else None

    @property
    def disk(self) -> Disk | None:
        found = self.in_tree
        return Disk(found[0].driver, found[1]) if found else None


class DiskLock(NamedTuple):
    """Two pods on a node may hold one disk only if both locks are shared."""

    disk: tuple[str, ...]
    shared: bool


class Volume(InTreeSources):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: EmptyDirSource | None = None
    host_path: HostPathSource | None = None
    iscsi: IscsiDisk | None = None
    rbd: RbdDisk | None = None

    @property
    def is_inline_disk(self) -> bool:
        """Whether the pod names a disk itself, with no claim between."""
        return bool(self.in_tree or self.iscsi or self.rbd)

    @property
    def locks(self) -> tuple[DiskLock, ...]:
        if gce := self.gce_persistent_disk:
            return (DiskLock(("gce", gce.pd_name), gce.read_only),)
        if aws := self.aws_elastic_block_store:
            return (DiskLock(("aws", aws.volume_id), shared=False),)
        if iscsi := self.iscsi:
            return (DiskLock(("iscsi", iscsi.iqn), iscsi.read_only),)
        if rbd := self.rbd:  # one monitor in common means the same Ceph cluster
            return tuple(DiskLock(("rbd", monitor, rbd.pool, rbd.image), rbd.read_only) for monitor in rbd.monitors)
        return ()

    @property
    def is_local(self) -> bool:
        """Whether its data stays behind when the pod leaves its node."""
        return self.host_path is not None or (self.empty_dir is not None and self.empty_dir.medium != "Memory")
