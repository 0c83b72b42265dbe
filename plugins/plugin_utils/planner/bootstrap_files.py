# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps the files that servers share the same on their disks and in the datastore.

k3s saves them to the datastore when it creates the cluster. Two settings change them later, on the disk only:
agent-token rewrites the password file, and secrets-encryption adds a key. At its next start, k3s exits over a file that
is newer than the datastore's; and a key that the datastore lacks is in none of k3s's snapshots.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import asdict

from ...module_utils.node import rotation
from ...module_utils.node.facts.datastore import KEYS, PASSWORDS
from ...module_utils.node.rollout import bootstrap_files as on_node
from ...module_utils.node.rollout import service
from ..model import bootstrap_data
from ..model.calls import call
from ..model.cluster import Cluster
from ..model.findings import Findings
from ..model.node import Node
from ..model.steps import Phase, Step
from ..model.target import Target
from ..releases.history import BOOTSTRAP_FROM_DATASTORE, ENABLES_ENCRYPTION_LATER, TOKEN_ROTATION, Change
from .credentials import HostTokens

# k3s takes a file for newer if it is so by this many seconds.
_SKEW = 3
_NO_KEY_YET = "Secrets are not encrypted yet. Run keelson.k3s.rotate_encryption_keys, which makes the first key."


def newer_files(cluster: Cluster, node: Node) -> list[str]:
    """Return the files over which k3s would exit at this server's next start."""
    stored, on_disk = cluster.stored_files or {}, node.stored["files"]
    return [
        name
        for name, file in sorted(on_disk.items())
        if name in stored
        and file["sha256"] != hashlib.sha256(bootstrap_data.content(stored, name)).hexdigest()
        and file["time"] - stored[name]["time"] >= _SKEW
    ]


def check_restarts(cluster: Cluster, nodes: Iterable[Node], findings: Findings, mended: bool = False) -> None:
    """Refuse to restart a server that could not start again. With `mended`, the plan sees to the password file."""
    for node in nodes:
        names = [name for name in newer_files(cluster, node) if not (mended and name == PASSWORDS)]
        if names and node.running and not _is_rotating(cluster):
            findings.refuse(
                "unsaved-file",
                [node],
                f"k3s would not start again, since {', '.join(names)} in {node.identity['data_dir']}/server is newer "
                "than the datastore's copy. "
                + (
                    "Run site.yml first, which sees to that."
                    if names == [PASSWORDS]
                    else "Move it away, and k3s writes the datastore's at its next start. To replace a CA or the "
                    "service key, use `k3s certificate rotate-ca`."
                ),
            )


def preparer(cluster: Cluster) -> Node | None:
    """Return a server that can give all servers an encryption file without a key, so that none makes its own."""
    members = cluster.members
    if cluster.server_count == 1 or cluster.stored_files is None:
        return None
    if any(on_node.holds_key(node.stored["keys"]) for node in members):
        return None
    if not all(node.version and ENABLES_ENCRYPTION_LATER.within(node.version) for node in members):
        return None
    return next((node for node in members if node.selected and node.healthy and node.profile), None)


def saves_agent_token(server_count: int, datastore: str | None) -> Change:
    """Return the change from which a new agent-token can be saved to the datastore of such a cluster."""
    return BOOTSTRAP_FROM_DATASTORE if server_count > 1 and datastore != "external" else TOKEN_ROTATION


