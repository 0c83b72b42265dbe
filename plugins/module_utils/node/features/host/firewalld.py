# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""firewalld's zones. A change is made to the running and the permanent rules alike, since a reload would drop
Kubernetes's own rules. Rules have no comments there, so a file of ours lists the ones that we added."""

from __future__ import annotations

import json
from typing import Any

from ....errors import KeelsonError
from ....replies import Reply
from ...layout import CONFIG_DIR
from .machine import HERE, Machine

LEDGER = f"{CONFIG_DIR}/keelson-firewalld.json"
FORMAT = 1
_NOT_RUNNING = 252
# NOT_ENABLED, UNKNOWN_SOURCE and INVALID_ZONE.
_GONE_ALREADY = (12, 30, 112)
_LISTS = ("interfaces", "sources", "services", "ports", "protocols")


def collect(machine: Machine) -> dict[str, Any] | None:
    """Return firewalld's zones and our rules in them, or None unless firewalld runs."""
    running = _running_zones(machine)
    if running is None:
        return None
    return {
        "running": running,
        "permanent": parse_zones(machine.run("firewall-cmd", "--permanent", "--list-all-zones").stdout),
        "default_zone": machine.assignments("/etc/firewalld/firewalld.conf").get("DefaultZone", "public"),
        "ours": own_rules(machine),
    }


def _running_zones(machine: Machine) -> dict[str, dict[str, Any]] | None:
    if not (machine.has("firewall-cmd") and machine.exists("/run/firewalld")):
        return None
    listed = machine.run("firewall-cmd", "--list-all-zones", check=False)
    if listed.returncode == _NOT_RUNNING:
        return None
    if listed.returncode:
        raise KeelsonError(f"`firewall-cmd --list-all-zones` failed: {(listed.stderr or listed.stdout).strip()[-300:]}")
    return parse_zones(listed.stdout)


def parse_zones(text: str) -> dict[str, dict[str, Any]]:
    zones: dict[str, dict[str, Any]] = {}
    zone: dict[str, Any] = {"rules": []}
    for line in filter(str.strip, text.splitlines()):
        name, _, value = line.strip().partition(":")
        if not line[0].isspace():
            zone = zones[line.split()[0]] = {"target": "default", "rules": [], **{key: [] for key in _LISTS}}
        elif line.strip().startswith("rule "):
            zone["rules"].append(line.strip())
        elif name in _LISTS:
            zone[name] = value.split()
        elif name == "target":
            zone[name] = value.strip()
    return zones


def own_rules(machine: Machine) -> list[list[str]]:
    """Return the rules that we added. Each is a zone, `source` or `rich-rule`, and the value."""
    try:
        ledger = json.loads(machine.read(LEDGER, 1 << 24) or "null") or {"format": FORMAT, "rules": []}
        if ledger["format"] != FORMAT:
            raise KeelsonError(f"{LEDGER} is from a newer keelson.k3s. Upgrade the collection.")
        return [[zone, kind, value] for zone, kind, value in ledger["rules"]]
    except (ValueError, KeyError, TypeError):
        raise KeelsonError(f"{LEDGER} is damaged. Remove it; the rules that it listed then count as yours.") from None


def change(add: list[list[str]], remove: list[list[str]], claim: list[list[str]], machine: Machine = HERE) -> Reply:
    """Add and remove rules.

    `claim` is the part of `add` that is new, and so ours. It is noted first, in case the run is killed.
    """
    ours = own_rules(machine)
    ours += [rule for rule in claim if rule not in ours]
    _note(ours, machine)
    if _running_zones(machine) is None:
        programs = [["firewall-offline-cmd"]] if machine.has("firewall-offline-cmd") else []
    else:
        programs = [["firewall-cmd", "--permanent"], ["firewall-cmd"]]
    for verb, rules in (("add", add), ("remove", remove)):
        for zone, kind in dict.fromkeys((zone, kind) for zone, kind, _ in rules):
            options = [f"--{verb}-{kind}={rule[2]}" for rule in rules if rule[:2] == [zone, kind]]
            for program in programs:
                done = machine.run(*program, f"--zone={zone}", *options, check=False, timeout=60 + 2 * len(options))
                if done.returncode and not (verb == "remove" and done.returncode in _GONE_ALREADY):
                    said = (done.stderr or done.stdout).strip()[-500:]
                    raise KeelsonError(f"{program[0]} could not {verb} our rules in the zone {zone}: {said}")
    _note([rule for rule in ours if rule not in remove], machine)
    return {}


def _note(rules: list[list[str]], machine: Machine) -> None:
    machine.write(LEDGER, json.dumps({"format": FORMAT, "rules": rules}, indent=1) if rules else None, 0o600)
