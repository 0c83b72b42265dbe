import base64
import hashlib
import io
import ipaddress
import socket
import ssl
import threading
import time
from datetime import datetime, timedelta, timezone

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.download import Client, checked_url
from ansible_collections.keelson.k3s.plugins.module_utils.errors import KeelsonError
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def client(**environ):
    return Client(environ, pause=0)


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def with_login(url, login="ops:s3cr%2Ft"):
    return url.replace("://", f"://{login}@")


@pytest.fixture
def secure(serve, tmp_path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(timezone.utc)
    name = x509.Name.from_rfc4514_string("CN=mirror")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False)
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "mirror.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    server = serve(context)
    server.routes["/f"], server.ca = b"content", str(path)
    return server


def test_credentials_follow_redirects_to_their_own_origin_only(mirror, serve):
    other = serve()
    mirror.routes.update({"/a": f"{mirror.url}/b", "/b": f"{other.url}/c"})
    other.routes["/c"] = b"content"
    assert client().read(with_login(mirror.url) + "/a", 100) == b"content"
    assert [headers["Authorization"] for _, headers in mirror.requests] == [basic("ops:s3cr/t")] * 2
    assert other.requests[0][1]["Authorization"] is None


@pytest.mark.parametrize(("status", "requests"), [(401, 1), (404, 1), (503, 3)])
def test_a_status_is_named_without_credentials_and_retried_if_passing(mirror, status, requests):
    mirror.routes["/f?sig=s3cr"] = status
    with pytest.raises(KeelsonError, match=f"HTTP status {status}") as caught:
        client().read(with_login(mirror.url) + "/f?sig=s3cr", 100)
    assert "s3cr" not in str(caught.value)
    assert len(mirror.requests) == requests


