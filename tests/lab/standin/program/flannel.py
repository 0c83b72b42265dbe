"""The pod network, with flannel's links, UDP port and rules: a bridge on each node, and VXLAN between them. IPv4."""

from __future__ import annotations

import ipaddress
import json
from pathlib import Path

from .runtime import command, write

LINK, PORT, MTU = "flannel.1", 8472, 1450
PUBLIC_ADDRESS = "flannel.alpha.coreos.com/public-ip"


def _mac(subnet):
    """Derived, so that nodes need not tell each other."""
    return "0a:58:" + subnet.network_address.packed.hex(":")


class Flannel:
    """Call it with every Node, and again when one changes."""

    def __init__(self, name, network, cni_folder):
        self.name, self.network, self.cni_folder = name, network, cni_folder
        self.nodes, self.routed = {}, {}

    def __call__(self, node):
        metadata, subnet = node["metadata"], node["spec"].get("podCIDR")
        address = metadata.get("annotations", {}).get(PUBLIC_ADDRESS)
        if subnet and address:
            self.nodes[metadata["name"]] = ipaddress.ip_network(subnet), address
        if self.name not in self.nodes:
            return
        for name in sorted(self.nodes, key=lambda name: name != self.name):
            if self.routed.get(name) != self.nodes[name]:
                (self._set_up if name == self.name else self._route)(*self.nodes[name])
                self.routed[name] = self.nodes[name]

    def _set_up(self, subnet, address):
        if not Path(f"/sys/class/net/{LINK}").exists():
            kind = f"type vxlan id 1 local {address} dstport {PORT} nolearning"
            command(*f"ip link add {LINK} address {_mac(subnet)} mtu {MTU} {kind}".split())
        command("ip", "-batch", "-", text=f"address replace {subnet[0]}/32 dev {LINK}\nlink set {LINK} up\n")
        self._write_rules(subnet)
        variables = f"FLANNEL_NETWORK={self.network}\nFLANNEL_SUBNET={subnet[1]}/{subnet.prefixlen}\n"
        write(Path("/run/flannel/subnet.env"), f"{variables}FLANNEL_MTU={MTU}\nFLANNEL_IPMASQ=true\n", 0o644)
        bridge = {"type": "bridge", "bridge": "cni0", "mtu": MTU, "isDefaultGateway": True, "hairpinMode": True}
        bridge["ipam"] = {"type": "host-local", "subnet": str(subnet)}
        plugins = [bridge, {"type": "portmap", "capabilities": {"portMappings": True}}]
        document = {"name": "cbr0", "cniVersion": "1.0.0", "plugins": plugins}
        write(self.cni_folder / "10-flannel.conflist", json.dumps(document))

    def _write_rules(self, subnet):
        pods = self.network
        masquerade = [
            f"-s {pods} -d {pods} -j RETURN",
            f"-s {pods} ! -d 224.0.0.0/4 -j MASQUERADE",
            f"! -s {pods} -d {subnet} -j RETURN",
            f"! -s {pods} -d {pods} -j MASQUERADE",
        ]
        for table, hook, chain, rules in (
            ("nat", "POSTROUTING", "FLANNEL-POSTRTG", masquerade),
            ("filter", "FORWARD", "FLANNEL-FWD", [f"-s {pods} -j ACCEPT", f"-d {pods} -j ACCEPT"]),
        ):
            lines = [f"*{table}", f":{chain} -", *(f"-A {chain} {rule}" for rule in rules)]
            if chain not in command("iptables", "--wait", "-t", table, "-S", hook):
                lines.append(f"-A {hook} -j {chain}")
            command("iptables-restore", "--wait", "--noflush", text="\n".join([*lines, "COMMIT\n"]))

    def _route(self, subnet, address):
        command(*f"ip neigh replace {subnet[0]} lladdr {_mac(subnet)} dev {LINK}".split())
        command(*f"bridge fdb replace {_mac(subnet)} dev {LINK} dst {address}".split())
        command(*f"ip route replace {subnet} via {subnet[0]} dev {LINK} onlink".split())