class Changes:
    """Plans what a change of agent-token or secrets-encryption needs, whether it is new or an earlier run made it."""

    def __init__(self, cluster: Cluster, targets: dict[Node, Target], tokens: HostTokens, findings: Findings) -> None:
        self._cluster, self._targets, self._findings = cluster, targets, findings
        self._selected = [node for node in cluster.members if node.selected and node in targets]
        self._stored = cluster.stored_files
        self._wanted = tokens.agent_password[self._selected[0]] if self._selected else None
        on_disk = (cluster.agent_password(node) for node in cluster.members)
        saved = bootstrap_data.agent_password(self._stored or {}) or next(filter(None, on_disk), self._wanted)
        self._left_to_rotation = _is_rotating(cluster) and not cluster.next_agent_token
        self._unsaved_token = bool(self._selected) and saved != self._wanted and not self._left_to_rotation
        self._needed = saves_agent_token(cluster.server_count, cluster.datastore)
        self._can_save_token = self._all_have(self._needed)

    def plan(self) -> None:
        if not self._selected or self._left_to_rotation:
            return
        if self._unsaved_token and self._can_save_token:
            for node in self._selected:
                # A new text in agent-token-file changes no setting, and so would not restart k3s by itself.
                node.steps.append(Step("before", "agent-token", call(service.owe, reason="agent-token"), restart=True))
                node.steps.append(self._saving(node, "ready", "agent-token"))
        elif self._unsaved_token:
            self._explain_token()
        elif self._cluster.next_agent_token and self._stored is None:
            # An external datastore does not show whether the run that was cut short got to save it.
            for node in self._selected:
                node.steps.append(self._saving(node, "ready", "agent-token"))
        for node in self._cluster.members:
            self._plan_passwords(node)
        if not _is_rotating(self._cluster) and self._targets[self._selected[0]].config.get("secrets-encryption"):
            self._plan_rewrite(has_new_key=self._plan_key())

    def plan_starts(self, starting: set[str]) -> None:
        """Check and prepare the servers among `starting`, the hosts on which the waves start k3s afresh."""
        servers = [node for node in self._cluster.servers if node.name in starting]
        check_restarts(self._cluster, servers, self._findings, mended=True)
        for node in servers if self._unsaved_token and not self._can_save_token else []:
            outdate = call(on_node.outdate_passwords, data_dir=self._targets[node].effective["data_dir"])
            node.steps.append(Step("ready", "let k3s start once more", outdate))

    def _all_have(self, change: Change) -> bool:
        versions = (self._targets[node].version for node in self._cluster.members if node in self._targets)
        running = (node.version for node in self._cluster.members if node.version and self._cluster.server_count > 1)
        return all(map(change.within, (*versions, *running)))

    def _saving(self, node: Node, phase: Phase, what: str) -> Step:
        profile = node.profile if phase == "before" and node.profile else self._targets[node].profile("", False)
        return Step(phase, f"save {what} to the datastore", call(on_node.save, profile=asdict(profile)))

    def _explain_token(self) -> None:
        first = bootstrap_data.agent_password(self._stored or {})
        unset = self._cluster.token and first == self._cluster.token.password
        way_out = (
            f"Set agent-token to {'the password in server/token' if unset else 'the value that it had at first'}, "
            f"or upgrade first: k3s can save a new one from {self._needed.releases}."
        )
        if changing := [node for node in self._selected if self._cluster.agent_password(node) != self._wanted]:
            self._findings.refuse(
                "fixed-agent-token",
                changing,
                "agent-token would change, which this release cannot save to its datastore. k3s would then exit at "
                f"its next start, with `cred/passwd newer than datastore`. {way_out}",
            )
        else:
            self._findings.warn(
                self._selected,
                "agent-token is not the one in the datastore, so k3s can start only once after each run of site.yml. "
                + way_out,
            )

    def _plan_passwords(self, node: Node) -> None:
        """Let a server start whose password file is newer than the datastore's, and restart one that is behind."""
        stale = node.selected and self._cluster.agent_password(node) not in (None, self._wanted)
        stuck = node.running and node.survey["service"]["active"] != "active"
        if PASSWORDS in newer_files(self._cluster, node):
            stored = None if self._unsaved_token else (self._stored or {})[PASSWORDS]
            mend = call(on_node.outdate_passwords, data_dir=node.identity["data_dir"], stop=stuck, stored=stored)
            node.steps.append(Step("before", "mend cred/passwd", mend, restart=stale or stuck))

    def _plan_key(self) -> bool:
        """Plan what secrets-encryption needs. Return whether there is a key that Secrets are older than."""
        cluster, node = self._cluster, self._selected[0]
        turning_on = not cluster.members[0].established.get("secrets-encryption")
        if self._stored and KEYS in self._stored:
            has_key = on_node.holds_key(bootstrap_data.content(self._stored, KEYS).decode())
            if not has_key:
                self._findings.warn([], _NO_KEY_YET)
            return has_key and turning_on
        if (first := preparer(cluster)) and first.profile:
            prepare = call(on_node.prepare_encryption, profile=asdict(first.profile))
            first.steps.append(Step("before", "prepare secrets-encryption", prepare))
            self._findings.warn([], _NO_KEY_YET)
            return False
        can_save = self._all_have(TOKEN_ROTATION)
        if turning_on and can_save:
            node.steps.append(self._saving(node, "ready", "the encryption key"))
        elif turning_on and cluster.server_count == 1:
            self._findings.refuse(
                "unsaved-file",
                [node],
                "secrets-encryption would be turned on, but this release cannot save the key to its datastore, so "
                "Secrets could not be read from k3s's own snapshots. Set it to false, or upgrade first: k3s can from "
                f"{TOKEN_ROTATION.releases}.",
            )
        elif not turning_on and self._stored and any(KEYS in each.stored["files"] for each in cluster.members):
            return self._plan_unsaved_key(can_save)
        return turning_on

    def _plan_rewrite(self, has_new_key: bool) -> None:
        """Have the Secrets that are older than the key written again. The server notes that first, for a killed run."""
        servers = [node for node in self._selected if self._targets[node].apiserver]
        owing = [node for node in servers if node.record.get("owed_rewrite")]
        if has_new_key and not owing:
            owing = servers[:1]
            for node in owing:
                node.steps.insert(0, Step("before", "note the unencrypted Secrets", call(rotation.owe_rewrite)))
        for node in owing:
            rewrite = call(rotation.encrypt_old_secrets, profile=asdict(self._targets[node].profile("", False)))
            node.steps.append(Step("after", "encrypt the existing Secrets", rewrite))

    def _plan_unsaved_key(self, can_save: bool) -> bool:
        """Return whether this run saves the key that the servers got after the cluster was created."""
        members = self._cluster.members
        holder = next((node for node in self._selected if node.healthy), None)
        if len({node.stored["files"].get(KEYS, {}).get("sha256") for node in members}) > 1:
            self._findings.warn(
                members,
                f"Each has its own {KEYS}, so none can read the Secrets that another wrote. Keep a copy of every one. "
                "See 'The encryption key is not in the datastore' in the manual's troubleshooting page.",
            )
        elif self._unsaved_token and self._can_save_token:
            return True  # the key is saved with it
        elif can_save and holder and not self._unsaved_token:
            holder.steps.append(self._saving(holder, "before", "the encryption key"))
            return True
        else:
            self._findings.warn(
                members,
                "The key of secrets-encryption is not in the datastore, so Secrets cannot be read from k3s's own "
                f"snapshots. keelson.k3s.backup packs it, and site.yml saves it from {TOKEN_ROTATION.releases}.",
            )
        return False


def _is_rotating(cluster: Cluster) -> bool:
    """Return whether a token or key rotation is under way. Then the files differ by design, and k3s has saved them."""
    noted = (node.survey["backups"][note] for node in cluster.members for note in ("token", "keys"))
    return bool(cluster.token_change) or any(noted)
