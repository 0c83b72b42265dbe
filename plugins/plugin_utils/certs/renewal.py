"""Which nodes restart to renew their certificates, in which order, and what forbids it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ...module_utils.node.certs.certificates import TLS
from ...module_utils.node.rollout.guard import can_spare
from ..plan.findings import listed
from .member import Member


@dataclass
class Renewal:
    # The nodes of a wave restart together, and a failure stops the waves after it.
    waves: list[list[str]] = field(default_factory=list)
    # For each server that is to pass the guard, the peers that it can ask.
    guards: dict[str, list[dict[str, Any]]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def plan(members: list[Member], batch: int) -> Renewal:
    """`members` are the nodes of the play, and all servers."""
    renewal = Renewal()
    due = [each for each in members if each.selected and each.needs_restart]
    renewal.problems = [f"{each.name}: {obstacle}" for each in due if (obstacle := obstacle_on(each))]
    # A host that never got k3s is no member; one that does not answer may be.
    servers = [each for each in members if each.role == "server" and (each.certificates or each.error)]
    due_servers = sorted(
        (each for each in due if each.role == "server"),
        key=lambda each: (not each.broken(), not each.seen["lacking"], not each.profile.apiserver, each.name),
    )
    together = _without_quorum(servers, due_servers, renewal)
    renewal.waves.append([each.name for each in together])
    for server in due_servers:
        if server not in together:
            renewal.waves.append([server.name])
            _guard(server, servers, renewal)

    agents = [each for each in due if each.role == "agent"]
    if agents and servers and not due_servers and all(each.error or each.seen["lacking"] for each in servers):
        renewal.problems.append(
            f"{listed(each.name for each in agents)}: An agent gets its certificates from a server, and none is known "
            f"to be healthy. Bring {listed(each.name for each in servers)} back first, or include it in the run."
        )
    # Agents that do not work now have nothing to lose.
    renewal.waves.append([each.name for each in agents if each.seen["lacking"]])
    working = [each.name for each in agents if not each.seen["lacking"]]
    renewal.waves += [working[start : start + batch] for start in range(0, len(working), batch)]
    renewal.waves = [wave for wave in renewal.waves if wave]
    return renewal


def obstacle_on(member: Member) -> str | None:
    if failed := member.failed_authorities:
        return (
            f"The CA {failed[0]['path']} is {', '.join(failed[0]['reasons'])}, so k3s cannot issue working "
            "certificates. Put the CA, or the clock, right first."
        )
    if not member.seen["started"]:
        return "Its k3s was not started by this collection, so its restart cannot be guarded. Run site.yml first."
    if drift := member.drift:
        return (
            f"Its {' and '.join(drift)} changed since k3s started, and a restart would put that into effect. "
            "Undo the change, or run site.yml first."
        )
    return None


def _without_quorum(servers: list[Member], due: list[Member], renewal: Renewal) -> list[Member]:
    """The servers that must restart together, because none can become ready before a majority has."""
    voters = [each for each in servers if each.error or each.profile.etcd]
    known = [each for each in voters if not each.error]
    if not known or not due:
        return []
    lists = [[one for one in each.seen["members"] or [] if not one["learner"]] for each in known]
    count = max(map(len, lists)) or len(voters)
    sound = [each for each in known if each.sound_in_etcd]
    together = [] if len(sound) > count // 2 else [each for each in due if each not in sound]
    # One that is running with good certificates only lacks its peers.
    waiting = [each for each in known if together and each.seen["running"] and not each.broken(f"{TLS}/etcd/")]
    up = {*sound, *waiting, *(each for each in together if each in known)}

    def refuse(nodes: list[Member]) -> None:
        absent = listed(each.name for each in voters if each not in up and each not in nodes)
        renewal.problems.append(
            f"{listed(each.name for each in nodes)}: A restart needs a quorum of the {count} etcd members, and "
            f"{absent or 'a member outside the inventory'} is down or has expired certificates. "
            "Bring it back first, or include it in the run."
        )

    if together and len(up) <= count // 2:
        refuse(together)
        return together
    for server in due:
        if server in known and server not in together:
            if server in up and not can_spare(count, len(up) - 1):
                refuse([server])
            up.add(server)
    return together


def _guard(server: Member, servers: list[Member], renewal: Renewal) -> None:
    """The guard asks with the server's own certificates, so it can ask only as far as those still work."""
    if server.profile.etcd and server.broken(f"{TLS}/etcd/"):
        return  # it is lost to the quorum already, which the others were seen to hold
    peers = [each.peer for each in servers if each is not server and not each.error and each.seen["started"]]
    renewal.guards[server.name] = [] if server.broken(f"{TLS}/client-admin") else peers
