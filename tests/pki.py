"""Real certificates for tests."""

import ipaddress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

PEM, DER = serialization.Encoding.PEM, serialization.Encoding.DER
KEYS = {
    "ec": lambda: ec.generate_private_key(ec.SECP256R1()),
    "rsa": lambda: rsa.generate_private_key(65537, 2048),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
}


def from_now(**delta):
    return datetime.now(timezone.utc).replace(microsecond=0) + timedelta(**delta)


@dataclass
class Pair:
    certificate: x509.Certificate
    key: object

    @property
    def pem(self):
        return self.certificate.public_bytes(PEM)

    @property
    def key_pem(self):
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())

    def write(self, stem, *chain):
        """Write STEM.crt and STEM.key, and return their paths."""
        stem.parent.mkdir(parents=True, exist_ok=True)
        paths = stem.with_name(f"{stem.name}.crt"), stem.with_name(f"{stem.name}.key")
        paths[0].write_bytes(b"".join(each.pem for each in (self, *chain)))
        paths[1].write_bytes(self.key_pem)
        return tuple(map(str, paths))


def issue(name, ca=None, names=(), end=None, start=None, kind="ec", is_ca=None):
    """A leaf of `ca`, or without it a CA."""
    key, is_ca = KEYS[kind](), ca is None if is_ca is None else is_ca
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer = ca.key if ca else key
    builder = x509.CertificateBuilder(
        ca.certificate.subject if ca else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        start or from_now(days=-400),
        end or from_now(days=3650 if is_ca else 365),
    )
    usage = x509.KeyUsage(True, False, False, False, False, is_ca, False, False, False)
    builder = builder.add_extension(x509.BasicConstraints(is_ca, None), True).add_extension(usage, True)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
    builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
    if names:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_alternative, names)), False)
    return Pair(_sign(builder, signer), key)


def redate(text, ca_key_text, end):
    """The same leaf, key and chain with another end."""
    old, *chain = x509.load_pem_x509_certificates(text)
    builder = x509.CertificateBuilder(
        old.issuer, old.subject, old.public_key(), x509.random_serial_number(), from_now(days=-400), end
    )
    for extension in old.extensions:
        builder = builder.add_extension(extension.value, extension.critical)
    new = _sign(builder, serialization.load_pem_private_key(ca_key_text, None))
    return b"".join(each.public_bytes(PEM) for each in (new, *chain))


def _sign(builder, key):
    return builder.sign(key, None if isinstance(key, ed25519.Ed25519PrivateKey) else hashes.SHA256())


def _alternative(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
