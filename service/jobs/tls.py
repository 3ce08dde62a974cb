"""Mutual TLS for Dask's links, from one shared secret.

Whoever can reach a scheduler can run code on its workers. Every process derives the same key and
certificate from the secret and trusts nothing else, so there are no files to hand out.
"""

import hashlib
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from distributed.security import Security


def security_from(secret: str) -> Security:
    # Anyone who connects sees the certificate; scrypt makes guessing the secret from it slow.
    seed = hashlib.scrypt(secret.encode(), salt=b"wmelm cluster", n=2**14, r=8, p=1, dklen=32)
    key = Ed25519PrivateKey.from_private_bytes(seed)
    name = x509.Name.from_rfc4514_string("CN=wmelm cluster")
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=1,
        not_valid_before=datetime(2020, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(2120, 1, 1, tzinfo=UTC),
    ).sign(key, None)
    public = certificate.public_bytes(serialization.Encoding.PEM).decode()
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    ).decode()
    roles = ("client", "scheduler", "worker")
    return Security(
        require_encryption=True,
        tls_ca_file=public,
        **{f"tls_{role}_cert": public for role in roles},
        **{f"tls_{role}_key": private for role in roles},
    )
