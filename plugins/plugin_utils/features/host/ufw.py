# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Openings as ufw's rules: one for each source and protocol, since each costs a start of ufw."""

from __future__ import annotations

from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.host import ufw
from ...model.calls import call
from ...model.target import Target
from . import networks
from .members import Members
from .openings import ALL, Change, Opening, has_port, may_close

# iptables takes 15 ports in a rule, and a range counts as two.
_PORTS_IN_A_RULE = 7
_Key = tuple[str, str, str, str]


def change(state: dict[str, Any], needed: list[Opening], target: Target, members: Members) -> Change:
    found = Change()
    if not state["ipv6"]:
        if any(networks.family(address) == 6 for address in (*target.addresses, *members.pod_ranges)):
            raise KeelsonError("The cluster uses IPv6, all of which ufw drops here. Set IPV6=yes in /etc/default/ufw.")
        needed = [opening for opening in needed if networks.family(opening.source) == 4]
    wanted = _rules(needed, state["knows_vrrp"])
    plain = {_key(rule): rule for rule in state["rules"] if not rule["narrow"] and not rule["interface"]}
    for key in wanted:
        # ufw would overwrite a rule that differs only in its action or comment, and that one is the operator's.
        if key in plain and plain[key]["action"] in ("deny", "reject"):
            found.warnings.append(f"ufw has a rule of yours that denies {_shown(key)}, and it is left as it is.")
    add = [key for key in wanted if key not in plain]
    if add and state["denies_outgoing"]:
        found.warnings.append(
            "ufw denies outgoing traffic, which is left to you. Allow it to the members and the pods."
        )
    remove = [key for key, rule in plain.items() if rule["ours"] and key not in wanted and may_close(key[1], members)]
    found.opening, found.opened = call(ufw.change, add=list(map(_rule, add)), remove=[]), list(map(_shown, add))
    found.closing, found.closed = call(ufw.change, add=[], remove=list(map(_rule, remove))), list(map(_shown, remove))
    return found


def _rules(needed: list[Opening], knows_vrrp: bool) -> dict[_Key, None]:
    rules: list[_Key] = []
    ports: dict[tuple[str, str], list[str]] = {}
    for source, protocol, port in needed:
        if port:
            ports.setdefault((source, protocol), []).append(port.replace("-", ":"))
        elif protocol == ALL:
            rules += [("in", source, "any", "any"), ("route", source, "any", "any")]
        else:
            # Before 0.36.2 ufw cannot name VRRP, so the other servers are let in altogether.
            rules.append(("in", source, protocol if knows_vrrp or protocol != "vrrp" else "any", "any"))
    for (source, protocol), listed in ports.items():
        ordered = sorted(listed, key=lambda port: [int(end) for end in port.split(":")])
        for start in range(0, len(ordered), _PORTS_IN_A_RULE):
            rules.append(("in", source, protocol, ",".join(ordered[start : start + _PORTS_IN_A_RULE])))
    return dict.fromkeys(rules)


def _key(rule: dict[str, Any]) -> _Key:
    return rule["direction"], rule["source"], rule["protocol"], rule["ports"]


def _rule(key: _Key) -> dict[str, str]:
    return dict(zip(("direction", "source", "protocol", "ports"), key))


def _shown(key: _Key) -> str:
    direction, source, protocol, ports = key
    what = "forwarding" if direction == "route" else f"{ports}/{protocol}".removeprefix("any/")
    return f"{what} from {source}"


def is_ours(state: dict[str, Any]) -> bool:
    return any(rule["ours"] for rule in state["rules"])


def names(state: dict[str, Any], address: str) -> bool:
    return any(rule["ours"] and rule["source"] == address for rule in state["rules"])


def has_ours(state: dict[str, Any], opening: Opening) -> bool:
    return any(rule["ours"] and rule["source"] == opening.source for rule in _allowing(state, opening))


def limits(state: dict[str, Any], opening: Opening, target: Target) -> bool:
    """Return whether the operator has rules that allow the opening's port, and none of them is as wide as it."""
    theirs = [rule for rule in _allowing(state, opening) if not rule["ours"]]
    plain = (rule for rule in theirs if not rule["narrow"] and not rule["interface"])
    return bool(theirs) and not any(rule["source"] == opening.source for rule in plain)


def _allowing(state: dict[str, Any], opening: Opening) -> list[dict[str, Any]]:
    """Return the rules that name the opening's port and let something in."""
    return [
        rule
        for rule in state["rules"]
        if rule["direction"] == "in"
        and rule["action"] in ("allow", "limit")
        and rule["protocol"] in ("any", opening.protocol)
        and has_port(rule["ports"], opening.port)
    ]


def denies(state: dict[str, Any], target: Target) -> bool:
    return bool(state["denies"])


def admits(state: dict[str, Any], opening: Opening, target: Target) -> bool:
    """Return whether ufw lets the opening's packets in. The first rule that matches decides."""
    interfaces = target.node.host.interfaces
    for rule in state["rules"]:
        held = interfaces[rule["interface"]].addresses if rule["interface"] in interfaces else ()
        if (
            rule["direction"] == "in"
            and networks.holds(rule["source"], opening.source)
            and rule["protocol"] in ("any", opening.protocol)
            and (rule["ports"] == "any" or has_port(rule["ports"], opening.port))
            and (not rule["interface"] or set(held) & set(target.addresses))
            and (not rule["narrow"] or any(networks.holds(rule["destination"], each) for each in target.addresses))
        ):
            return rule["action"] in ("allow", "limit")
    return not state["denies"]
