"""Run etcd, and talk to it through its JSON gateway."""

from __future__ import annotations

import base64
import secrets

from . import web
from .pki import b64
from .runtime import Child, retry

PRIVATE_URL, PRIVATE_PEER_URL = "http://127.0.0.1:2399", "http://127.0.0.1:2400"
COMMON = {
    "logger": "zap",
    "log-level": "error",
    "log-outputs": "stderr",
    "snapshot-count": 10000,
    "heartbeat-interval": 300,
    "election-timeout": 3000,
}


class Etcd:
    def __init__(self, urls, context=None):
        self.urls, self.context = list(urls), context

    def call(self, path, **document):
        for url in self.urls:
            try:
                return web.Client(url, self.context).send("POST", f"/v3/{path}", document, timeout=5)
            except OSError:
                if url == self.urls[-1]:
                    raise
        raise OSError("etcdclient: no available endpoints")

    def range(self, prefix):
        found = self.call("kv/range", key=b64(prefix), range_end=b64(prefix.encode() + b"\xff")).get("kvs", [])
        return {base64.b64decode(item["key"]).decode(): base64.b64decode(item.get("value", "")) for item in found}

    def put(self, key, value):
        self.call("kv/put", key=b64(key), value=b64(value))

    def delete(self, key):
        self.call("kv/deleterange", key=b64(key))

    def create(self, key, value):
        absent = {"key": b64(key), "target": "CREATE", "result": "EQUAL", "create_revision": 0}
        put = {"request_put": {"key": b64(key), "value": b64(value)}}
        return self.call("kv/txn", compare=[absent], success=[put]).get("succeeded", False)

    def members(self):
        return [{**member, "ID": int(member["ID"])} for member in self.call("cluster/member/list")["members"]]

    def member(self, action, **document):
        return self.call(f"cluster/member/{action}", **document)

    def status(self):
        return self.call("maintenance/status")

    def require_voter(self):
        status = self.status()
        if status.get("isLearner"):
            raise OSError("this server has not yet been promoted from learner to voting member")
        if not status.get("leader"):
            raise OSError("etcdserver: no leader")


def start_private(folder, name="default", alone=False):
    """Start a single etcd that only this host can reach. `alone` makes it forget any other members."""
    options = {
        **COMMON,
        "name": name,
        "data-dir": folder,
        "heartbeat-interval": 100,
        "election-timeout": 500,
        "listen-client-urls": PRIVATE_URL,
        "advertise-client-urls": PRIVATE_URL,
        "listen-peer-urls": PRIVATE_PEER_URL,
        "initial-advertise-peer-urls": PRIVATE_PEER_URL,
        "initial-cluster": f"{name}={PRIVATE_PEER_URL}",
        "initial-cluster-token": secrets.token_hex(8),
        "force-new-cluster": str(alone).lower(),
    }
    child = Child("etcd", [f"--{key}={value}" for key, value in options.items()], grace=2)
    client = Etcd([PRIVATE_URL])
    retry(client.require_voter, pause=0.1)
    return child, client
