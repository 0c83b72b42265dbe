# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which servers `compact` works on, and in which steps."""

from __future__ import annotations

from dataclasses import dataclass, field

from ....module_utils.node.compact import compaction
from ....module_utils.node.facts.etcd import CORRUPT
from ....module_utils.replies import Reply
from ....module_utils.wording import listed, size
from ...model.calls import Call, call
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...model.steps import Step
from ...planner import bootstrap_files, compose, space
from ...planner.cluster_steps import profile_of
from ...planner.waves import peers_of

# A datastore is left alone unless a third of it can be freed, and at least this much. SQLite's costs a stop of k3s.
_LEAST_GAIN = {"etcd": 32 << 20, "sqlite": 100 << 20}
# Near the quota, this share of the file is gain enough.
_LEAST_SHARE = 0.05
_WAIT = "wait until ready"


@dataclass
class Work:
    """The steps, one after the other, and the servers whose datastore they shrink."""

    steps: list[Step] = field(default_factory=list)
    shrinking: list[str] = field(default_factory=list)

    def add(self, node: Node, what: str, wanted: Call[Reply]) -> None:
        self.steps.append(Step("after", what, wanted, on=node.name))

    def wait_for(self, node: Node, what: str = _WAIT) -> None:
        self.add(node, what, call(compaction.wait, profile=profile_of(node)))


def total(node: Node) -> int:
    """Return the size of the server's datastore, with SQLite's log."""
    return node.survey["usage"]["bytes"] + node.survey["usage"].get("log_bytes", 0)


def compacted(node: Node) -> int:
    """Return the size that is expected afterwards, or 0 if that could not be worked out."""
    return min(node.survey["prospect"]["compacted_bytes"] or 0, total(node))


def make(cluster: Cluster, findings: Findings, run: str) -> Work:
    work, servers = Work(), _servers(cluster, findings)
    if space.is_full(cluster):
        _check_cure(cluster, servers, findings)
        shrinking = [node for node in servers if _is_swollen(node)]
        _offline(work, cluster, shrinking, [node for node in servers if node.selected], findings)
    else:
        shrinking = [node for node in servers if node.selected and _gains(node)]
        unfinished = [node for node in servers if node.selected and node.survey["prospect"]["unfinished"]]
        if cluster.datastore == "etcd":
            _offline(work, cluster, [], unfinished, findings)
            _online(work, cluster, shrinking, unfinished, findings, run)
        else:
            _offline(work, cluster, shrinking, shrinking or unfinished, findings)
    work.shrinking = [node.name for node in shrinking]
    for node in shrinking:
        if no_room := node.survey["prospect"]["no_room"]:
            findings.refuse("disk-space", [node], no_room)
    if crowded := _holding(servers if cluster.datastore == "etcd" and not findings.checks else [], space.NEARLY_FULL):
        findings.warn(crowded, _objects_fill(crowded))
    return work


def _servers(cluster: Cluster, findings: Findings) -> list[Node]:
    """Return the servers that hold a datastore which could be measured."""
    if cluster.datastore == "external":
        findings.refuse("external", [], "The datastore is external. Keep it with its own tools.")
        return []
    servers = [node for node in space.measured(cluster) if "prospect" in node.survey]
    for node in cluster.members:
        if node.identity["datastore"] and not node.started:
            findings.refuse("not-managed", [node], "Has no k3s that this collection set up. Run site.yml first.")
        elif node.identity["datastore"] and node not in servers:
            findings.warn([node], "Its datastore cannot be read, or is no longer a member. It is left out.")
    for node in cluster.silent:
        if node.role == "server":
            findings.warn([node], f"{(node.unreachable or node.error or '').rstrip('.')}. It is left out.")
    if not any(node.selected for node in servers) and not findings.checks:
        findings.refuse(
            "no-server", [], "No server in this run has a datastore that can be read. See keelson.k3s.status."
        )
    if CORRUPT in space.alarms(cluster):
        findings.refuse("etcd-corrupt", [], space.alarm_text(CORRUPT))
    return servers


