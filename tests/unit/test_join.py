"""The probe before a join, against a server on loopback that notes the passwords it is sent."""

import hashlib
import http.server
import ssl
import threading

import pytest
from ansible_collections.keelson.k3s.plugins.module_utils.node.rollout import join

from tests import pki

ROOT, OTHER = pki.issue("root"), pki.issue("other")
BETWEEN = pki.issue("between", ROOT, is_ca=True)
STRANGER = pki.issue("stranger", OTHER, is_ca=True)
OF_THE_FILE = hashlib.sha256(ROOT.pem).hexdigest()
OF_THE_ROOT = hashlib.sha256(ssl.PEM_cert_to_DER_cert(ROOT.pem.decode())).hexdigest()


@pytest.mark.parametrize(
    ("signer", "served", "pin", "sent"),
    [
        (ROOT, [ROOT], OF_THE_FILE, True),
        (BETWEEN, [BETWEEN, ROOT], OF_THE_ROOT, True),
        (BETWEEN, [BETWEEN], hashlib.sha256(BETWEEN.pem).hexdigest(), True),
        (BETWEEN, [BETWEEN], "", True),
        (STRANGER, [STRANGER, ROOT], OF_THE_ROOT, False),
        (OTHER, [OTHER], "", True),
        (OTHER, [OTHER], OF_THE_FILE, False),
        (OTHER, [ROOT], OF_THE_FILE, False),
        (OTHER, [OTHER, ROOT], OF_THE_ROOT, False),
    ],
)
def test_the_password_goes_only_to_the_cluster_that_the_token_names(tmp_path, signer, served, pin, sent):
    seen = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append(self.headers["Authorization"])
            body = b"".join(each.pem for each in served)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue("k3s", signer, ["127.0.0.1"]).write(tmp_path / "leaf"))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        outcome = join.probe(f"https://127.0.0.1:{server.server_port}", {"Authorization": "secret"}, None, pin)
        server.shutdown()
    assert ("secret" in seen, outcome["trouble"] is None) == (sent, sent)
