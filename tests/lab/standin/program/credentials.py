"""A server's `tls` and `cred` folders, and the copy of their shared part that the datastore keeps."""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import json
import os
import secrets
from datetime import datetime, timezone

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from . import pki
from .runtime import Fatal, link, log, write

AUTHORITIES = {
    "client-ca": "k3s-client",
    "server-ca": "k3s-server",
    "request-header-ca": "k3s-request-header",
    "etcd/server-ca": "etcd-server",
    "etcd/peer-ca": "etcd-peer",
}
CLIENTS = {  # certificate: its kubeconfig, user and groups
    "client-admin": ("admin", "system:admin", ["system:masters"]),
    "client-supervisor": ("supervisor", "system:k3s-supervisor", ["system:masters"]),
    "client-controller": ("controller", "system:kube-controller-manager", []),
    "client-scheduler": ("scheduler", "system:kube-scheduler", []),
    "client-kube-apiserver": ("api-server", "system:apiserver", ["system:masters"]),
    "client-k3s-cloud-controller": ("cloud-controller", "k3s-cloud-controller-manager", []),
}
KEYS = "cred/encryption-config.json"
SHARED = [f"tls/{name}.{kind}" for name in AUTHORITIES for kind in ("crt", "key")]
SHARED += ["tls/service.key", "cred/ipsec.psk", KEYS, "cred/encryption-state.json"]
# What k3s calls those files in the datastore, in the same order.
FIELDS = [
    f"{name}CA{end}" for name in ("Client", "Server", "RequestHeader", "ETCDServer", "ETCDPeer") for end in ("", "Key")
]
FIELDS += ["ServiceKey", "IPSECKey", "EncryptionConfig", "EncryptionHash"]
_STORED = [*zip(SHARED, FIELDS), ("cred/passwd", "PasswdFile")]


def has_authorities(settings):
    return all((settings.root / name).exists() for name in SHARED[:-2])


def generate(settings):
    """Make what is missing, and reissue each leaf that is near its end or lacks a name."""
    tls, cred = settings.tls, settings.cred
    for folder in (settings.root, tls, cred):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    for name, common in AUTHORITIES.items():
        pki.ensure_authority(tls / name, common)
    for name in ("client-ca", "server-ca"):
        write(tls / f"{name}.nochain.crt", pki.load(tls / name).public_bytes(pki.PEM), 0o644)
    for name, (file, user, groups) in CLIENTS.items():
        pki.ensure_leaf(tls / name, tls / "client-ca", user, groups)
        write(cred / f"{file}.kubeconfig", pki.kubeconfig(settings.api_url, tls / "server-ca", tls / name))
    for name in ("client-kubelet", "serving-kubelet", "client-kube-proxy", "client-k3s-controller"):
        pki.ensure_key(tls / name)
    write(tls / "service.current.key", pki.key_text(pki.ensure_key(tls / "service")))
    serving = tls / "serving-kube-apiserver"
    pki.ensure_leaf(serving, tls / "server-ca", "kube-apiserver", (), pki.SERVER, settings.api_sans)
    for name in ("kube-scheduler", "kube-controller-manager"):
        pki.ensure_leaf(tls / name / name, tls / "server-ca", name, (), pki.SERVER, ["localhost", "127.0.0.1", "::1"])
    pki.ensure_leaf(tls / "client-auth-proxy", tls / "request-header-ca", "system:auth-proxy")
    etcd, both, names = tls / "etcd", pki.SERVER + pki.CLIENT, ["kine.sock", *settings.sans]
    pki.ensure_leaf(etcd / "client", etcd / "server-ca", "etcd-client")
    pki.ensure_leaf(etcd / "peer-server-client", etcd / "peer-ca", "etcd-peer", (), both, names)
    if not settings.config.on("disable-etcd"):
        pki.ensure_leaf(etcd / "server-client", etcd / "server-ca", "etcd-server", (), both, names)
    if not (cred / "ipsec.psk").exists():
        write(cred / "ipsec.psk", secrets.token_hex(48) + "\n")
    keys, state = cred / "encryption-config.json", cred / "encryption-state.json"
    if settings.config.on("secrets-encryption"):
        if not keys.exists():
            write_keys(settings, [{"name": "aescbckey", "secret": pki.b64(os.urandom(32))}])
        if not state.exists():
            write(state, f"start-{hashlib.sha256(keys.read_bytes()).hexdigest()}")


def write_keys(settings, keys):
    providers = [*([{"aescbc": {"keys": keys}}] if keys else []), {"identity": {}}]
    head = {"kind": "EncryptionConfiguration", "apiVersion": "apiserver.config.k8s.io/v1"}
    resources = [{"resources": ["secrets"], "providers": providers}]
    write(settings.cred / "encryption-config.json", json.dumps({**head, "resources": resources}))


