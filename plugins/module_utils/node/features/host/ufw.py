# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""ufw's rules. Ours carry a comment, so nothing else has to remember them."""

from __future__ import annotations

from typing import Any

from ....replies import Reply
from .machine import HERE, Machine

COMMENT = "keelson.k3s format 1"
_TUPLE = "### tuple ###"
_ANYWHERE = ("0.0.0.0/0", "::/0")


def collect(machine: Machine) -> dict[str, Any] | None:
    """Return ufw's rules and defaults, or None unless it is on.

    Its files are read, since its program takes a third of a second to start.
    """
    if not machine.has("ufw") or machine.assignments("/etc/ufw/ufw.conf").get("ENABLED", "").lower() != "yes":
        return None
    # Many hosts have ufw's service disabled, and its file still saying yes.
    if machine.run("iptables", "--wait", "5", "--list-rules", "ufw-user-input", check=False, timeout=20).returncode:
        return None
    defaults = machine.assignments("/etc/default/ufw")
    return {
        "rules": rules(machine),
        "ipv6": defaults.get("IPV6", "").lower() == "yes",
        "denies": defaults.get("DEFAULT_INPUT_POLICY", "").upper() != "ACCEPT",
        "denies_outgoing": defaults.get("DEFAULT_OUTPUT_POLICY", "ACCEPT").upper() != "ACCEPT",
        "knows_vrrp": any("vrrp" in (machine.read(path) or "") for path in machine.glob("/usr/lib/py*/*/ufw/util.py")),
    }


def rules(machine: Machine) -> list[dict[str, Any]]:
    """Return ufw's rules in the order in which they apply. A `narrow` one also names a destination or source port."""
    found = []
    for path in ("/etc/ufw/user.rules", "/etc/ufw/user6.rules"):
        for line in (machine.read(path, 1 << 24) or "").splitlines():
            body, _, comment = line[len(_TUPLE) :].partition(" comment=")
            fields = body.split()
            if line.startswith(_TUPLE) and len(fields) >= 7:
                action, protocol, ports, destination, source_ports, source = fields[:6]
                direction, _, interface = fields[-1].partition("_")
                found.append(
                    {
                        "action": action.rpartition(":")[2].partition("_")[0],
                        "direction": "route" if action.startswith("route:") else direction,
                        "source": source,
                        "protocol": protocol,
                        "ports": ports,
                        "interface": interface,
                        "narrow": destination not in _ANYWHERE or source_ports != "any",
                        "destination": destination if source_ports == "any" else "",
                        "ours": comment.strip() == COMMENT.encode().hex(),
                    }
                )
    return found


def change(add: list[dict[str, Any]], remove: list[dict[str, Any]], machine: Machine = HERE) -> Reply:
    for rule in add:
        # The operator's own denials still limit who reaches the API, but never cut one member off from another.
        place = [] if rule["source"] in _ANYWHERE else ["prepend"]
        machine.run("ufw", *_words(rule, place), "comment", COMMENT)
    for rule in remove:
        machine.run("ufw", *_words(rule, ["delete"]))
    return {}


def _words(rule: dict[str, Any], verb: list[str]) -> list[str]:
    words = [*(["route"] if rule["direction"] == "route" else []), *verb, "allow"]
    words += [] if rule["protocol"] == "any" else ["proto", rule["protocol"]]
    words += ["from", rule["source"], "to", "any"]
    return words + ([] if rule["ports"] == "any" else ["port", rule["ports"]])


def own_rules(machine: Machine) -> list[dict[str, Any]]:
    return [rule for rule in rules(machine) if rule["ours"]] if machine.has("ufw") else []
