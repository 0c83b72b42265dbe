import base64
import json

import pytest

from tests import pki

SERVER = {
    "server-ca": ["serving-kube-apiserver", "kube-scheduler/kube-scheduler"],
    "client-ca": ["client-admin", "client-controller", "client-scheduler", "client-kube-apiserver"],
    "request-header-ca": ["client-auth-proxy"],
    "etcd/server-ca": ["etcd/client", "etcd/server-client"],
    "etcd/peer-ca": ["etcd/peer-server-client"],
}
AGENT = {
    "server-ca": ["serving-kubelet"],
    "client-ca": ["client-kubelet", "client-kube-proxy", "client-k3s-controller"],
}


def b64(data):
    return base64.b64encode(data).decode()


class DataDir:
    """The certificates of a k3s node, laid out as k3s does."""

    def __init__(self, path, server=True):
        self.path, self.tls = path, path / "server/tls"
        self.cas = {name: pki.issue(f"k3s-{name}") for name in SERVER}
        for ca, leaves in AGENT.items():
            for name in leaves:
                self.leaf(f"agent/{name}", ca, names=["node-1", "192.0.2.1"])
            (path / f"agent/{ca}.crt").write_bytes(self.cas[ca].pem)
        for ca, leaves in SERVER.items() if server else ():
            self.cas[ca].write(self.tls / ca)
            for name in leaves:
                self.leaf(f"server/tls/{name}", ca)
        if server:
            self.listener()
            self.kubeconfig()

    def leaf(self, name, ca, **options):
        pki.issue(name, self.cas[ca], **options).write(self.path / name, self.cas[ca])

    def listener(self, annotations=None, ca="server-ca", **options):
        pair = pki.issue("k3s", self.cas[ca], **options)
        data = {"tls.crt": b64(pair.pem), "tls.key": b64(pair.key_pem)}
        (self.tls / "dynamic-cert.json").write_text(
            json.dumps({"metadata": {"annotations": annotations}, "data": data})
        )

    def kubeconfig(self, **options):
        pair = pki.issue("system:admin", self.cas["client-ca"], **options)
        (self.path / "server/cred").mkdir(exist_ok=True)
        (self.path / "server/cred/admin.kubeconfig").write_text(
            f"clusters:\n- cluster:\n    certificate-authority-data: {b64(self.cas['server-ca'].pem)}\n"
            f"users:\n- user:\n    client-certificate-data: {b64(pair.pem)}\n    client-key-data: {b64(pair.key_pem)}\n"
        )


@pytest.fixture
def data_dir(tmp_path):
    return lambda name="k3s", server=True: DataDir(tmp_path / name, server)
