"""Watch every server's /readyz from the controller, and record when each one did not answer."""

from __future__ import annotations

import base64
import contextlib
import http.client
import itertools
import math
import ssl
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import yaml

from .lab import Lab

# When etcd's leader restarts, the servers that stay up hold or fail /readyz until there is a new one.
ELECTION_SECONDS = 10


@dataclass
class Outage:
    server: str
    seen: str
    began: float
    ended: float = math.inf
    port_closed: bool = False

    @property
    def is_election(self) -> bool:
        return not self.port_closed and self.ended - self.began < ELECTION_SECONDS

    def __str__(self) -> str:
        return f"{self.server} from {self.began:.1f} s to {self.ended:.1f} s ({self.seen})"


def overlaps(outages: list[Outage]) -> list[tuple[Outage, Outage]]:
    pairs = itertools.combinations([outage for outage in outages if not outage.is_election], 2)
    return [(a, b) for a, b in pairs if a.began < b.ended and b.began < a.ended]


def client_tls(kubeconfig: Path) -> ssl.SSLContext:
    config = yaml.safe_load(kubeconfig.read_text())
    user, cluster = config["users"][0]["user"], config["clusters"][0]["cluster"]
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    with tempfile.NamedTemporaryFile() as pair:
        pair.write(b"\n".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key")))
        pair.flush()
        context.load_cert_chain(pair.name)
    return context


def _probe(connection: http.client.HTTPSConnection) -> tuple[str, bool]:
    """Return what is wrong, if anything, and whether the port is closed.

    The connection is kept, since ten handshakes a second for each server would take half a core from the cluster.
    """
    was_open = connection.sock is not None
    try:
        connection.request("GET", "/readyz")
        with connection.getresponse() as response:
            response.read()
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        if was_open and not isinstance(error, TimeoutError):
            return _probe(connection)  # a server may close a connection at any time
        return repr(error), isinstance(error, ConnectionRefusedError)
    return "" if response.status == 200 else f"HTTP {response.status}", False


@contextlib.contextmanager
def polling(lab: Lab, servers: list[str]) -> Iterator[list[Outage]]:
    outages: list[Outage] = []
    tls, start, stop = client_tls(lab.kubeconfig), time.monotonic(), threading.Event()

    def watch(server: str) -> None:
        connection = http.client.HTTPSConnection(lab.hosts[server].address, 6443, timeout=5, context=tls)
        outage, last = None, False
        with lab.inside(), contextlib.closing(connection):
            while not last:
                last = stop.wait(0.1)
                asked = time.monotonic() - start
                fault, port_closed = _probe(connection)
                if fault:
                    if outage is None:
                        outage = Outage(server, fault, asked)
                        outages.append(outage)
                    outage.port_closed |= port_closed
                elif outage:
                    outage.ended, outage = asked, None

    with ThreadPoolExecutor(len(servers)) as pool:
        watchers = [pool.submit(watch, server) for server in servers]
        try:
            yield outages
        finally:
            stop.set()
    for watcher in watchers:
        watcher.result()
