"""A local HTTPS server that answers /v3/connect/config as Rancher 2.9 does, and signs real certificates."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests import pki

TOKEN = "registration-token-7f3a"
REGENERATE = "Regenerate-Kubelet-Certificate"


class Rancher:
    """Tests set the attributes. `root` is the folder on the node under which the plan's files lie."""

    def __init__(self, folder, root, address="127.0.0.1"):
        self.root, self.requests = root, []
        self.driver, self.nodes, self.cluster_exists = "rancherKubernetesEngine", {"worker-1"}, True
        self.generates, self.version, self.applied, self.takes_acknowledgements = True, 0, 0, True
        self.files, self.processes = {}, {}
        # Replies to give first: a status and a body, or a function of the handler.
        self.script = []
        self.ca = pki.issue("kube-ca")
        self.node = pki.issue("system:node", self.ca)
        # The one in the stored bundle, which a regeneration does not replace.
        self.kubelet = None
        self.cert_path, self.key_path = f"{root}/ssl/kube-kubelet.pem", f"{root}/ssl/kube-kubelet-key.pem"

        authority = pki.issue("rancher-ca")
        self.ca_path, _ = authority.write(folder / "rancher-ca")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pki.issue("rancher", authority, [address]).write(folder / "rancher"))
        self._server = ThreadingHTTPServer((address, 0), _Handler)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self._server.rancher = self
        self.url = f"https://{address}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def kubelet_flags(self):
        return [f"--tls-cert-file={self.cert_path}", f"--tls-private-key-file={self.key_path}"]

    def header(self, name):
        return [headers.get(name) for headers in self.requests]

    @property
    def params(self):
        return [json.loads(base64.b64decode(each, validate=True)) for each in self.header("X-API-Tunnel-Params")]

    def answer(self, headers):
        if not headers.get("X-API-Tunnel-Token"):
            return 401, ""
        if headers["X-API-Tunnel-Token"] != TOKEN:
            return 500, "cluster not found"
        if not self.cluster_exists:
            return 500, 'clusters.management.cattle.io "c-abcde" not found'
        params = self.params[-1]
        node = params["node"]
        if node["requestedHostname"] not in self.nodes:
            return 500, 'nodes.management.cattle.io "c-abcde/m-0123456789ab" not found\n'
        if self.driver != "rancherKubernetesEngine":
            return (404 if self.driver else 503), ""
        lagging = self.version != self.applied
        if "nodeVersion" in params and self.takes_acknowledgements:
            self.applied = params["nodeVersion"]
        kubelet = self.kubelet
        if self.generates and headers.get(REGENERATE) == "true":
            names = [node["requestedHostname"], *(node["customConfig"][key] for key in ("address", "internalAddress"))]
            kubelet = pki.issue("kube-kubelet", self.ca, list(filter(None, names)))
        files = [{"name": name, "contents": base64.b64encode(data).decode()} for name, data in self.files.items()]
        plan = {
            "clusterName": "c-abcde",
            "certs": json.dumps(self._bundle(kubelet)),
            "processes": self.processes or None,
            "files": files or None,
            "nodeVersion": self.version if lagging else 0,
            "agentCheckInterval": 35 if lagging else 120,
        }
        return 200, json.dumps(plan)

    def _bundle(self, kubelet):
        def entry(name, pair):
            paths = {"path": f"{self.root}/ssl/{name}.pem", "keyPath": f"{self.root}/ssl/{name}-key.pem"}
            return {"name": name, "CertPEM": pair.pem.decode(), "KeyPEM": pair.key_pem.decode(), **paths}

        config = {"config": "kind: Config\n", "configPath": f"{self.root}/ssl/kubecfg-kube-node.yaml"}
        return {
            "kube-ca": {**entry("kube-ca", self.ca), "KeyPEM": ""},
            "kube-node": {**entry("kube-node", self.node), **config},
            "kube-kubelet-other": {**entry("kube-kubelet-other", self.node), "name": ""},
            **({"kube-kubelet": entry("kube-kubelet", kubelet)} if kubelet else {}),
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        rancher = self.server.rancher
        rancher.requests.append(self.headers)
        if self.path != "/v3/connect/config":
            reply = 404, "404 page not found"
        else:
            reply = (rancher.script.pop(0) if rancher.script else None) or rancher.answer(self.headers)
        with contextlib.suppress(OSError):
            if callable(reply):
                reply(self)
                return
            status, body = reply
            self.send_response(status)
            self.send_header("Location", f"{rancher.url}/elsewhere")
            self.send_header("Content-Length", str(len(body.encode())))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, *_):
        pass
