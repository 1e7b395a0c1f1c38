"""Self-signed certificates, each its own authority."""

import shutil

import pytest

from tests.support.processes import run

needs_openssl = pytest.mark.skipif(not shutil.which("openssl"), reason="makes its certificate with openssl")


def self_signed(folder, subject="/CN=test"):
    """The certificate's file and its key's. It is good for 127.0.0.1, as a server or as a client."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    names = ("-subj", subject, "-addext", "subjectAltName=IP:127.0.0.1")
    run("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *names)
    return certificate, key
