# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What must hold before any rotation begins, and which token is to come."""

from __future__ import annotations

import secrets
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.wording import listed
from ...model import tokens
from ...model.node import Node
from ...model.plan import Plan
from ...planner.bootstrap_files import saves_agent_token
from ...planner.credentials import names_agent_token
from ...releases import history


def actor(servers: list[Node], name: str) -> tuple[Node, dict[str, Any] | None]:
    """Return the server that does the rotation, and its note if one is under way."""
    if not servers:
        raise KeelsonError("The inventory has no server.")
    for node in servers:
        if not node.survey:
            raise KeelsonError(
                f"Every server must take part, but {node.name} gave no survey. {node.unreachable or node.error}"
            )
        if not node.selected:
            raise KeelsonError(f"Every server must take part. Add {node.name} to --limit.")
    for node in servers:
        if note := node.survey["backups"][name]:
            if "unreadable" in note:
                raise KeelsonError(f"{node.name}: {note['unreadable']}")
            return node, note
    for node in servers:
        if not node.healthy:
            raise KeelsonError(
                f"Every server must be healthy, but {node.name} waits for {node.survey['not_ready_reason']}."
            )
    able = [node for node in servers if node.profile and node.profile.apiserver]
    if not able:
        raise KeelsonError("No server runs an apiserver.")
    return min(able, key=lambda node: (not (node.profile and node.profile.kubelet), node.name)), None


def token_note(servers: list[Node], first: Node, note: dict[str, Any] | None) -> dict[str, Any] | None:
    """Return the note of a token rotation, or None if k3s_token is the cluster's already.

    The new token is k3s_token, or a random one if that is unset. The note has `agent` if the agents get a new token of
    their own too.
    """
    given = {tokens.Token.parse(node.wanted.token) for node in servers if node.wanted.token}
    passwords = {token.password for token in given}
    if len(passwords) > 1:
        raise KeelsonError("k3s_token differs between the servers. Set it once, for all.")
    if note:
        if passwords - {note["new"]}:
            raise KeelsonError(
                "A rotation to another token than k3s_token is half done. Finish it first, by a run with -e k3s_token=."
            )
        return note
    if with_file := [node.name for node in servers if node.wanted.config.get("token-file")]:
        raise KeelsonError(
            f"{listed(with_file)} has token-file set, which is not this playbook's to write. Use k3s_token."
        )
    current = tokens.Token.parse(first.identity["token"])
    if passwords == {current.password}:
        return None
    for node in servers:
        if node.version and not history.TOKEN_ROTATION.within(node.version):
            raise KeelsonError(
                f"{node.name} runs {node.version}, which cannot change its token. That came with "
                f"{history.TOKEN_ROTATION.releases}. Upgrade first."
            )
    new = tokens.Token(passwords.pop() if passwords else secrets.token_hex(32))
    if new.password.startswith("K10") or new.may_be_bootstrap:
        raise KeelsonError("k3s would take the new k3s_token for a full or a bootstrap token. Choose another.")
    note = {"old": current.password, "new": new.password, "changed": False}
    if first.identity["agent_password"] not in (None, current.password) and _may_replace_agent_token(servers, first):
        note["agent"] = secrets.token_hex(32)
    return note


def _may_replace_agent_token(servers: list[Node], first: Node) -> bool:
    """Return whether no setting names the agents' token, and every server's release can save a new one."""
    configs = [node.wanted.config for node in servers]
    configs += [node.record.get("adopted") or {} for node in servers if node.wanted.keep_adopted]
    needed = saves_agent_token(len(servers), first.datastore)
    able = all(node.version and needed.within(node.version) for node in servers)
    return able and not any(map(names_agent_token, configs))


def other_work(plan: Plan, own_reason: str) -> list[str]:
    """Return a problem if the plan has other changes, which the rotation's restarts would bring in too."""
    own = {own_reason, "agent-token"} if own_reason == "token" and plan.cluster.next_agent_token else {own_reason}
    busy = [
        rollout.host
        for wave in plan.waves
        for rollout in wave.rollouts
        if rollout.change in ("create", "join") or set(rollout.reasons) - own
    ]
    return [f"{listed(busy)}: Differs from the inventory in other ways too. Run site.yml first."] if busy else []
