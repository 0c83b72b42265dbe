"""Which S3 server gets a backup, and how it is spoken to."""

import base64
import hashlib
import http.server
import os
import ssl
import threading
import urllib.request
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from ansible_collections.keelson.k3s.plugins.plugin_utils.operations.backup import s3

from tests import pki

KEYS = {"etcd-s3-access-key": "k3s", "etcd-s3-secret-key": "of-k3s"}
MINIO = {"etcd-s3-endpoint": "minio:9000", "etcd-s3-region": "eu", "etcd-s3-session-token": "token", **KEYS}
WHERE = {"endpoint": "https://minio:9000", "region": "eu"}
INHERITED = {**WHERE, "access_key": "k3s", "secret_key": "of-k3s", "session_token": "token"}
OWN = {"access_key": "a", "secret_key": "b"}
CA = pki.issue("private CA")


class StrictBucket(http.server.BaseHTTPRequestHandler):
    """It has Object Lock, and a policy that allows listing only under `k3s/`."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if not parse_qs(urlsplit(self.path).query).get("prefix", [""])[0].startswith("k3s/"):
            return self.answer(403, "<Error><Code>AccessDenied</Code></Error>")
        return self.answer(200, "<ListBucketResult><Contents><Key>k3s/old</Key></Contents></ListBucketResult>")

    def do_HEAD(self):
        self.answer(403, "")

    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-MD5"] != base64.b64encode(hashlib.md5(body).digest()).decode():
            return self.answer(400, "<Error><Code>InvalidRequest</Code></Error>")
        self.server.received.append(len(body))
        return self.answer(200, "")

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(200, "<Result><UploadId>1</UploadId></Result>")

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in [each for each in os.environ if each.startswith("AWS_") or each.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), StrictBucket) as server:
        server.received = []
        server.config = {"etcd-s3-endpoint": f"127.0.0.1:{server.server_port}", "etcd-s3-insecure": True, **KEYS}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("", INHERITED),
        ({"ca_file": __file__}, {**INHERITED, "ca_file": __file__}),
        ("\ufeffRegion: 01\r\n", {**INHERITED, "region": "01"}),
        (OWN, {**WHERE, **OWN}),
        ({"endpoint": " MinIO:9000/ "}, {**INHERITED, "endpoint": "https://MinIO:9000/"}),
        ({"endpoint": "minio"}, {"endpoint": "https://minio"}),
        ({"endpoint": "s3.amazonaws.com", **OWN}, {"endpoint": "https://s3.amazonaws.com", **OWN}),
    ],
)
def test_settings_merge_and_the_servers_keys_go_only_to_its_endpoint(given, expected):
    assert s3.settings(given, MINIO) == expected


def test_an_endpoint_that_only_the_servers_disk_names_is_used():
    def where(inventory):
        server = SimpleNamespace(wanted=SimpleNamespace(config=inventory), on_disk=MINIO, survey={"token_files": {}})
        return s3.for_server({}, server)

    assert where({"etcd-s3": True}) == INHERITED
    assert where({"etcd-s3-endpoint": "other"}) == {"endpoint": "https://other"}


def test_keys_for_amazon_are_not_given_to_another_server():
    assert s3.settings({"endpoint": "minio"}, KEYS) == {"endpoint": "https://minio"}
    assert s3.settings({"endpoint": "s3.amazonaws.com:443"}, KEYS)["access_key"] == "k3s"


@pytest.mark.parametrize(
    ("given", "config", "message"),
    [
        ({"bucket": "b"}, {}, "has the key"),
        ({"access-key": "a"}, MINIO, "both"),
        ({"secret_key": "a"}, MINIO, "both"),
        ("text", {}, "not a mapping"),
        ({"bucket_lookup_type": "virtual"}, {}, "auto, dns and path"),
        ({}, {"etcd-s3-config-secret": "s3"}, "Set endpoint"),
        ({"ca_file": __file__}, {"etcd-s3-config-secret": "s3"}, "Set endpoint"),
    ],
)
def test_unclear_settings_are_refused(given, config, message):
    with pytest.raises(KeelsonError, match=message):
        s3.settings(given, config)


def test_a_named_endpoint_stands_in_for_the_secret_of_k3s():
    assert s3.settings({"endpoint": "minio"}, {"etcd-s3-config-secret": "s3"}) == {"endpoint": "https://minio"}


@pytest.mark.parametrize(
    ("endpoint", "lookup", "expected"),
    [
        ("s3.amazonaws.com", "", "https://backups.s3.eu-west-1.amazonaws.com/a"),
        ("store.test", "", "https://store.test/backups/a"),
        ("store.test", "DNS", "https://backups.store.test/a"),
        ("oss.aliyuncs.test", "auto", "https://backups.oss.aliyuncs.test/a"),
        ("oss.aliyuncs.test", "path", "https://oss.aliyuncs.test/backups/a"),
    ],
)
def test_addressing(endpoint, lookup, expected, monkeypatch):
    """The address is only worked out; nothing is sent."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
    config = {"etcd-s3-endpoint": endpoint, "etcd-s3-region": "eu-west-1", "etcd-s3-bucket-lookup-type": lookup, **KEYS}
    client = s3.Bucket("backups", s3.settings({}, config))._client

    def stop(request, **_):
        raise InterruptedError(request.url)

    client.meta.events.register("request-created.s3", stop)
    with pytest.raises(InterruptedError) as stopped:
        client.get_object(Bucket="backups", Key="a")
    assert str(stopped.value) == expected


