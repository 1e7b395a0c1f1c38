"""Reads manifests as people have them, and fills in what the API server and its controllers would."""

from berth.api.manifests.document import Document
from berth.api.manifests.files import documents_of, read_documents

__all__ = ["Document", "documents_of", "read_documents"]
