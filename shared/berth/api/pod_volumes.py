"""The entries of a pod's `volumes`."""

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


class AwsDisk(Model):
    volume_id: str = Field(alias="volumeID")


class IscsiDisk(Model):
    iqn: str
    read_only: bool = False


class RbdDisk(Model):
    monitors: tuple[str, ...] = ()
    pool: str = "rbd"
    image: str
    read_only: bool = False


class Volume(Model):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None
    empty_dir: EmptyDirSource | None = None
    host_path: HostPathSource | None = None
    gce_persistent_disk: GceDisk | None = None
    aws_elastic_block_store: AwsDisk | None = None
    iscsi: IscsiDisk | None = None
    rbd: RbdDisk | None = None

    @property
    def is_inline_disk(self) -> bool:
        """Whether the pod names a disk itself, with no claim between."""
        return bool(self.gce_persistent_disk or self.aws_elastic_block_store or self.iscsi or self.rbd)

    @property
    def is_local(self) -> bool:
        """Whether its data stays behind when the pod leaves its node."""
        return self.host_path is not None or (self.empty_dir is not None and self.empty_dir.medium != "Memory")
