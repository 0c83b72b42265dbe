"""Certificates, tokens and kubeconfigs. A certificate is named by its path without `.crt` or `.key`."""

from __future__ import annotations

import base64
import datetime
import hashlib
import ipaddress
import os
import re
import time
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from .runtime import Fatal, log, write

CLIENT, SERVER = [ExtendedKeyUsageOID.CLIENT_AUTH], [ExtendedKeyUsageOID.SERVER_AUTH]
PEM = serialization.Encoding.PEM
WINDOW = datetime.timedelta(days=120)


def crt(stem):
    return Path(f"{stem}.crt")


def key(stem):
    return Path(f"{stem}.key")


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def _now():
    return datetime.datetime.now(datetime.timezone.utc)


def key_text(private):
    return private.private_bytes(PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def ensure_key(stem, fresh=False):
    if fresh or not key(stem).exists():
        write(key(stem), key_text(rsa.generate_private_key(65537, 2048) if stem.name == "service" else new_key()))
    return serialization.load_pem_private_key(key(stem).read_bytes(), None)


def load(stem):
    return x509.load_pem_x509_certificate(crt(stem).read_bytes())


def _name(common, groups=()):
    parts = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*parts, x509.NameAttribute(NameOID.COMMON_NAME, common, _validate=False)])


def _builder(subject, issuer, public, start, days, is_ca):
    usage = x509.KeyUsage(True, False, True, False, False, is_ca, False, False, False)
    end = _now() + datetime.timedelta(days=days)
    builder = x509.CertificateBuilder(issuer, subject, public, x509.random_serial_number() >> 96, start, end)
    return builder.add_extension(usage, True)


def ensure_authority(stem, common):
    if crt(stem).exists() and key(stem).exists():
        return
    private, name = ensure_key(stem), _name(f"{common}-ca@{int(time.time())}")
    builder = _builder(name, name, private.public_key(), _now(), 3650, True)
    builder = builder.add_extension(x509.BasicConstraints(True, None), True)
    builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(private.public_key()), False)
    write(crt(stem), builder.sign(private, hashes.SHA256()).public_bytes(PEM), 0o644)


def _alternative(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def names_of(certificate):
    found = [item.value for item in certificate.extensions if isinstance(item.value, x509.SubjectAlternativeName)]
    return [str(name.value) for names in found for name in names]


def sign(authority, public, common, groups=(), usages=CLIENT, names=()):
    """Return a leaf followed by its CA."""
    issuer, private = load(authority), ensure_key(authority)
    days = int(os.environ.get("CATTLE_NEW_SIGNED_CERT_EXPIRATION_DAYS") or 365)
    builder = _builder(_name(common, groups), issuer.subject, public, issuer.not_valid_before_utc, days, False)
    builder = builder.add_extension(x509.ExtendedKeyUsage(usages), False)
    builder = builder.add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(private.public_key()), False)
    if names:
        unique = dict.fromkeys(_alternative(name) for name in names if name)
        builder = builder.add_extension(x509.SubjectAlternativeName(unique), False)
    leaf = builder.sign(private, hashes.SHA256())
    log("info", f"certificate {leaf.subject.rfc4514_string()} signed by {issuer.subject.rfc4514_string()}")
    return leaf.public_bytes(PEM) + crt(authority).read_bytes()


def is_good(text, authority, names=()):
    """Tell whether a leaf is this CA's, outside the renewal window, and has these names."""
    try:
        leaf = x509.load_pem_x509_certificate(text)
        leaf.verify_directly_issued_by(load(authority))
    except (ValueError, InvalidSignature):
        return False
    wanted = {str(_alternative(name).value) for name in names if name}
    return leaf.not_valid_after_utc > _now() + WINDOW and wanted <= set(names_of(leaf))


def ensure_leaf(stem, authority, common, groups=(), usages=CLIENT, names=()):
    if not (key(stem).exists() and crt(stem).exists() and is_good(crt(stem).read_bytes(), authority, names)):
        public = ensure_key(stem, fresh=True).public_key()
        write(crt(stem), sign(authority, public, common, groups, usages, names), 0o644)


def signing_request(stem):
    builder = x509.CertificateSigningRequestBuilder().subject_name(x509.Name([]))
    return builder.sign(ensure_key(stem), hashes.SHA256()).public_bytes(serialization.Encoding.DER)


def ca_hash(text):
    chain = x509.load_pem_x509_certificates(text)
    roots = [certificate for certificate in chain[1:] if certificate.subject == certificate.issuer]
    return roots[0].fingerprint(hashes.SHA256()).hex() if roots else hashlib.sha256(text).hexdigest()


def is_bootstrap_token(text):
    return bool(re.fullmatch(r"[a-z0-9]{6}\.[a-z0-9]{16}", text))


def parse_token(token):
    """Return the CA hash, which may be empty, and the password."""
    if not token.startswith("K10"):
        return "", token
    digest, separator, rest = token[3:].partition("::")
    if not separator:
        digest, rest = "", digest
    if len(digest) not in (0, 64):
        raise Fatal("invalid token CA hash length")
    password = rest if is_bootstrap_token(rest) else rest.partition(":")[2]
    if not password:
        raise Fatal("invalid token format")
    return digest, password


def kubeconfig(url, authority, client, embed=False):
    def field(name, path):
        return {f"{name}-data": b64(path.read_bytes())} if embed else {name: str(path)}

    cluster, user = ("default", "default") if embed else ("local", "user")
    context = "default" if embed else "Default"
    credentials = {**field("client-certificate", crt(client)), **field("client-key", key(client))}
    document = {
        "apiVersion": "v1",
        "clusters": [{"cluster": {"server": url, **field("certificate-authority", crt(authority))}, "name": cluster}],
        "contexts": [{"context": {"cluster": cluster, "user": user}, "name": context}],
        "current-context": context,
        "kind": "Config",
        "users": [{"name": user, "user": credentials}],
    }
    return yaml.safe_dump(document)
