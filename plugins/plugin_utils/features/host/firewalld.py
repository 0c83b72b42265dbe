# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Openings as firewalld's rich rules, in the zones that the traffic arrives in. No interface changes its zone."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils.node.features.host import firewalld
from ...model.calls import call
from ...model.target import Target
from . import networks
from .members import Members, interfaces
from .openings import ALL, Change, Opening, has_port, may_close

# By number, since a minimal host has no /etc/protocols.
_PROTOCOLS = {"vrrp": "112", "esp": "50"}
_ACCEPTING = re.compile(
    r'rule(?: family="\w+")?(?: source address="(?P<source>[^"]+)")?'
    r'(?: port port="(?P<port>[0-9-]+)" protocol="(?P<transport>\w+)"| protocol value="(?P<protocol>\w+)")? accept'
)
# The services of firewalld's own that hold the API's usual port.
_SERVICES = {"6443": {"kube-apiserver", "kube-control-plane", "kube-control-plane-secure", "kube-master"}}
_Rule = tuple[str, str, str]


def change(state: dict[str, Any], needed: list[Opening], target: Target, members: Members) -> Change:
    found = Change()
    ours = dict.fromkeys((zone, kind, value) for zone, kind, value in state["ours"])
    wanted: dict[_Rule, None] = {}
    for opening in needed:
        if opening.protocol != ALL:
            wanted.update({(zone, "rich-rule", _rich(opening)): None for zone in _zones(state, opening.source, target)})
        elif (zone := _other_zone(state, opening.source)) is None:
            wanted["trusted", "source", opening.source] = None
        elif state["running"].get(zone, {}).get("target") != "ACCEPT":
            found.warnings.append(
                f"firewalld has {opening.source} in your zone {zone}, which may not let pods through."
            )
    running, permanent = _held(state["running"]), _held(state["permanent"])
    add = [rule for rule in wanted if rule not in running or rule not in permanent]
    claim = [rule for rule in add if rule not in running and rule not in permanent]
    remove = [rule for rule in ours if rule not in wanted and may_close(_source(rule), members)]
    found.opening = call(firewalld.change, add=list(map(list, add)), remove=[], claim=list(map(list, claim)))
    found.closing = call(firewalld.change, add=[], remove=list(map(list, remove)), claim=[])
    found.opened, found.closed = ([f"zone {zone}: {value}" for zone, _, value in rules] for rules in (add, remove))
    return found


def _rich(opening: Opening) -> str:
    source, protocol, port = opening
    what = f'port port="{port}" protocol="{protocol}"' if port else f'protocol value="{_PROTOCOLS[protocol]}"'
    return f'rule family="ipv{networks.family(source)}" source address="{source}" {what} accept'


def _source(rule: _Rule) -> str:
    match = _ACCEPTING.fullmatch(rule[2])
    return match["source"] if match else rule[2]


def _held(zones: dict[str, Any]) -> set[_Rule]:
    return {
        (name, kind, value)
        for name, zone in zones.items()
        for kind, values in (("source", zone["sources"]), ("rich-rule", zone["rules"]))
        for value in values
    }


def _other_zone(state: dict[str, Any], source: str) -> str | None:
    """Return the zone other than `trusted` that has this source, if any. A source can be in one zone only."""
    zones = [*state["running"].items(), *state["permanent"].items()]
    return next((name for name, zone in zones if name != "trusted" and source in zone["sources"]), None)


def _zones(state: dict[str, Any], source: str, target: Target) -> list[str]:
    """Return the zones in which the source's packets arrive. A zone that names the source beats the interface's."""
    zones = state["running"]
    if bound := [name for name, zone in zones.items() if any(networks.holds(each, source) for each in zone["sources"])]:
        return bound
    arrives_on = set(interfaces(target))
    if not networks.is_address(source) and target.node.host.default_interface:
        arrives_on.add(target.node.host.default_interface)
    zone_of = {interface: name for name, zone in zones.items() for interface in zone["interfaces"]}
    return sorted(
        {zone_of.get(interface, state["default_zone"]) for interface in arrives_on} or [state["default_zone"]]
    )


def is_ours(state: dict[str, Any]) -> bool:
    return bool(state["ours"])


def names(state: dict[str, Any], address: str) -> bool:
    return any(f'address="{address}"' in value for _, _, value in state["ours"])


def has_ours(state: dict[str, Any], opening: Opening) -> bool:
    return any(value == _rich(opening) for _, _, value in state["ours"])


def limits(state: dict[str, Any], opening: Opening, target: Target) -> bool:
    """Return whether the operator has rules that allow the opening's port, and none of them is as wide as it."""
    ours = {(zone, value) for zone, _, value in state["ours"]}
    arrives_in, named, wide = _zones(state, opening.source, target), False, set()
    for name, zone in state["running"].items():
        if not (zone["sources"] or zone["interfaces"] or name == state["default_zone"]):
            continue
        rules = [rule for rule in zone["rules"] if (name, rule) not in ours and re.search(r" accept\b", rule)]
        rules = [rule for rule in rules if _rule_names(rule, opening)]
        whole = _names_port(zone["ports"], zone["services"], opening)
        named = named or whole or bool(rules)
        if whole or _rich(opening) in rules:
            wide.add(name)
    return named and not wide.issuperset(arrives_in)


def _rule_names(rule: str, opening: Opening) -> bool:
    ports = ["/".join(each) for each in re.findall(r' port port="([0-9-]+)" protocol="(\w+)"', rule)]
    return _names_port(ports, re.findall(r' service name="([^"]+)"', rule), opening)


def _names_port(ports: list[str], services: list[str], opening: Opening) -> bool:
    listed = ",".join(each.partition("/")[0] for each in ports if each.endswith(f"/{opening.protocol}"))
    return has_port(listed, opening.port) or not _SERVICES.get(opening.port, set()).isdisjoint(services)


def denies(state: dict[str, Any], target: Target) -> bool:
    zones = _zones(state, next(iter(target.addresses), ""), target)
    return any(state["running"].get(name, {}).get("target") != "ACCEPT" for name in zones)


def admits(state: dict[str, Any], opening: Opening, target: Target) -> bool:
    zones = [state["running"][name] for name in _zones(state, opening.source, target) if name in state["running"]]
    return any(_zone_admits(zone, opening) for zone in zones)


def _zone_admits(zone: dict[str, Any], opening: Opening) -> bool:
    spellings = {opening.protocol, _PROTOCOLS.get(opening.protocol)}
    ports = ",".join(each.partition("/")[0] for each in zone["ports"] if each.endswith(f"/{opening.protocol}"))
    if zone["target"] == "ACCEPT" or has_port(ports, opening.port) or spellings.intersection(zone["protocols"]):
        return True
    return any(
        (not rule["source"] or networks.holds(rule["source"], opening.source))
        and (not rule["protocol"] or rule["protocol"] in spellings)
        and (not rule["port"] or (rule["transport"] == opening.protocol and has_port(rule["port"], opening.port)))
        for rule in filter(None, map(_ACCEPTING.fullmatch, zone["rules"]))
    )
