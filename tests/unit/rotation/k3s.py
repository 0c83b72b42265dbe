"""Servers that treat tokens and encryption keys as k3s's pkg/server/handlers does, each behind real HTTPS."""

import base64
import hashlib
import json
import sqlite3
import ssl
import threading
from contextlib import closing
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from ansible_collections.keelson.k3s.plugins.module_utils.node.profile import Profile

from tests import pki

TOKEN = "first-password"
FINISHED = "reencrypt_finished"
_AFTER = {"prepare": ("start", FINISHED), "rotate": ("prepare",), "reencrypt_active": ("rotate",)}


class Cluster:
    """`secrets` has the key with which each Secret is stored. `script` holds replies to give first, by path."""

    def __init__(self, folder, count, provider="aescbc", reloads=False, by_leader=False, user="server"):
        """From v1.28, an apiserver `reloads` its keys. Before v1.31, the last stage is done `by_leader`.

        Only `user` is answered: `node` in v1.22.5, and nobody in a version without the feature.
        """
        self.provider, self.reloads, self.by_leader, self.user = provider, reloads, by_leader, user
        self.secrets, self.script, self.stages, self.keys_made = {"old": "key-0"}, {}, [], 0
        self.token, self.pass_fails, self.ca = TOKEN, False, pki.issue("k3s-server-ca")
        self.servers = {f"s{n}": Server(self, folder / f"s{n}") for n in range(1, count + 1)}

    def close(self):
        for server in self.servers.values():
            server.stop()

    def work(self):
        """Each apiserver stores a Secret with its active key, and every one of them must be able to read them all."""
        for server in self.servers.values():
            self.secrets[f"of-{server.loaded[0]}"] = server.loaded[0]
        for name, server in self.servers.items():
            assert set(self.secrets.values()) <= set(server.loaded), f"{name} cannot read every Secret"


class Server:
    def __init__(self, cluster, path):
        self.cluster, self.path, self.cred = cluster, path, path / "server/cred"
        self.cred.mkdir(parents=True)
        (path / "server/db").mkdir()
        with closing(sqlite3.connect(path / "server/db/state.db")) as database:
            database.execute("create table kine (name text)")
        cluster.ca.write(path / "server/tls/server-ca")
        pki.issue("system:admin", cluster.ca).write(path / "server/tls/client-admin")
        self.write_passwords(TOKEN)
        self._store(["key-0"], "start")
        self.restart()
        self.restarts, self.owed = 0, False

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pki.issue("k3s", cluster.ca).write(path / "listener"))
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self._http.k3s = self
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        port = self._http.server_port
        self.profile = asdict(Profile("server", path.name, str(path), https_port=port, supervisor_port=port))

    def stop(self):
        self._http.shutdown()
        self._http.server_close()

    def restart(self):
        self._started_with, self.annotation = self.keys, (self.cred / "encryption-state.json").read_text()
        self.password = (self.cred / "passwd").read_text().partition(",")[0]
        self.restarts, self.owed = getattr(self, "restarts", 0) + 1, False

    @property
    def keys(self):
        """The active one first."""
        return [key["secret"] for key in json.loads((self.cred / "encryption-config.json").read_text())]

    @property
    def loaded(self):
        return self.keys if self.cluster.reloads else self._started_with

    def write_passwords(self, password):
        (self.cred / "passwd").write_text(f"{password},server,server,k3s:server\n{password},node,node,k3s:agent\n")

    def answer(self, method, path, authorization, body):
        cluster = self.cluster
        if replies := cluster.script.get(path):
            return replies.pop(0)
        if path.startswith("/api/v1/secrets?"):
            items = [{"metadata": {"namespace": "default", "name": name}} for name in cluster.secrets]
            return 200, {"metadata": {}, "items": items}
        if path.startswith("/api/v1/namespaces/default/secrets/"):
            cluster.secrets[body["metadata"]["name"]] = self.loaded[0]
            return 200, body
        if authorization != f"Basic {base64.b64encode(f'{cluster.user}:{self.password}'.encode()).decode()}":
            return 401, "not authorized"
        if (method, path) == ("PUT", "/v1-k3s/token"):
            cluster.token = body["newToken"]
            self.write_passwords(cluster.token)
            return 200, ""
        if (method, path) == ("GET", "/v1-k3s/encrypt/status"):
            agreement = {"hashmatch": True} if self._agree() else {"hasherror": "hash does not match between s1 and s2"}
            return 200, {"stage": self._stage(), "activekey": self.keys[0], "enable": True, **agreement}
        assert (method, path, body["force"], body["skip"]) == ("PUT", "/v1-k3s/encrypt/config", False, False)
        return self.advance(body["stage"])

    def advance(self, stage):
        cluster, keys = self.cluster, self.keys
        if not self._agree() or self._stage() not in _AFTER.get(stage, _AFTER["prepare"]):
            return 400, "incorrect stage"
        if cluster.provider == "secretbox" and stage != "rotate_keys":
            return 400, f"{stage} does not support secretbox key type, use rotate-keys instead"
        cluster.stages.append(stage)
        if stage in ("prepare", "rotate_keys"):
            cluster.keys_made += 1
            keys.append(f"key-{cluster.keys_made}")
        if stage in ("rotate", "rotate_keys"):
            keys.insert(0, keys.pop())
        if stage in ("prepare", "rotate"):
            self.annotation = self._store(keys, stage)
        elif cluster.pass_fails:  # it is never tried again, and only a restart takes the annotation back
            self.annotation = "reencrypt_active-0"
        else:
            cluster.secrets = dict.fromkeys(cluster.secrets, keys[0])
            writer = [*cluster.servers.values()][-1] if cluster.by_leader else self
            self.annotation = writer._store(keys[:-1], FINISHED)
        return 200, ""

    def _stage(self):
        return self.annotation.partition("-")[0]

    def _agree(self):
        return all(server.annotation == self.annotation for server in self.cluster.servers.values())

    def _store(self, keys, stage):
        text = json.dumps([{"secret": key} for key in keys])
        state = f"{stage}-{hashlib.sha256(text.encode()).hexdigest()}"
        (self.cred / "encryption-config.json").write_text(text)
        (self.cred / "encryption-state.json").write_text(state)
        return state


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length") or 0)) or "null")
        status, reply = self.server.k3s.answer(self.command, self.path, self.headers.get("Authorization"), body)
        data = (reply if isinstance(reply, str) else json.dumps(reply)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_PUT = do_GET

    def log_message(self, *_):
        pass
