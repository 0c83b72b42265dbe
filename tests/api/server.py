"""A real kube-apiserver, etcd and controller manager on loopback. There is no kubelet, so no pod ever runs."""

import base64
import contextlib
import datetime
import ipaddress
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.module_utils.kube.connection import connect
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from tests.lab.kube import binaries

ROOT = Path(__file__).parents[2]
OLDEST, NEWEST = "1.21", "1.34.3"
# For a slow test in which the version matters little.
oldest_is_long = pytest.mark.parametrize(
    "cluster", [pytest.param(OLDEST, marks=pytest.mark.long), NEWEST], indirect=True
)
RBAC = "rbac.authorization.k8s.io"
_AUDITED = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    # Logged on receipt, so a request is in the file before its answer is sent.
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "userGroups": ["audited"]}, {"level": "None"}],
}


_ports_given = set()


def free_port():
    """Never the same twice: the kernel may offer a port again before its server has started."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def eventually(condition, timeout=30):
    """Return the first true result of `condition`."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.1)
    return result


class Authority:
    def __init__(self):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"ca-{uuid.uuid4().hex[:8]}")])
        usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.pem = self._sign(self.name, self.key, x509.BasicConstraints(ca=True, path_length=None), usage)

    def issue(self, name, groups=()):
        """Return a certificate and its key, good for a client and for a server on loopback."""
        key = ec.generate_private_key(ec.SECP256R1())
        parts = [(NameOID.ORGANIZATION_NAME, group) for group in groups] + [(NameOID.COMMON_NAME, name)]
        names = [x509.DNSName("kubernetes"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        subject = x509.Name([x509.NameAttribute(*part) for part in parts])
        text = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
        )
        return self._sign(subject, key, x509.SubjectAlternativeName(names)), text.decode()

    def _sign(self, subject, key, *extensions):
        now, day = datetime.datetime.now(datetime.timezone.utc), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            self.name, subject, key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
        )
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, critical=isinstance(extension, x509.BasicConstraints))
        return builder.sign(self.key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()


class Cluster:
    """`client` is the test's own administrator, and is not audited. `kubeconfig` is the path of the product's."""

    def __init__(self, version, folder, stack):
        self.version, self.folder, self._stack = version, folder, stack
        self.authority = Authority()
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.kubeconfig = self._save("product", self.credentials("product", ["system:masters", "audited"]))
        own = self.credentials("test", ["system:masters"])
        self.client = stack.enter_context(connect({"kubeconfig": own}, use_proxy=False))
        self._start(self._save("test", own))

    def credentials(self, name, groups=("audited",), authority=None):
        """A kubeconfig as a mapping. One from another Authority is refused by the API."""
        certificate, key = (authority or self.authority).issue(name, groups)
        cluster = {"server": self.url, "certificate-authority-data": _b64(self.authority.pem)}
        user = {"client-certificate-data": _b64(certificate), "client-key-data": _b64(key)}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "default", "cluster": cluster}],
            "users": [{"name": "default", "user": user}],
            "contexts": [{"name": "default", "context": {"cluster": "default", "user": "default"}}],
            "current-context": "default",
        }

    def user(self, *rules):
        """The kubeconfig, as a mapping, of a new user who has only these ClusterRole rules."""
        name = f"limited-{uuid.uuid4().hex[:8]}"
        common = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name}}
        self.client.create({**common, "kind": "ClusterRole", "rules": list(rules)})
        binding = {
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": RBAC, "kind": "User", "name": name}],
        }
        self.client.create({**common, "kind": "ClusterRoleBinding", **binding})
        for rule in rules:
            eventually(lambda r=rule: self.allowed(name, r["verbs"][0], r["apiGroups"][0], r["resources"][0]))
        return self.credentials(name)

    def allowed(self, user, verb, group, resource, **attributes):
        """Ask for an access review. `attributes` may be namespace, name and subresource."""
        spec = {"user": user, "resourceAttributes": {"verb": verb, "group": group, "resource": resource, **attributes}}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "metadata": {}, "spec": spec}
        return self.client.create(review)["status"]["allowed"]

    @contextlib.contextmanager
    def requests(self, verbs=None):
        """Give a list that, after the block, holds the product's requests as `verb /path?query`."""
        found = []
        with (self.folder / "audit.log").open() as log:
            log.seek(0, os.SEEK_END)
            yield found
            events = map(json.loads, log)
            found.extend(f"{e['verb']} {e['requestURI']}" for e in events if verbs is None or e["verb"] in verbs)

    def writes(self):
        """`with cluster.writes() as sent: ...`, then `assert sent == []`."""
        return self.requests(("create", "update", "patch", "delete", "deletecollection", "post", "put"))

    def run(self, module, check=False, diff=False, environment=None, **arguments):
        """Run a module in its own Python, as Ansible would, and return its result, failed or not."""
        internal = {"_ansible_check_mode": check, "_ansible_diff": diff}
        given = {key: value for key, value in {"kubeconfig": self.kubeconfig, **arguments}.items() if value is not None}
        done = subprocess.run(
            [sys.executable, "-m", f"ansible_collections.keelson.k3s.plugins.modules.{module}"],
            input=json.dumps({"ANSIBLE_MODULE_ARGS": {**given, **internal}}),
            env={"PYTHONPATH": str(ROOT / "collections"), "HOME": str(self.folder), **(environment or {})},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.stdout.strip(), done.stderr
        return json.loads(done.stdout)

    def _save(self, name, content):
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return str(path)

    def _spawn(self, program, *flags):
        with (self.folder / f"{program}.log").open("w") as log:
            process = subprocess.Popen([binaries(self.version) / program, *flags], stdout=log, stderr=log, env={})
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process

    def _start(self, kubeconfig):
        certificate, key = map(self._save, ("server.crt", "server.key"), self.authority.issue("apiserver"))
        etcd = f"http://127.0.0.1:{free_port()}"
        self._spawn(
            "etcd",
            f"--data-dir={self.folder}/etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
        )
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=192.0.2.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self.port}",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={self._save('ca.crt', self.authority.pem)}",
            "--authorization-mode=RBAC",
            "--anonymous-auth=false",
            "--allow-privileged",
            "--service-cluster-ip-range=10.43.0.0/16",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--audit-policy-file={self._save('audit.json', _AUDITED)}",
            f"--audit-log-path={self.folder}/audit.log",
        )
        try:
            self.client.wait_ready(120)
        except KeelsonError as error:
            raise AssertionError((self.folder / "kube-apiserver.log").read_text()[-3000:]) from error
        (self.folder / "audit.log").touch()
        self.controller_manager = self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={kubeconfig}",
            f"--service-account-private-key-file={key}",
            "--leader-elect=false",
            "--secure-port=0",
            *(["--port=0"] if self.version == "1.21" else []),
            "--kube-api-qps=200",
            # Not the namespace controller, which would go on emptying a namespace that the next test has made anew.
            "--controllers=garbagecollector,serviceaccount,serviceaccount-token,deployment,replicaset,"
            "daemonset,job,endpoint,endpointslice,endpointslicemirroring,ttl-after-finished,clusterrole-aggregation",
        )


def _b64(text):
    return base64.b64encode(text.encode()).decode()