def saved_password(settings):
    if (settings.root / "token").exists():
        return pki.parse_token((settings.root / "token").read_text().strip())[1]
    return ""


def passwords(settings):
    node = settings.agent_token
    if node.startswith("K10") and "::node:" in node:
        node = node.partition("::node:")[2]
    return {"node": node or settings.password, "server": settings.password}


def write_tokens(settings):
    users, table = passwords(settings), io.StringIO()
    rows = [(users[user], user, user, f"k3s:{role}") for user, role in (("node", "agent"), ("server", "server"))]
    csv.writer(table, lineterminator="\n").writerows(rows)
    path = settings.cred / "passwd"
    if not path.exists() or path.read_bytes() != table.getvalue().encode():
        write(path, table.getvalue())
    digest = pki.ca_hash((settings.tls / "server-ca.crt").read_bytes())
    write(settings.root / "token", f"K10{digest}::server:{users['server']}\n")
    link(settings.root / "node-token", settings.root / "token")
    if users["node"] == users["server"]:
        link(settings.root / "agent-token", settings.root / "token")
    else:
        write(settings.root / "agent-token", f"K10{digest}::node:{users['node']}\n")


def collect(settings):
    paths = {name: settings.root / name for name in SHARED if (settings.root / name).exists()}
    return {name: {"Timestamp": path.stat().st_mtime, "Content": path.read_text()} for name, path in paths.items()}


def adopt(settings, files, force=False):
    """Bring the disk in line with the cluster's copy, unless the disk's is the newer."""
    ours = collect(settings)
    different = [
        name for name in SHARED if name in files and ours.get(name, {}).get("Content") != files[name]["Content"]
    ]
    newer = [name for name in different if name in ours and ours[name]["Timestamp"] >= files[name]["Timestamp"] + 3]
    if newer and not force:
        raise _newer_than_datastore(settings, newer)
    for name in different:
        write(settings.root / name, files[name]["Content"])
        os.utime(settings.root / name, (files[name]["Timestamp"],) * 2)
    return bool(different)


def _newer_than_datastore(settings, names):
    return Fatal(
        f"{', '.join(str(settings.root / name) for name in names)} newer than datastore and could cause a cluster "
        "outage. Remove the file(s) from disk and restart to be recreated from datastore."
    )


def password_file(settings):
    path = settings.cred / "passwd"
    return _decoded(_encoded(path)) if path.exists() else None


def compare_passwords(settings, at_start, files):
    """Exit if the password file was newer than the datastore's at the start, before the settings were put in it."""
    theirs = files.get("cred/passwd")
    if at_start and theirs and at_start["Content"] != theirs["Content"]:
        if at_start["Timestamp"] >= theirs["Timestamp"] + 3:
            write(settings.cred / "passwd", at_start["Content"])
            raise _newer_than_datastore(settings, ["cred/passwd"])
        os.utime(settings.cred / "passwd")  # k3s takes the datastore's, and writes its own over it


def storage_key(password):
    return f"/bootstrap/{hashlib.sha256(password.encode()).hexdigest()[:12]}"


def _cipher(password, salt):
    return AESGCM(hashlib.pbkdf2_hmac("sha1", password.encode(), salt, 4096, 32))


def stored(settings, etcd):
    """Return the files that the datastore holds under our token, or None for a new datastore."""
    found = etcd.range("/bootstrap/")
    if not found:
        return None
    if storage_key(settings.password) not in found:
        raise Fatal(
            "preparing server: failed to bootstrap cluster data: "
            "bootstrap data already found and encrypted with different token"
        )
    salt, _, text = found[storage_key(settings.password)].partition(b":")
    sealed = base64.b64decode(text)
    fields = json.loads(_cipher(settings.password, salt).decrypt(sealed[:12], sealed[12:], None))
    return {name: _decoded(fields[field]) for name, field in _STORED if field in fields}


def _decoded(file):
    written = datetime.fromisoformat(file["Timestamp"]).timestamp()
    return {"Timestamp": written, "Content": base64.b64decode(file["Content"]).decode()}


def _encoded(path):
    written = datetime.fromtimestamp(path.stat().st_mtime, timezone.utc).isoformat()
    return {"Timestamp": written, "Content": pki.b64(path.read_bytes())}


def store(settings, etcd, override=False):
    """Save our files, unless another server was first and they are not to `override`. Tell whether they were saved."""
    log("info", "Saving cluster bootstrap data to datastore")
    salt, nonce = secrets.token_hex(8).encode(), os.urandom(12)
    paths = {field: settings.root / name for name, field in _STORED}
    fields = {field: _encoded(path) for field, path in paths.items() if path.exists()}
    sealed = nonce + _cipher(settings.password, salt).encrypt(nonce, json.dumps(fields).encode(), None)
    key, value = storage_key(settings.password), salt + b":" + base64.b64encode(sealed)
    if override:
        etcd.put(key, value)
    return override or etcd.create(key, value)
