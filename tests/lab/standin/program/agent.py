"""`k3s agent`, and the same work inside a server: prove who we are, get certificates, start the kubelet."""

from __future__ import annotations

import contextlib
import time

from . import credentials, pki, web
from .host import IDENTITY, Host, bracket, remembered
from .kubelet import Kubelet
from .network import Balancer
from .real_kubelet import RealKubelet
from .runtime import COMMIT, RUNTIME, VERSION, Fatal, every, log, notify_ready, retry, write

CERTIFICATES = {  # and the kubeconfig of each
    "serving-kubelet": None,
    "client-kubelet": "kubelet",
    "client-kube-proxy": "kubeproxy",
    "client-k3s-controller": "k3scontroller",
}


def run(config):
    host, token, server = Host(config), config.secret("token"), config.text("server")
    folder = config.data / "agent"
    if not token and not (folder / "client-kubelet.crt").exists():
        raise Fatal("--token is required")
    if not server:
        raise Fatal("--server is required")
    log("info", f"Starting k3s agent {VERSION} ({COMMIT})")
    web.check_url(server)
    loopback, port = "::1" if ":" in host.addresses[0] else "127.0.0.1", int(config.text("lb-server-port", "6444"))
    config.data.mkdir(parents=True, exist_ok=True)
    folder.mkdir(exist_ok=True, mode=0o700)
    balancer = Balancer(config.data, "k3s-agent-load-balancer", loopback, port, server)
    url = f"https://{bracket(loopback)}:{port}"

    @contextlib.contextmanager
    def failover():
        try:
            yield
        except OSError:
            balancer.move_on()
            raise

    introduce = failover()(lambda: web.introduce(url, token, "node"))
    client, authority = retry(introduce, f"Failed to validate connection to cluster at {server}", 1, "error")
    kubelet = _enrol(config, host, client, authority, url, failover)
    every(5, failover()(lambda: balancer.update(kubelet.api.get("/v1-k3s/apiservers"))))
    kubelet.start()
    log("info", "k3s agent is up and running")
    notify_ready()


def run_in_server(settings):
    authority = (settings.tls / "server-ca.crt").read_bytes()
    login = pki.b64(f"node:{credentials.passwords(settings)['node']}")
    client = web.Client(settings.url, web.tls(authority.decode()), {"Authorization": f"Basic {login}"})
    api_url = settings.api_url if settings.config.on("disable-apiserver") else settings.url
    _enrol(settings.config, settings.host, client, authority, api_url, contextlib.nullcontext).start()


def _enrol(config, host, client, authority, api_url, failover):
    folder = config.data / "agent"
    plain = client.context
    # A node that has joined before is known by its certificate, whatever its token.
    with contextlib.suppress(OSError):
        if config.shown[0] == "agent":
            stem = folder / "client-kubelet"
            client.context = web.tls(authority.decode(), pki.crt(stem), pki.key(stem))

    def attempt():
        try:
            with failover():
                return _fetch(folder, host, client)
        except OSError:
            if client.context is plain:
                time.sleep(1)
            client.context = plain
            raise

    cluster = retry(attempt, "Waiting to retrieve agent configuration; server is not ready")
    for name, file in CERTIFICATES.items():
        if file:
            write(folder / f"{file}.kubeconfig", pki.kubeconfig(api_url, folder / "server-ca", folder / name))
    api = web.Client(api_url, web.identity(folder / "server-ca", folder / "client-kubelet"))
    return (RealKubelet if RUNTIME else Kubelet)(config, host, cluster, api)


def _fetch(folder, host, client):
    try:
        cluster = client.get("/v1-k3s/config")
    except OSError as error:
        raise OSError(f"failed to retrieve configuration from server: {error}") from error
    for name in ("client-ca.crt", "server-ca.crt"):
        write(folder / name, client.read(f"/v1-k3s/{name}"))
    headers = {
        "k3s-Node-Name": host.name,
        "k3s-Node-Password": remembered("password", 16),
        "k3s-Node-IP": ",".join(host.addresses + host.external),
    }
    for name in CERTIFICATES:
        try:
            signed = client.read(f"/v1-k3s/{name}.crt", "POST", pki.signing_request(folder / name), headers)
        except web.Refused as error:
            if error.status != 403:
                raise
            raise OSError(
                f"{pki.crt(folder / name)}: Node password rejected, duplicate hostname or contents of "
                f"'{IDENTITY / 'password'}' may not match server node-passwd entry, try enabling a unique node name "
                "with the --with-node-id flag"
            ) from error
        write(pki.crt(folder / name), signed)
    return cluster
