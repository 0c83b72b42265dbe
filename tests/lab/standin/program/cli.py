"""The command line."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from .runtime import BINARIES, Fatal, background, end, guarded

KUBECONFIG = "/etc/rancher/k3s/k3s.yaml"


def main():
    words = sys.argv[1:]
    if Path(sys.argv[0]).name == "kubectl":
        words.insert(0, "kubectl")
    if words[:1] == ["kubectl"]:
        if os.path.exists(KUBECONFIG):
            os.environ.setdefault("KUBECONFIG", KUBECONFIG)
        os.execv(BINARIES / "kubectl", words)
    else:
        guarded(_run, words)
        end(0)


def _run(words):
    # Imported late so that kubectl is quick, and all at once because an upgrade replaces the file that holds them.
    from . import agent, maintenance, server
    from .config import Config

    commands = {
        ("certificate", "rotate"): maintenance.rotate_certificates,
        ("etcd-snapshot", "save"): maintenance.save_snapshot,
        ("token", "rotate"): maintenance.rotate_token,
    }
    if tuple(words[:2]) in commands:
        commands[tuple(words[:2])](words[2:])
        return
    if words[:1] not in (["server"], ["agent"]):
        raise Fatal(f"the stand-in has no command {' '.join(words[:2])!r}")
    config = Config(words[0], words[1:])
    if config.on("cluster-reset"):
        maintenance.reset_cluster(config)
        return
    Path("/proc/self/comm").write_text(f"k3s-{words[0]}")
    # Any thread may be the one that gets a signal, and only the wakeup pipe tells this one of it for sure.
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    background(server.run if words[0] == "server" else agent.run, config)
    os.read(signals, 1)
