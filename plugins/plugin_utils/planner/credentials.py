# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The token that each host is given."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.wording import listed
from ..model import tokens
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.tokens import Token
from ..releases.history import MENDS_AGENT_TOKEN
from ..releases.version import Version


@dataclass
class HostTokens:
    # By host: the value for `token`, or None where the user's own token-file stands instead.
    spelled: dict[Node, str | None] = field(default_factory=dict)
    # By host: the header with which it can try a server before it joins.
    bearer: dict[Node, str] = field(default_factory=dict)
    agent_password: dict[Node, str] = field(default_factory=dict)
    # By host: the hash of the CA that its token names, if it names one.
    ca_hash: dict[Node, str] = field(default_factory=dict)
    secrets: set[str] = field(default_factory=set)
    # The value for `agent-token` on servers whose inventory names none, if agents have a token of their own.
    agent_token: str | None = field(default=None, repr=False)
    # The passwords that the servers and the agents get if nothing else gives them one.
    generated: list[str] = field(default_factory=list, repr=False)


def names_agent_token(config: Mapping[str, Any]) -> bool:
    return bool(config.get("agent-token") or config.get("agent-token-file"))


def assign(cluster: Cluster, versions: Iterable[Version], of_backup: str | None, findings: Findings) -> HostTokens:
    """Return each host's token. `of_backup` is the agents' password in the backup that is being restored, if one is."""
    given = {node: token for node in cluster.selected if (token := _given(node, findings))}
    generated = [secrets.token_hex(32), secrets.token_hex(32)]
    server = _server_token(cluster, given, generated[0], findings)
    unnamed = _unnamed_agent_token(cluster, versions, of_backup, generated[1]) or server
    agent_password = _agent_password(cluster, server, unnamed, findings)
    known = {server.password, agent_password}
    credentials = HostTokens(secrets=known | {token.password for token in given.values()}, generated=generated)
    if unnamed.password != server.password:
        credentials.agent_token = unnamed.spell("node")
    for node in cluster.selected:
        own = given.get(node)
        pin = server.ca_hash
        password = server.password if node.role == "server" else agent_password
        if not cluster.server_count:
            own = own or tokens.read(node.on_disk.get("token"))
            if not own:
                findings.refuse("token", [node], "With no server in the inventory, k3s_token is needed to join.")
                own = server  # a placeholder, so that the lack is not reported twice
            pin, password = own.ca_hash, own.password
        bootstrap = bool(own and node.role == "agent" and own.may_be_bootstrap and own.password not in known)
        if own and cluster.server_count and not bootstrap:
            _check_given(node, own, {server.password} if node.role == "server" else known, cluster, findings)
        credentials.agent_password[node] = agent_password if cluster.server_count else password
        credentials.ca_hash[node] = pin
        if own and bootstrap:
            credentials.bearer[node] = own.password
            spelled = f"K10{pin}::{own.password}" if pin else own.password
        else:
            spelled = _spell(node, Token(password, pin))
        credentials.spelled[node] = None if node.wanted.config.get("token-file") else spelled
    return credentials


def _spell(node: Node, token: Token) -> str:
    """Return the token's text for the node. One on disk that still works is kept, since a change costs a restart."""
    present = tokens.read(node.on_disk.get("token"))
    if present and node.joined and present.password == token.password and present.ca_hash in ("", token.ca_hash):
        return str(node.on_disk["token"])
    return token.spell("server" if node.role == "server" else "node")


def _given(node: Node, findings: Findings) -> Token | None:
    try:
        text = _from_file(node, "token-file") or node.wanted.token
        return Token.parse(text) if text else None
    except KeelsonError as error:
        findings.refuse("token", [node], str(error))
        return None


def _from_file(node: Node, key: str) -> str | None:
    path = node.wanted.config.get(key)
    if not path:
        return None
    text = (node.survey["token_files"].get(str(path).strip()) or "").strip()
    if not text:
        raise KeelsonError(f"{key} is {path}, which is missing or empty on this host. Write it, or use k3s_token.")
    return text


