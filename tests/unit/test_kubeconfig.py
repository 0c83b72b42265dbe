import base64
import contextlib
import ipaddress
import socket
import socketserver
import ssl
import threading
from datetime import datetime, timedelta, timezone

import pytest
import yaml
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.access import kubeconfig
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.unit.test_work_tree import added, git

PEM = serialization.Encoding.PEM
FOREIGN = """\
apiVersion: v1
kind: Config
current-context: work
preferences: {colors: true}
clusters:
- {name: work, cluster: {server: "https://work.invalid"}}
users:
- {name: work, user: {token: "1e3", password: 0644, as: 2026-01-01T00:00:00Z}}
contexts:
- {name: work, context: {cluster: work, user: work, namespace: "y"}}
"""


class Identity:
    def __init__(self, name, issuer=None, days=365, extension=None):
        self.key, self.name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={name}")
        issuer, now = issuer or self, datetime.now(timezone.utc)
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.key.public_key(), 1, now - timedelta(9), now + timedelta(days)
        ).add_extension(extension or x509.BasicConstraints(issuer is self, None), False)
        self.pem = builder.sign(issuer.key, hashes.SHA256()).public_bytes(PEM)
        self.key_pem = self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())


class Cluster:
    def __init__(self):
        self.server_ca, self.client_ca = Identity("server-ca"), Identity("client-ca")

    def admin(self, days=365):
        admin = Identity("system:admin", self.client_ca, days)
        ca, chain, key = (
            base64.b64encode(pem).decode()
            for pem in (self.server_ca.pem, admin.pem + self.client_ca.pem, admin.key_pem)
        )
        return f"""
            kind: Config
            clusters: [{{name: default, cluster: {{server: "https://[::1]:6443", certificate-authority-data: {ca}}}}}]
            users: [{{name: default, user: {{client-certificate-data: {chain}, client-key-data: {key}}}}}]
            contexts: [{{name: default, context: {{cluster: default, user: default}}}}]
        """


@pytest.fixture
def cluster():
    return Cluster()


