"""Reads manifests as people have them, and fills in what the API server and its controllers would."""

from berth.api.manifests.document import Document
from berth.api.manifests.files import documents_of, read_documents
from berth.api.manifests.other_workloads import Unexpanded
from berth.api.manifests.reading import Manifests, manifests_of, read_manifests
from berth.api.manifests.workload import Workload

__all__ = [
    "Document",
    "Manifests",
    "Unexpanded",
    "Workload",
    "documents_of",
    "manifests_of",
    "read_documents",
    "read_manifests",
]
