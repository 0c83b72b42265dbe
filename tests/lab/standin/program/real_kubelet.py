"""A node that runs pods: containerd, the real kubelet and kube-proxy, and the pod network."""

from __future__ import annotations

import base64
import contextlib
import ipaddress
import json
from pathlib import Path

from . import containerd, web
from .flannel import Flannel
from .kubelet import Kubelet
from .runtime import BINARIES, VERSION, Child, Fatal, log, retry, write


class RealKubelet(Kubelet):
    def start(self):
        """Return once the Node is registered."""
        agent, backend = self.config.data / "agent", self.cluster["FlannelBackend"]
        pods = self.cluster["ClusterIPRange"]
        if backend != "none" and (backend != "vxlan" or ":" in pods["IP"]):
            raise Fatal("the stand-in's only pod network is vxlan over IPv4")
        network = ipaddress.ip_network((pods["IP"], sum(map(int.bit_count, base64.b64decode(pods["Mask"])))))
        cni_folder = agent / "etc/cni/net.d" if backend != "none" else None
        for name in ("ipv4/conf/all/forwarding", "bridge/bridge-nf-call-iptables"):
            with contextlib.suppress(OSError):
                Path("/proc/sys/net", name).write_text("1")
        containerd.start(self.config, cni_folder)
        retry(lambda: self.api.read("/readyz"), "Waiting for API server to become available")
        self._run("kubelet", self._kubelet_options(agent))
        if not self.cluster["DisableKubeProxy"]:
            options = {
                "cluster-cidr": network,
                "hostname-override": self.host.name,
                "kubeconfig": agent / "kubeproxy.kubeconfig",
                "healthz-bind-address": "127.0.0.1",
                "conntrack-max-per-core": 0,
                "conntrack-tcp-timeout-close-wait": "0s",
                "conntrack-tcp-timeout-established": "0s",
            }
            self._run("kube-proxy", options)
        retry(self._annotate, "Waiting for the kubelet to register the Node", 0.5)
        if cni_folder:
            settings = {"Network": str(network), "Backend": {"Type": "vxlan"}}
            write(agent / "etc/flannel/net-conf.json", json.dumps(settings), 0o644)
            # A kubelet may read only its own Node.
            api = web.Client(self.api.url, web.identity(agent / "server-ca", agent / "client-kube-proxy"))
            api.follow("/api/v1/nodes", Flannel(self.host.name, network, cni_folder))

    def _run(self, name, options):
        arguments = self.config.arguments(f"{name}-arg", {key: value for key, value in options.items() if value != ""})
        log("info", f"Running {name} {' '.join(arguments)}")
        Child(name, arguments)

    def _kubelet_options(self, agent):
        config = self.config
        (agent / "pod-manifests").mkdir(exist_ok=True)
        return {
            "anonymous-auth": "false",
            "authentication-token-webhook": "true",
            "authorization-mode": "Webhook",
            "client-ca-file": agent / "client-ca.crt",
            "cluster-dns": ",".join(self.cluster["ClusterDNSs"]),
            "cluster-domain": self.cluster["ClusterDomain"],
            "container-runtime-endpoint": f"unix://{containerd.SOCKET}",
            # The disk is the machine's, and no image could be pulled again.
            "eviction-hard": "nodefs.available<100Mi",
            "image-gc-high-threshold": 100,
            "fail-swap-on": "false",
            "hostname-override": self.host.name,
            "kubeconfig": agent / "kubelet.kubeconfig",
            "node-ip": ",".join(self.addresses),
            "node-labels": ",".join(config.split("node-label")),
            "pod-manifest-path": agent / "pod-manifests",
            "protect-kernel-defaults": str(config.on("protect-kernel-defaults")).lower(),
            "provider-id": f"k3s://{self.host.name}",
            "read-only-port": 0,
            "register-with-taints": ",".join(config.split("node-taint")),
            "resolv-conf": config.text("resolv-conf", "/etc/resolv.conf"),
            "tls-cert-file": agent / "serving-kubelet.crt",
            "tls-private-key-file": agent / "serving-kubelet.key",
            # A kubelet takes no other patch number than its own.
            "version": f"v{BINARIES.parent.name}+{VERSION.partition('+')[2]}",
        }
