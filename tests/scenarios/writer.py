"""Writes to the API all the while, and remembers what was acknowledged."""

import base64
import contextlib
import http.client
import itertools
import json
import threading
import uuid

from tests.lab import poller
from tests.lab.base import wait_for

KINDS = ("configmaps", "secrets")


def _data(kind, name):
    return {"text": base64.b64encode(name.encode()).decode() if kind == "secrets" else name}


class Writer:
    """Creates a ConfigMap or a Secret a few times a second, on each server in turn."""

    def __init__(self, site, servers):
        # Pairs of a kind and a name, in the order of their acknowledgement.
        self.acknowledged = []
        self._site, self._tls = site, poller.client_tls(site.lab.kubeconfig)
        self._addresses = [site.lab.hosts[name].address for name in servers]
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._write)

    def __enter__(self):
        self._thread.start()
        if not self.writes_again():
            self.__exit__()
            raise AssertionError("The cluster accepted no write, even before the operation.")
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def writes_again(self):
        """Wait until both kinds have been acknowledged once more."""
        count = len(self.acknowledged)
        return wait_for(lambda: {kind for kind, _ in self.acknowledged[count:]} == set(KINDS), 60)

    def lost(self, server):
        """Return the acknowledged writes that this server lacks, or has with other contents."""
        written = list(self.acknowledged)
        there = {kind: self._site.get(kind, server=server) for kind in KINDS}
        return [(kind, name) for kind, name in written if there[kind].get(name, {}).get("data") != _data(kind, name)]

    def _write(self):
        with self._site.lab.inside():
            for address, kind in itertools.cycle(itertools.product(self._addresses, KINDS)):
                if self._stop.wait(0.3):
                    return
                name = f"written-{uuid.uuid4()}"
                body = json.dumps({"metadata": {"name": name}, "data": _data(kind, name)})
                connection = http.client.HTTPSConnection(address, 6443, timeout=2, context=self._tls)
                with contextlib.suppress(OSError, http.client.HTTPException), contextlib.closing(connection):
                    headers = {"Content-Type": "application/json"}
                    connection.request("POST", f"/api/v1/namespaces/default/{kind}", body, headers)
                    if connection.getresponse().status == 201:
                        self.acknowledged.append((kind, name))
