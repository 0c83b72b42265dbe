"""A fresh install, beside what k3s itself needs and beside other tools."""

from __future__ import annotations

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.lab import Lab, machine
from tests.lab.base import say
from tests.lab.release import BINARY, CHECKSUMS, release

from .measure import Row, profiled_site

NAMES = ["server-1", "agent-1", "agent-2", "agent-3", "agent-4"]
_WORK = "Fresh install, one server and four agents"
# Each is the first line of the host's k3s unit that has these words.
_MOMENTS = {
    "the server is started": ("server-1", ""),
    "it has unpacked itself": ("server-1", "Starting k3s v"),
    "an agent is started": ("agent-1", ""),
    "the API is up": ("server-1", "API server is now running"),
}
_WATCH = f"""
import contextlib, ssl, time, urllib.request
admin, ready = "/var/lib/rancher/k3s/server/tls/client-admin", 0
while ready < {len(NAMES)}:
    time.sleep(0.3)
    with contextlib.suppress(OSError):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname = False
        tls.load_verify_locations("/var/lib/rancher/k3s/server/tls/server-ca.crt")
        tls.load_cert_chain(admin + ".crt", admin + ".key")
        nodes = urllib.request.urlopen("https://127.0.0.1:6443/api/v1/nodes", context=tls).read()
        ready = nodes.count(b'"KubeletReady"')
"""


def install(peers):
    """Every tool sends the binary alone, and is timed until all Nodes are Ready."""
    with Lab.up(NAMES) as lab, _moments(lab, "keelson.k3s"):
        ours, tasks = profiled_site(lab, inventory(lab))
    say(f"Fresh install, {ours:.1f} s: " + ", ".join(f"{name} {took:.1f} s" for name, took in tasks if took >= 0.3))
    with Lab.up(NAMES) as lab, _moments(lab, "The floor"):
        floor = _floor(lab)
    yield Row(_WORK, ours, "the floor", floor, 1.25)
    for peer in peers.values():
        with Lab.up(NAMES) as lab:
            theirs, _ = peer.run(lab, peer.inventory(lab, NAMES[:1], NAMES[1:]))
            late = _until_ready(lab)
        say(f"{peer.name} ended after {theirs:.1f} s, and its nodes were Ready {late:.1f} s later.")
        yield Row(_WORK, ours, peer.name, theirs + late, 0.5)


@contextmanager
def _moments(lab, name):
    """Say when the steps of an install happened, in seconds from now, by the hosts' logs."""
    began = time.time()
    yield
    for moment, (host, words) in _MOMENTS.items():
        log = lab.hosts[host].run("journalctl --quiet --unit k3s --unit k3s-agent --output short-unix").stdout
        if line := next((line for line in log.splitlines() if words in line), None):
            say(f"{name}: {moment} at {float(line.split()[0]) - began:.1f} s.")


def inventory(lab):
    """Its folder has the release without the images, which would be sent too."""
    (folder := lab.folder / "binary-alone").mkdir()
    for name in (BINARY, CHECKSUMS):
        (folder / name).symlink_to(release().folder / name)
    return lab.inventory(NAMES[:1], NAMES[1:], {"k3s_airgap_dir": folder, "k3s_airgap_images": False})


def _floor(lab):
    """Copy the binary to all hosts over SSH, and start them all at once with no checks."""
    server = lab.hosts[NAMES[0]]

    def start(host):
        role = "server" if host.name == server.name else f"agent --server https://{server.address}:6443"
        unit = "systemd-run --unit k3s --property Delegate=yes --property Restart=always --property RestartSec=5"
        line = f"sudo install /dev/stdin /usr/local/bin/k3s && sudo {unit} k3s {role} --token floor"
        with (release().folder / BINARY).open("rb") as binary:
            lab.run(["ssh", "-F", lab.ssh_config, f"{machine.USER}@{host.address}", line], check=True, stdin=binary)

    began = time.monotonic()
    with ThreadPoolExecutor(len(NAMES)) as pool:
        list(pool.map(start, lab.hosts.values()))
    _until_ready(lab)
    return time.monotonic() - began


def _until_ready(lab):
    """Return the seconds until every Node is Ready. One process asks, since kubectl would take the cores from k3s."""
    began = time.monotonic()
    lab.hosts[NAMES[0]].run("python3 -", input=_WATCH, timeout=200)
    return time.monotonic() - began