def _server_token(cluster: Cluster, given: dict[Node, Token], new: str, findings: Findings) -> Token:
    if cluster.token:
        return cluster.token
    chosen = [given[node] for node in cluster.servers if node in given]
    # What agents are given may be the agent token, which must not open the servers' door too.
    apart = any(names_agent_token(node.wanted.config) for node in cluster.servers if node.selected)
    chosen += [token for token in given.values() if not (token.may_be_bootstrap or apart) and cluster.server_count]
    # A founding that was interrupted goes on with the token that it wrote.
    chosen += filter(None, (tokens.read(node.on_disk.get("token")) for node in cluster.servers))
    if cluster.members and not chosen:
        findings.refuse("token", cluster.members, "Holds a cluster, but its token file is gone. Give it as k3s_token.")
    # A new cluster has a new CA, whatever hash a reused token names.
    return Token(chosen[0].password if chosen else new)


def _unnamed_agent_token(
    cluster: Cluster, versions: Iterable[Version], of_backup: str | None, new: str
) -> Token | None:
    """Return the agents' token for an inventory that names none: the cluster's, the backup's, or a new one."""
    if cluster.next_agent_token:
        return Token(cluster.next_agent_token)
    if cluster.members:
        return next(filter(None, map(_agent_token_of, cluster.members)), None)
    if of_backup is not None:
        return Token(of_backup) if of_backup else None
    if not cluster.founding or cluster.may_take_up_database:
        return None
    # An older cluster could not drop it again, on its way through the releases that then admit no server.
    if not all(map(MENDS_AGENT_TOKEN.within, versions)):
        return None
    # A founding that was interrupted goes on with the one that it wrote.
    written = (tokens.read(node.on_disk.get("agent-token")) for node in cluster.servers)
    return next(filter(None, written), None) or Token(new)


def _agent_token_of(node: Node) -> Token | None:
    """Return the one that the server last worked with. Its password file may be from a start that failed."""
    if node.established.get("agent-token-file") and node.identity["agent_password"]:
        return Token(node.identity["agent_password"])
    return tokens.read(node.established.get("agent-token"))


def _agent_password(cluster: Cluster, server: Token, unnamed: Token, findings: Findings) -> str:
    passwords: dict[Node, str] = {}
    for node in cluster.servers:
        if node.selected:
            try:
                text = _from_file(node, "agent-token-file") or node.wanted.config.get("agent-token")
                passwords[node] = Token.parse(str(text)).password if text else unnamed.password
            except KeelsonError as error:
                findings.refuse("token", [node], str(error))
        elif node.joined:
            passwords[node] = cluster.agent_password(node) or server.password
    if len(set(passwords.values())) > 1:
        findings.refuse("token", passwords, "agent-token differs between these servers. Set it once, and run them all.")
    wanted = next(iter(passwords.values()), unnamed.password)
    present = next(filter(None, (cluster.agent_password(node) for node in cluster.members)), wanted)
    # A rotation is meant to lock out whoever has the old token, and site.yml brings a missed agent back.
    if wanted not in (present, cluster.next_agent_token) and len(cluster.selected) < cluster.node_count:
        findings.refuse(
            "outside-limit",
            [],
            f"agent-token changes on {listed(node.name for node in passwords)}, which would lock out the hosts "
            "that are not in this run. Run all hosts together.",
        )
    return wanted


def _check_given(node: Node, token: Token, accepted: set[str], cluster: Cluster, findings: Findings) -> None:
    pin = cluster.token.ca_hash if cluster.token else ""
    if token.password in accepted and (not pin or token.ca_hash in ("", pin)):
        return
    if cluster.members:
        first = cluster.members[0]
        findings.refuse(
            "token",
            [node],
            "The token given is not this cluster's, and k3s would not start or join with it. Leave k3s_token unset, "
            f"or copy it from {first.identity['data_dir']}/server/token on {first.name}.",
        )
    else:
        findings.refuse("token", [node], "The token given differs from the other hosts'. Set k3s_token once, for all.")
