"""`k3s secrets-encrypt`: the keys of Secrets, their stages, and the annotation of each server's stage."""

from __future__ import annotations

import hashlib
import json
import os
import time

from . import credentials, pki, web
from .network import failure
from .runtime import now, retry, write

ANNOTATION = "k3s.io/encryption-config-hash"
FINISHED = "reencrypt_finished"
_FOLLOWS = {"rotate": ["prepare"], "reencrypt_active": ["rotate"]}
_RELOADS = 'apiserver_encryption_config_controller_automatic_reloads_total{apiserver_id_hash="'


class Encryption:
    def __init__(self, settings, store, api):
        self.settings, self.store, self.api = settings, store, api
        self.file, self.state = (settings.cred / f"encryption-{name}.json" for name in ("config", "state"))
        self.node = f"/api/v1/nodes/{settings.host.name}"

    def announce(self):
        retry(lambda: self._annotate(self.state.read_text()), pause=1)

    def status(self, _):
        if not self.settings.config.on("secrets-encryption"):
            return {"stage": "", "activekey": ""}
        names, states = [f"AES-CBC {key['name']}" for key in self._keys()], self._states()
        agreement = {"hashmatch": True} if len(set(states.values())) == 1 else {"hasherror": "hash does not match"}
        stage = states.get(self.settings.host.name, "").partition("-")[0]
        return {"stage": stage, "activekey": "".join(names[:1]), "enable": bool(names), **agreement}

    def change(self, request):
        asked = json.loads(request.body)
        if asked.get("enable"):
            if self.file.exists():
                return failure(400, "the stand-in enables encryption only where there is no file")
            credentials.write_keys(self.settings, [])
            credentials.store(self.settings, self.store.client, override=True)
            return b""
        stage, status, keys = asked["stage"], self.status(None), self._keys()
        if not status.get("hashmatch") or status["stage"] not in _FOLLOWS.get(stage, ["start", FINISHED]):
            return failure(400, f"incorrect stage: {status['stage']}")
        if stage in ("prepare", "rotate_keys"):
            keys.append({"name": f"aescbckey-{now()}", "secret": pki.b64(os.urandom(32))})
        if stage in ("rotate", "rotate_keys"):
            keys.insert(0, keys.pop())
        if stage == "rotate_keys":
            self._reload(keys)
        if stage in ("reencrypt_active", "rotate_keys"):
            self._rewrite_secrets()
            keys, stage = keys[:1], FINISHED
        credentials.write_keys(self.settings, keys)
        write(self.state, f"{stage}-{hashlib.sha256(self.file.read_bytes()).hexdigest()}")
        self._annotate(self.state.read_text())
        credentials.store(self.settings, self.store.client, override=True)
        return b""

    def _keys(self):
        providers = json.loads(self.file.read_text())["resources"][0]["providers"]
        return providers[0].get("aescbc", {"keys": []})["keys"]

    def _states(self):
        nodes = (node["metadata"] for node in self.api.get("/api/v1/nodes")["items"])
        return {node["name"]: state for node in nodes if (state := node.get("annotations", {}).get(ANNOTATION))}

    def _annotate(self, state):
        return self.api.patch(self.node, {"metadata": {"annotations": {ANNOTATION: state}}})

    def _reload(self, keys):
        """The apiserver looks at the file once a minute."""

        def reloads():
            return [line for line in self.api.read("/metrics").decode().splitlines() if line.startswith(_RELOADS)]

        before = reloads()
        credentials.write_keys(self.settings, keys)
        while reloads() == before:
            time.sleep(2)

    def _rewrite_secrets(self):
        for secret in self.api.get("/api/v1/secrets")["items"]:
            path = "/api/v1/namespaces/{namespace}/secrets/{name}".format(**secret["metadata"])
            with web.tolerating(409):
                self.api.send("PUT", path, secret)
