# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Opens the firewalls that are on, and checks those that this run may not touch."""

from __future__ import annotations

import json
from typing import Any

from ....module_utils.node.features.host import annotation
from ....module_utils.wording import diff, listed
from ...model.calls import call
from ...model.target import Target
from . import firewalld, networks, openings, ufw
from .job import Job, lines
from .members import addresses

_KINDS = {"ufw": ufw, "firewalld": firewalld}
# Agents outside --limit are not surveyed, so each one with a firewall says so on its Node, and to whom it is open.
ANNOTATION = "keelson.k3s/firewall"
_WAY_OUT = "Run without --limit. To add nodes with --limit in future, put their subnet in k3s_firewall_members."


def plan(job: Job) -> None:
    active = _active(job.target) if job.options.firewall != "none" else {}
    if job.options.firewall in _KINDS:
        active = {name: state for name, state in active.items() if name == job.options.firewall}
        if not active and job.options.firewall not in job.found["errors"]:
            job.refuse(
                "firewall",
                f"k3s_firewall is {job.options.firewall}, which is not active here. A firewall is never switched on, "
                "as that could cut off SSH. Switch it on yourself, or set k3s_firewall: auto.",
            )
    if active and not job.plan.cluster.server_count and not job.options.firewall_members:
        job.refuse(
            "firewall",
            "Has an active firewall, and with no server in the inventory the other members are unknown. Give their "
            "subnets in k3s_firewall_members, or set k3s_firewall: false.",
        )
    for name, state in active.items():
        needed = openings.needed(job.target, job.members, job.options)
        if job.options.firewall_api_sources is None:
            needed = [opening for opening in needed if _may_open(job, name, state, opening)]
        change = _KINDS[name].change(state, needed, job.target, job.members)
        for warning in change.warnings:
            job.warn(warning)
        if change.opening and change.opened:
            job.ask("before", f"open {name}", change.opening, diff=diff(name, "", lines(change.opened)))
        # The old ports are in use until every node has had its turn.
        if change.closing and change.closed:
            job.ask("after", f"tidy {name}", change.closing, diff=diff(name, lines(change.closed), ""))
    if job.node.role == "agent":
        _annotate(job, any(_KINDS[name].denies(state, job.target) for name, state in active.items()))


def _may_open(job: Job, name: str, state: dict[str, Any], opening: openings.Opening) -> bool:
    """Return whether to have an opening. The default one for anyone gives way to the operator's narrower rule."""
    if opening.source not in networks.ANYWHERE.values() or not _KINDS[name].limits(state, opening, job.target):
        return True
    if not _KINDS[name].has_ours(state, opening):
        return False
    # Operators and balancers may have come to depend on it.
    job.warn(
        f"{name} has the collection's rule for {opening}, so your narrower one for that port has no effect. "
        "Set k3s_firewall_api_sources to those who may reach the API, and the wide rule is removed."
    )
    return True


def _active(target: Target) -> dict[str, Any]:
    found = target.node.survey.get("host") or {}
    return {name: found[name] for name in _KINDS if found.get(name)}


def _annotate(job: Job, closed: bool) -> None:
    cluster = job.plan.cluster
    name = job.node.survey.get("registered_name") or job.target.effective["node_name"]
    entry = cluster.registered.get(name)
    if entry is None and (job.node.joined or job.target.config.get("with-node-id")):
        return
    wanted = json.dumps({"format": 1, "open_to": job.options.firewall_members}) if closed else None
    servers = [node for node in cluster.servers if node in job.plan.targets and job.plan.targets[node].apiserver]
    if servers and wanted != (entry["annotations"].get(ANNOTATION) if entry else None):
        server = min(servers, key=lambda node: not node.healthy)
        write = call(annotation.write, node=name, annotations={ANNOTATION: wanted})
        job.ask("after", "note the firewall on its Node", write, on=server.name)


def check_outside(jobs: list[Job]) -> None:
    """Check that the firewalls of the hosts that --limit leaves out let in each node with a new address."""
    arriving = [job for job in jobs if job.options.firewall != "none" and _arrives(job)]
    if not arriving:
        return
    whole = arriving[0].plan
    for node, target in whole.targets.items():
        for name, state in _active(target).items() if not node.selected else ():
            shut = {job.node.name: each for job in arriving if (each := _first_blocked(name, state, target, job))}
            if not shut:
                continue
            message = (
                f"Is outside this run, and its {name} does not let {listed(shut)} in ({next(iter(shut.values()))})."
            )
            if _KINDS[name].is_ours(state):
                whole.findings.refuse("outside-limit", [node], f"{message} {_WAY_OUT}")
            else:
                whole.findings.warn([node], f"{message} Its rules are your own, so it is left to you.")
    _check_unsurveyed(arriving)


def _arrives(job: Job) -> bool:
    registered = job.plan.cluster.registered
    if not job.node.joined or not registered or not job.target.kubelet:
        return not job.node.joined
    entry = registered.get(job.node.survey.get("registered_name") or job.target.effective["node_name"])
    return entry is None or not set(job.target.addresses[:1]) <= set(entry["addresses"])


def _first_blocked(name: str, state: dict[str, Any], target: Target, job: Job) -> str | None:
    """Return the first port that the target's firewall closes to the new node, or None."""
    for source in job.target.addresses:
        needed = openings.from_member(source, target, job.members, job.options)
        needed += openings.from_server(source, target, job.options) if job.node.role == "server" else []
        for opening in needed:
            if not _KINDS[name].admits(state, opening, target):
                return str(opening)
    return None


def _check_unsurveyed(arriving: list[Job]) -> None:
    whole = arriving[0].plan
    if not whole.cluster.registered:
        return
    firewalls = [(_KINDS[name], state) for each in whole.targets.values() for name, state in _active(each).items()]
    # If a server's rules name an address already, a run on all hosts has opened the agents to it as well.
    unknown = {
        address: job.node.name
        for job in arriving
        for address in addresses(job.target)[:1]
        if job.target.kubelet and not any(kind.names(state, address) for kind, state in firewalls)
    }
    surveyed = {
        node.survey.get("registered_name") or each.effective["node_name"] for node, each in whole.targets.items()
    }
    shut: dict[str, list[str]] = {}
    for name, entry in whole.cluster.registered.items():
        open_to = _open_to(entry.get("annotations", {}).get(ANNOTATION))
        # A node that is down must not hold up its own replacement. The next run that reaches it opens it.
        if open_to is not None and name not in surveyed and entry["ready"]:
            for address in networks.beyond(open_to, unknown):
                shut.setdefault(unknown[address], []).append(name)
    for newcomer, names in shut.items():
        message = f"{listed(names)}: Is outside this run, and its firewall does not let {newcomer} in. {_WAY_OUT}"
        whole.findings.refuse("outside-limit", [], message)


def _open_to(annotation: str | None) -> list[str] | None:
    try:
        noted = json.loads(annotation or "")
        return [str(each) for each in noted["open_to"]] if noted["format"] == 1 else None
    except (ValueError, KeyError, TypeError):
        return None
