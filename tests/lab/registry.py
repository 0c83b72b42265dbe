"""Debian's docker-registry on the lab's controller, with TLS and a password."""

from __future__ import annotations

import base64
import contextlib
import hashlib
import http.client
import json
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from tests import pki

from . import images, packages
from .base import LabError, wait_for
from .lab import Lab

USER, PASSWORD = "puller", "s3cret: #1 of the mirror"
_BCRYPT = "$2b$04$QFP4jB6B6OUchVRyAnxu1uh.BnjBA2fyIX4tonwJISCACYHAfcL7O"
_PORT = 5000
_OCI = "application/vnd.oci.image"


@dataclass
class Registry:
    lab: Lab
    ca: str
    log: Path

    @property
    def host(self) -> str:
        return f"{self.lab.address}:{_PORT}"

    def ask(self, method: str, path: str, body: bytes = b"", **headers: str) -> http.client.HTTPResponse:
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        context = ssl.create_default_context(cadata=self.ca)
        with self.lab.inside(), contextlib.closing(http.client.HTTPSConnection(self.host, context=context)) as server:
            server.request(method, path, body, {"Authorization": f"Basic {login}", **headers})
            response = server.getresponse()
            if response.status >= 300:
                raise LabError(f"The registry answered {method} {path} with {response.status}: {response.read()!r}")
        return response

    def push(self, name: str, tag: str, files: dict[str, bytes]) -> None:
        """Add an image of BusyBox and these files."""

        def upload(kind: str, content: bytes) -> dict[str, object]:
            digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
            place = urlsplit(self.ask("POST", f"/v2/{name}/blobs/uploads/").headers["Location"])
            self.ask("PUT", f"{place.path}?{place.query}&digest={digest}", content)
            return {"mediaType": f"{_OCI}.{kind}", "digest": digest, "size": len(content)}

        layers = [images.busybox_layer(), images.tar(files)]
        manifest = {
            "schemaVersion": 2,
            "config": upload("config.v1+json", images.config([], layers)),
            "layers": [upload("layer.v1.tar", layer) for layer in layers],
        }
        kind = {"Content-Type": f"{_OCI}.manifest.v1+json"}
        self.ask("PUT", f"/v2/{name}/manifests/{tag}", json.dumps(manifest).encode(), **kind)


@contextlib.contextmanager
def serving(lab: Lab) -> Iterator[Registry]:
    folder, authority = lab.folder / "registry", pki.issue("registry-ca")
    certificate, key = pki.issue("registry", authority, [lab.address]).write(folder / "server")
    (folder / "users").write_text(f"{USER}:{_BCRYPT}\n")
    registry = Registry(lab, authority.pem.decode(), folder / "log")
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": f"{folder}/images"}},
        "http": {"addr": registry.host, "tls": {"certificate": certificate, "key": key}},
        "auth": {"htpasswd": {"realm": "lab", "path": f"{folder}/users"}},
    }
    (folder / "config.yml").write_text(json.dumps(settings))

    def answers() -> object:
        with contextlib.suppress(OSError):
            return registry.ask("GET", "/v2/")
        return None

    argv = [packages.unpack("docker-registry") / "usr/bin/docker-registry", "serve", folder / "config.yml"]
    with registry.log.open("w") as log, lab.popen(argv, stdout=log, stderr=log) as process:
        try:
            if not wait_for(answers, 30):
                raise LabError(f"The registry did not start:\n{registry.log.read_text()}")
            yield registry
        finally:
            process.kill()
