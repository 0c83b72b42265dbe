"""A CA file that lacks its root is trusted as k3s trusts it, by each of the collection's clients."""

import http.server
import ssl
import subprocess
import sys
import threading

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.errors import NoAnswer
from ansible_collections.keelson.k3s.plugins.module_utils.kube.connection import connect
from ansible_collections.keelson.k3s.plugins.module_utils.node import web
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.vip import keepalived

from tests import pki

ROOT = pki.issue("the company's root")
OURS, SIBLING = (pki.issue(name, ROOT, is_ca=True) for name in ("k3s", "another department"))


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"{}")


def node_code(folder, port):
    return web.request(f"https://127.0.0.1:{port}/", web.tls(f"{folder}/server-ca.crt"))[0] == 200


def controller_code(folder, port):
    with connect({"host": f"127.0.0.1:{port}", "ca_cert": f"{folder}/server-ca.crt"}, use_proxy=False) as client:
        return client.rest.get("/version") == {}


def check_of_keepalived(folder, port):
    pki.issue("admin", OURS).write(folder / "client-admin")
    host = {"program": None, "openrc": False, "python": sys.executable}
    vip = keepalived.Vip.read({"k3s_vip": "192.0.2.100"})
    script = keepalived.service_files(vip, "eth0", port, str(folder), host)[keepalived.CHECK]["content"]
    return subprocess.run([sys.executable, "-IS", "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("client", [node_code, controller_code, check_of_keepalived])
@pytest.mark.parametrize("signer", [OURS, SIBLING], ids=["ours", "sibling"])
def test_only_a_server_under_that_very_ca_is_trusted(tmp_path, monkeypatch, client, signer):
    monkeypatch.setattr("time.sleep", lambda _: None)
    OURS.write(tmp_path / "server-ca")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue("k3s", signer, ["127.0.0.1"]).write(tmp_path / "leaf", signer))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            trusted = client(tmp_path, server.server_port)
        except NoAnswer:
            trusted = False
        finally:
            server.shutdown()
    assert trusted == (signer is OURS)