def test_a_broken_transfer_starts_again(mirror):
    def cut_short(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 7\r\n\r\nxxx")

    mirror.routes["/f"] = [cut_short, b"content"]
    file = io.BytesIO()
    client().save(f"{mirror.url}/f", file, hashlib.sha256(b"content").hexdigest(), 100)
    assert file.getvalue() == b"content"


def test_a_trickle_meets_the_deadline(mirror):
    def trickle(handler):
        handler.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
        for _ in range(200):
            handler.wfile.write(b"x")
            time.sleep(0.05)

    mirror.routes["/f"] = trickle
    with pytest.raises(KeelsonError, match=r"within 0\.3 seconds"):
        Client({}, short_deadline=0.3).read(f"{mirror.url}/f", 1000)


@pytest.mark.parametrize("route", [b"x" * 11, lambda handler: handler.wfile.write(b"HTTP/1.0 200 OK\n\n" + b"x" * 11)])
def test_size_limit(mirror, route):
    mirror.routes["/f"] = route
    with pytest.raises(KeelsonError, match="limit of 10 bytes"):
        client().read(f"{mirror.url}/f", 10)


@pytest.mark.parametrize(("target", "cause"), [("/f", "redirects"), ("ftp://127.0.0.1/f", "other than an HTTP URL")])
def test_bad_redirects(mirror, target, cause):
    mirror.routes["/f"] = target
    with pytest.raises(KeelsonError, match=cause):
        client().read(f"{mirror.url}/f", 10)


def test_a_closed_port_is_a_tcp_failure():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(KeelsonError, match=r"TCP: .*refused"):
            client().read(f"http://127.0.0.1:{unused.getsockname()[1]}/f", 10)


def test_an_unknown_name_is_a_dns_failure(monkeypatch):
    def unknown(*_):  # a real look-up would leave this machine
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    with pytest.raises(KeelsonError, match=r"DNS: no address for mirror\.invalid"):
        client().read("https://mirror.invalid/f", 10)


def test_tls_is_verified_and_never_dropped(secure, mirror):
    with pytest.raises(KeelsonError, match=r"TLS: .*not trusted"):
        client().read(f"{secure.url}/f", 10)
    assert client(SSL_CERT_FILE=secure.ca).read(f"{secure.url}/f", 10) == b"content"
    secure.routes["/f"] = f"{mirror.url}/f"
    with pytest.raises(KeelsonError, match="without encryption"):
        client(SSL_CERT_FILE=secure.ca).read(f"{secure.url}/f", 10)


def test_https_goes_through_a_tunnel(secure, mirror):
    assert client(SSL_CERT_FILE=secure.ca, HTTPS_PROXY=with_login(mirror.url)).read(f"{secure.url}/f", 10) == b"content"
    assert mirror.requests[0][1]["Proxy-Authorization"] == basic("ops:s3cr/t")
    assert secure.requests[0][1]["Proxy-Authorization"] is None


@pytest.mark.parametrize(
    ("no_proxy", "body"),
    [("", b"proxied"), (".lan,27.0.0.1", b"proxied"), ("*", b"direct"), ("a, 127.0.0.0/8", b"direct")],
)
def test_no_proxy(mirror, serve, no_proxy, body):
    proxy = serve()
    mirror.routes["/f"], proxy.routes[f"{mirror.url}/f"] = b"direct", b"proxied"
    assert client(http_proxy=proxy.url[len("http://") :], NO_PROXY=no_proxy).read(f"{mirror.url}/f", 10) == body


@pytest.mark.parametrize(
    "url", ["ops:s3cr@host", "https://ops:s3cr/t@host", "https://ops:1#s3cr@host", "file:///x", ""]
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(KeelsonError, match="k3s_release_url") as caught:
        checked_url(url, "k3s_release_url")
    assert "s3cr" not in str(caught.value)


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_every_kind_of_redirect_is_followed(mirror, status):
    def moved(handler):
        handler.wfile.write(b"HTTP/1.0 %d Moved\r\nLocation: b c\r\n\r\n" % status)

    mirror.routes.update({"/a": moved, "/b%20c": b"content"})
    assert client().read(f"{mirror.url}/a", 10) == b"content"


def test_a_chunked_reply_must_be_whole(mirror):
    start = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\ncon\r\n"
    replies = (start, start + b"4\r\nte", start + b"4\r\ntent\r\n0\r\n\r\n")
    mirror.routes["/f"] = [lambda handler, reply=reply: handler.wfile.write(reply) for reply in replies]
    assert client().read(f"{mirror.url}/f", 10) == b"content"


@pytest.mark.parametrize(
    ("host", "asked"), [("[::1]", "[::1]:443"), ("b\u00fccher.invalid:8443", "xn--bcher-kva.invalid:8443")]
)
@pytest.mark.parametrize(("status", "requests"), [(407, 1), (502, 3)])
def test_a_proxys_refusal_of_a_tunnel_is_named(mirror, host, asked, status, requests):
    mirror.routes[asked] = status
    with pytest.raises(KeelsonError, match=f"HTTP status {status} from the proxy 127") as caught:
        client(https_proxy=with_login(mirror.url, "s3cr")).read(with_login(f"https://{host}/f"), 10)
    assert "s3cr" not in str(caught.value)
    seen = [
        (path, headers.get_all("Host"), headers["Proxy-Authorization"], headers["Authorization"])
        for path, headers in mirror.requests
    ]
    assert seen == [(asked, [asked], basic("s3cr:"), None)] * requests


def test_only_the_given_environment_chooses_the_proxy(mirror, serve, monkeypatch):
    proxy = serve()
    mirror.routes["/f"], proxy.routes[f"{mirror.url}/f"] = b"direct", b"proxied"
    monkeypatch.setenv("no_proxy", "*")
    assert client(http_proxy=proxy.url).read(f"{mirror.url}/f", 10) == b"proxied"


def test_a_slow_name_server_meets_the_deadline(monkeypatch):
    def slow(*_):
        time.sleep(5)
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", slow)
    began = time.monotonic()
    with pytest.raises(KeelsonError, match=r"within 0\.2 seconds"):
        Client({}, short_deadline=0.2).read("http://mirror.invalid/f", 10)
    assert time.monotonic() - began < 4


def test_the_deadline_names_the_last_failure_and_leaves_the_file_alone(mirror):
    released, hung_up = threading.Event(), threading.Event()

    def late(handler):
        released.wait(10)
        handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\nlate")
        handler.rfile.read()
        hung_up.set()

    mirror.routes["/f"] = [503, late]
    file = io.BytesIO(b"as it was")
    with pytest.raises(KeelsonError, match="within 1 seconds: HTTP status 503"):
        Client({}, pause=0, long_deadline=1).save(f"{mirror.url}/f", file, "", 100)
    released.set()
    assert hung_up.wait(10)
    assert file.getvalue() == b"as it was"