@pytest.fixture
def listen(tmp_path_factory):
    def start(cluster):
        names = [x509.DNSName("kubernetes"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        serving = Identity("k3s", cluster.server_ca, extension=x509.SubjectAlternativeName(names))
        (path := tmp_path_factory.mktemp("tls") / "pair.pem").write_bytes(serving.pem + serving.key_pem)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)

        def greet(sock, *_):
            with contextlib.suppress(OSError):
                context.wrap_socket(sock, server_side=True).close()

        server = stack.enter_context(socketserver.TCPServer(("127.0.0.1", 0), greet))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server.server_address

    with contextlib.ExitStack() as stack:
        yield start


@pytest.fixture
def closed():
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock.getsockname()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "kube" / "edge.yaml"


@pytest.fixture
def deliver(cluster, listen, path):
    defaults = {"name": "edge", "candidates": [listen(cluster)], "sans": ["127.0.0.1"], "check_mode": False}

    def call(text=None, merge_into=None, **changes):
        options = {**defaults, "path": str(path), "merge_into": merge_into and str(merge_into), **changes}
        return kubeconfig.deliver(text or cluster.admin(), **options)

    return call


def load(path):
    return yaml.safe_load(path.read_text())


def test_written_once_and_privately(deliver, path):
    assert deliver(check_mode=True).changed
    assert not path.parent.exists()
    outcome = deliver()
    assert (outcome.changed, outcome.warnings, path.stat().st_mode & 0o777) == (True, [], 0o600)
    assert load(path)["contexts"] == [{"name": "edge", "context": {"cluster": "edge", "user": "edge"}}]
    assert (load(path)["current-context"], load(path)["clusters"][0]["cluster"]["server"]) == ("edge", outcome.server)
    before = path.read_bytes()
    assert not deliver().changed
    path.chmod(0o644)
    assert deliver().changed
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (before, 0o600)


@pytest.mark.parametrize(("held", "offered", "changed"), [(340, 365, False), (330, 365, True), (-1, 5, True)])
def test_renewal(deliver, cluster, held, offered, changed):
    deliver(cluster.admin(held))
    assert deliver(cluster.admin(offered)).changed is changed


def test_a_new_client_ca_or_a_wrong_key_replaces_the_certificate(deliver, cluster, path):
    deliver()
    cluster.client_ca = Identity("client-ca")
    assert deliver().changed
    key = load(path)["users"][0]["user"]["client-key-data"]
    path.write_text(path.read_text().replace(key, base64.b64encode(Identity("other").key_pem).decode()))
    assert deliver().changed


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("damage", [(b"\x02\x01\x01", b"\x02\x01\x00"), (b"\x30", b"\x31")], ids=["zero", "refused"])
def test_a_client_ca_with_serial_zero_causes_no_change_or_noise(deliver, cluster, damage):
    der = ssl.PEM_cert_to_DER_cert(cluster.client_ca.pem.decode())
    cluster.client_ca.pem = ssl.DER_cert_to_PEM_cert(der.replace(*damage, 1)).encode()
    deliver()
    assert not deliver().changed


def test_the_first_address_of_this_cluster_is_chosen_and_then_kept(deliver, cluster, listen, closed):
    first, second = listen(cluster), listen(cluster)
    assert deliver(candidates=[closed, listen(Cluster()), first, second]).server == f"https://127.0.0.1:{first[1]}"
    assert not deliver(candidates=[second, first]).changed
    assert deliver(candidates=[second]).server == f"https://127.0.0.1:{second[1]}"


def test_with_no_answer_the_cause_is_a_warning(deliver, listen, closed):
    stranger = listen(Cluster())
    outcome = deliver(candidates=[closed, stranger])
    assert outcome.server == f"https://127.0.0.1:{closed[1]}"
    assert "TCP: Connection refused" in outcome.warnings[0]
    assert "TLS: " in outcome.warnings[0]
    assert not deliver(candidates=[stranger, closed]).changed


def test_a_host_outside_the_certificate_gets_a_server_name(deliver, path):
    assert deliver(sans=[]).warnings == []
    assert load(path)["clusters"][0]["cluster"]["tls-server-name"] == "kubernetes"
    deliver()
    assert "tls-server-name" not in load(path)["clusters"][0]["cluster"]


def test_ipv6(deliver, closed, path):
    outcome = deliver(candidates=[("::FFFF:7f00:1", closed[1])], sans=["0::ffff:127.0.0.1"])
    assert outcome.server == f"https://[{ipaddress.ip_address('::ffff:7f00:1')}]:{closed[1]}"
    assert "tls-server-name" not in path.read_text()


def test_a_rename_keeps_the_users_namespace(deliver, path):
    deliver()
    path.write_text(path.read_text().replace("    user: edge", "    user: edge\n    namespace: shop"))
    assert not deliver().changed
    deliver(name="1e3")
    assert load(path)["contexts"] == [
        {"name": "1e3", "context": {"cluster": "1e3", "user": "1e3", "namespace": "shop"}}
    ]
    assert 'current-context: "1e3"' in path.read_text()


@pytest.mark.parametrize("text", [FOREIGN, "notes", "a: b", "token: [s3cr", "kind: Config\nusers: s3cr", "\0"])
def test_a_foreign_file_is_never_overwritten(deliver, path, text):
    path.parent.mkdir()
    path.write_text(text)
    with pytest.raises(KeelsonError, match="never overwritten") as caught:
        deliver()
    assert kubeconfig.problems(str(path), None) == [str(caught.value)]
    assert "s3cr" not in str(caught.value)
    assert path.read_text() == text


def test_our_files_for_earlier_clusters_are_kept(deliver, path):
    earlier = []
    for _ in range(3):
        deliver(Cluster().admin())
        earlier.append(path.read_bytes())
    backups = sorted(path.parent.glob("*.bak"))
    assert [(file.read_bytes(), file.stat().st_mode & 0o777) for file in backups] == [
        (old, 0o600) for old in earlier[:2]
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_merge_loses_nothing(deliver, tmp_path, path, encoding):
    original = f"# mine\n{FOREIGN}".replace("\n", "\r\n").encode(encoding)
    (real := tmp_path / "real").write_bytes(original)
    (target := tmp_path / "config").symlink_to(real)
    deliver(merge_into=target)
    merged = load(real)
    for section in ("clusters", "users", "contexts"):
        assert merged[section].pop() == load(path)[section][0]
    assert merged == yaml.safe_load(FOREIGN)
    for spelling in ('token: "1e3"', "password: 0644", "as: 2026-01-01T00:00:00Z", 'namespace: "y"'):
        assert spelling in real.read_text()
    assert (tmp_path / "config.1.bak").read_bytes() == original
    assert not deliver(merge_into=target).changed


def test_a_merge_refuses_a_taken_name_but_replaces_our_own(deliver, tmp_path, path):
    (target := tmp_path / "config").write_text(FOREIGN)
    with pytest.raises(KeelsonError, match="belongs to another cluster"):
        deliver(merge_into=target, name="work")
    assert (target.read_text(), path.exists()) == (FOREIGN, False)
    deliver(Cluster().admin(), merge_into=target)
    deliver(merge_into=target)
    assert load(target)["clusters"][1:] == load(path)["clusters"]


def test_problems_are_told_together(tmp_path, path):
    (broken := tmp_path / "config").write_text(FOREIGN + "users: []\n")
    unwritable, unparsable = kubeconfig.problems(str(broken / "edge.yaml"), str(broken))
    assert "not a writable folder" in unwritable
    assert "not valid YAML" in unparsable
    assert "both" in kubeconfig.problems(str(path), str(path))[0]
    assert "not a regular file" in kubeconfig.problems(str(tmp_path), None)[0]
    assert kubeconfig.problems(str(path), "") == []


def test_git_cannot_take_it_nor_the_file_that_it_replaced(deliver, path, tmp_path):
    git(tmp_path, "init")
    deliver(Cluster().admin())
    deliver(merge_into=tmp_path / "config")
    assert (len(list(path.parent.glob("*.bak"))), added(tmp_path)) == (1, [])