def _gains(node: Node) -> bool:
    if node.survey["prospect"]["compacted_bytes"] is None and not space.is_nearly_full(node):
        return False
    gain = total(node) - compacted(node)
    if space.is_nearly_full(node):
        return gain >= _LEAST_SHARE * total(node)
    return bool(space.sqlite_faults(node)) or gain >= max(_LEAST_GAIN[str(node.datastore)], total(node) // 3)


def _is_swollen(node: Node) -> bool:
    """Return whether a member of a full etcd needs rewriting. Their sizes differ, and a killed run did some."""
    share = space.share(total(node), node.established)
    return share >= space.ROOM or (share >= 0.5 and compacted(node) <= (1 - _LEAST_SHARE) * total(node))


def _holding(servers: list[Node], share: float) -> list[Node]:
    """Return the members that would fill so much of their quota even when compacted."""
    return [node for node in servers if space.share(compacted(node), node.established) >= share]


def _objects_fill(members: list[Node]) -> str:
    most = max(map(compacted, members))
    return (
        f"Even compacted, etcd takes {size(most)} of its quota of {size(space.quota(members[0].established) or 0)}. "
        f"Set {space.raising(max(map(total, members)))}, and run site.yml."
    )


def _check_cure(cluster: Cluster, servers: list[Node], findings: Findings) -> None:
    """Refuse unless a full etcd will take writes afterwards."""
    if crowded := _holding(servers, space.ROOM):
        findings.refuse("etcd-quota", crowded, _objects_fill(crowded))
    if outside := [node for node in servers if not node.selected]:
        findings.refuse("outside-limit", outside, "A full etcd is cured on all its members at once. Add it to --limit.")
    voters = max((sum(not each["learner"] for each in node.stored["members"]) for node in servers), default=0)
    if len(servers) <= voters // 2:
        findings.refuse(
            "quorum",
            [],
            f"It takes a majority of etcd's {voters} members to clear the alarm, and there is only "
            f"{listed(node.name for node in servers)}. Bring the other servers back, or use keelson.k3s.restore.",
        )


def _offline(work: Work, cluster: Cluster, shrinking: list[Node], serving: list[Node], findings: Findings) -> None:
    """Rewrite the files of the `shrinking` servers, and see that the `serving` ones are ready afterwards.

    A member of a full etcd cannot be asked to do it itself: k3s exits whenever one of its own writes is refused.
    """
    bootstrap_files.check_restarts(cluster, shrinking, findings)
    for node in serving:
        if node in shrinking:
            halfway = (total(node) + compacted(node)) // 2 if compacted(node) < total(node) else 0
            rewrite = call(compaction.rewrite, profile=profile_of(node), unless_below=halfway)
            work.add(node, "stop k3s, set the data aside, compact, start k3s", rewrite)
        elif not node.running or node.survey["prospect"]["unfinished"]:
            work.add(node, "start k3s", call(compaction.start))
    for node in serving:
        work.wait_for(node, f"clear the alarm, {_WAIT}" if space.is_full(cluster) else _WAIT)


def _online(
    work: Work, cluster: Cluster, shrinking: list[Node], starting: list[Node], findings: Findings, run: str
) -> None:
    """Defragment the running members one at a time, the leader last, after a snapshot."""
    if unready := [node for node in shrinking if not node.healthy and node not in starting]:
        findings.refuse(
            "not-ready",
            unready,
            "Is not ready, so it cannot be defragmented. Run site.yml first, or leave it out with --limit.",
        )
    targets = {node: target for node in cluster.servers if (target := compose.as_found(node))}
    ordered = sorted(shrinking, key=lambda node: bool(node.survey["usage"].get("leads")))
    for node in ordered[:1]:
        work.add(node, "snapshot", call(compaction.snapshot, profile=profile_of(node)))
    for node in ordered:
        defragment = call(compaction.defragment, profile=profile_of(node), peers=peers_of(node, targets), run=run)
        work.add(node, "compact, defragment", defragment)
        work.wait_for(node)