def test_a_bucket_with_object_lock_and_a_narrow_policy_takes_backups(server, tmp_path):
    bucket = s3.Bucket("backups", s3.settings({}, server.config))
    assert bucket.look("k3s") == {"is_file": False, "names": ["old"]}
    with pytest.raises(KeelsonError, match="may not do that"):
        bucket.look("other")
    for size in (5, 9 << 20):
        (tmp_path / "bundle").write_bytes(os.urandom(size))
        bucket.put(str(tmp_path / "bundle"), "k3s/new")
    assert sorted(server.received) == [5, 1 << 20, 8 << 20]


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_a_private_ca_is_trusted_as_k3s_trusts_it_or_by_following_the_advice(server, tmp_path, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue("s3", CA, ["127.0.0.1"]).write(tmp_path / "s3"))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    right, wrong = CA.write(tmp_path / "ca")[0], pki.issue("other").write(tmp_path / "other")[0]

    def names(given, **keys):
        config = {**server.config, "etcd-s3-insecure": False, **keys}
        return s3.Bucket("backups", s3.settings(given, config, {"/etc/s3.pem": CA.pem.decode()})).look("k3s")["names"]

    with pytest.raises(KeelsonError, match="Give its CA as ca_file"):
        names({})
    assert names({"ca_file": right}) == ["old"]
    assert names({}, **{"etcd-s3-endpoint-ca": base64.b64encode(CA.pem).decode()}) == ["old"]
    assert names({}, **{"etcd-s3-endpoint-ca": "/etc/absent.pem /etc/s3.pem"}) == ["old"]
    assert names({}, **{"etcd-s3-skip-ssl-verify": "true"}) == ["old"]
    with pytest.raises(KeelsonError, match="not trusted"):
        names({"ca_file": wrong}, **{"etcd-s3-skip-ssl-verify": "true"})


def test_a_refusal_without_a_body_is_explained_too(server):
    bucket = s3.Bucket("backups", s3.settings({}, server.config))
    with pytest.raises(KeelsonError, match="These credentials may not"), bucket._explained("read"):
        bucket._client.head_object(Bucket="backups", Key="k3s/old")


def test_macos_is_never_asked_for_its_proxies(server, monkeypatch):
    def as_on_macos(function):
        def ask(*arguments):
            assert urllib.request.getproxies_environment(), "urllib would ask the system, which ends a forked worker"
            return function(*arguments)

        return ask

    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(s3, "sys", SimpleNamespace(platform="darwin"))
    for name in ("getproxies", "proxy_bypass"):
        monkeypatch.setattr(f"botocore.utils.{name}", as_on_macos(getattr(urllib.request, name)))
    assert s3.Bucket("backups", s3.settings({}, server.config)).look("k3s")["names"] == ["old"]
