# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Whether a backup may replace what is on the hosts. Nothing has been stopped when these checks run."""

from __future__ import annotations

import base64
import contextlib
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.layout import CONFIG, CONFIG_DIR
from ....module_utils.wording import listed
from ...config.sources import read_sources
from ...features.cni import cilium
from ...features.load_balancer import metallb
from ...features.shared import manifests
from ...model import bootstrap_data, tokens, unusable
from ...model.cluster import same_ca
from ...model.findings import Findings
from ...model.node import Node
from ...model.plan import FromBackup, Request
from ...planner import preflight
from ...releases.version import Version, channel
from ..backup import secrets, source
from ..backup.bundle import Backup


@dataclass
class Unlocked:
    password: str = field(repr=False)
    files: dict[str, Any] = field(repr=False)

    @property
    def ca(self) -> str:
        return base64.b64decode(self.files["tls/server-ca.crt"]["content"]).decode()


def check_hosts(nodes: list[Node], request: Request, findings: Findings) -> None:
    preflight.check(nodes, request, findings)
    if not any(node.role == "server" for node in nodes):
        findings.refuse("restore", [], "The inventory has no server to restore to.")
    for node in nodes:
        if node.error:
            findings.refuse("survey", [node], node.error)
        elif node.role == "server" and not node.survey:
            why, way_out = node.unreachable or "", " Bring it back or, if it is gone, take it out of the inventory."
            message = f"{why.rstrip('.')}. Every server must give up its old data."
            findings.refuse("server-silent", [node], message + way_out * (not unusable.answers(why)))
        elif node.role == "server" and not node.selected:
            findings.refuse("outside-limit", [node], "A restore concerns every server. Add it to --limit.")
        elif node.survey and node.selected:
            _check_host(node, findings)


def _check_host(node: Node, findings: Findings) -> None:
    if node.foreign:
        findings.refuse(
            "restore",
            [node],
            "Has a k3s that another tool set up. Adopt it with site.yml first, or wipe it with keelson.k3s.reset.",
        )
    if node.wanted.config.get("datastore-endpoint"):
        findings.refuse(
            "restore", [node], "The datastore is external. Restore it with its own tools, then run site.yml."
        )


def unlock(backup: Backup, spare_token: str, servers: list[Node], findings: Findings) -> Unlocked | None:
    """Find the token that opens the backup, and return it with the backup's files.

    A token that the inventory gives must be the backup's. Without one, all that the servers know are tried.
    """
    given = {node: token for node in servers if (token := tokens.read(_given(node)))}
    known: list[Any] = [backup.token, spare_token]
    for node in servers:
        known += [node.identity["token"], node.on_disk.get("token")]
        known += (node.survey["backups"]["retired"] or {}).get("tokens", [])
    candidates = dict.fromkeys(token.password for token in filter(None, [*given.values(), *map(tokens.read, known)]))
    found = next((Unlocked(each, files) for each in candidates if (files := backup.datastore.unlock(each))), None)
    if not found:
        findings.refuse(
            "token",
            [],
            f"The backup is not opened by {'k3s_token, nor by ' if given else ''}any token on the servers. Set "
            "k3s_token to the token that the cluster had when the backup was made.",
        )
        return None
    found.files, unreadable = secrets.with_keys(backup, found.files, map(_keys_on, servers))
    if unreadable:
        findings.refuse(
            "unreadable-secrets",
            [],
            f"{unreadable} of the backup's Secrets are encrypted with a key that is neither in it nor on a server. "
            "Use another backup, or put server/cred/encryption-config.json of that time on a server.",
            waived_by=servers,
        )
    _warn_of_left_out(backup, servers, findings)
    # For a chain of CAs k3s hashes only the root, so a pin is compared only where there is a single CA.
    pins = ("", hashlib.sha256(found.ca.encode()).hexdigest()) if found.ca.count("BEGIN CERT") == 1 else None
    wrong = [
        n
        for n, token in given.items()
        if token.password != found.password or token.ca_hash not in (pins or [token.ca_hash])
    ]
    if wrong:
        findings.refuse(
            "token",
            wrong,
            "The token given is not the one that this backup was made with. That one is at hand, so leave k3s_token "
            "unset (-e k3s_token=) to use it, or set it to the token of that time.",
        )
    return found


def _keys_on(node: Node) -> str | None:
    return node.survey["datastore"]["keys"] if "datastore" in node.survey else None


def _warn_of_left_out(backup: Backup, servers: list[Node], findings: Findings) -> None:
    """Warn of the etcd members, of the backup or of today, whose hosts the restore does not clear."""
    members = [*backup.datastore.members, *(member for node in servers for member in node.stored["members"])]
    here = {address for node in servers for address in node.addresses}
    names = {node.identity["etcd_name"] for node in servers}
    gone = {
        each["address"]: each["name"] for each in members if each["address"] not in here and each["name"] not in names
    }
    if gone:
        named = listed(f"{name.rpartition('-')[0] or 'a server'} ({address})" for address, name in sorted(gone.items()))
        findings.warn(
            [],
            f"The restore leaves out {named}, which may still hold the old data. If such a server comes back, it can "
            "take the restored ones down and serve that data. Keep it off the network until it is wiped.",
        )


def _given(node: Node) -> str | None:
    path = str(node.wanted.config.get("token-file") or "").strip()
    text: str | None = node.survey["token_files"].get(path)
    return text or node.wanted.token


def check_same_cluster(nodes: list[Node], ca: str, allowed: bool, findings: Findings) -> None:
    strangers = [node for node in nodes if node.ca and not same_ca(node.ca, ca)]
    if strangers and not allowed:
        findings.refuse(
            "other-cluster",
            strangers,
            "Belongs to another cluster than the backup: their CAs differ. Check the inventory and k3s_restore_from. "
            "To replace that cluster, add `-e k3s_restore_over_other_cluster=true`.",
        )
    elif strangers:
        findings.warn(strangers, "Still has the other cluster's pod network. Run keelson.k3s.reboot afterwards.")


def version_for(node: Node, made_with: Version | None, findings: Findings) -> str:
    """Return the version that the node is restored with.

    A channel means the backup's own version. A pinned one may be up to one minor newer, as in an upgrade.
    """
    wanted = node.wanted.version
    if channel(wanted):
        if not made_with:
            findings.refuse("version", [node], "The snapshot does not tell its version. Set k3s_version to it.")
        return str(made_with)
    with contextlib.suppress(KeelsonError):  # the plan reports a bad version
        if made_with and node.role == "server" and not 0 <= Version.parse(wanted).minor - made_with.minor <= 1:
            findings.refuse(
                "version",
                [node],
                f"k3s_version is {wanted}, which cannot start from the data of {made_with}. Set it to {made_with}, "
                "and upgrade afterwards.",
            )
    return wanted


def describe(backup: Backup, unlocked: Unlocked, servers: list[Node]) -> FromBackup:
    """Return what the plan holds the inventory to. A bare snapshot is judged by the cluster that it came from."""
    same = (source.fixed_settings(node) for node in servers if node.datastore and same_ca(node.ca or "", unlocked.ca))
    return FromBackup(
        backup.datastore.kind,
        backup.manifest.get("settings") or next(same, {}),
        "cred/encryption-config.json" in unlocked.files,
        progress_of(servers, backup.sha256)[0],
        _config_in(backup),
        bootstrap_data.agent_password(unlocked.files) or "",
    )


def _config_in(backup: Backup) -> dict[str, Any] | None:
    texts = {name.removeprefix("config/"): text for name, text in backup.texts.items() if name.startswith("config/")}
    drop_ins = {f"{CONFIG_DIR}/{name}": text for name, text in texts.items() if name != "config.yaml"}
    return read_sources({"path": CONFIG, "text": texts.get("config.yaml"), "drop_ins": drop_ins}) if texts else None


def has_manifests(nodes: Iterable[Node]) -> bool:
    """Return whether the inventory asks for anything that site.yml puts into k3s's folder of manifests."""
    return any(
        any(map(variables.get, manifests.VARIABLES))
        or cilium.read_name(variables.get("k3s_cni")) == "cilium"
        or metallb.LoadBalancer.read(variables.get(metallb.VARIABLE))
        for variables in (node.wanted.variables for node in nodes if node.role == "server")
    )


def progress_of(servers: list[Node], sha256: str) -> tuple[str | None, str]:
    """Return the server on which an earlier run put this backup in place, and the stage that it reached.

    From then on, starting over would lose what the cluster has been given since.
    """
    for node in servers:
        note = node.survey["backups"]["restore"] or {}
        if note.get("backup") == sha256 and note["stage"] != "clearing":
            return node.name, note["stage"]
    return None, "new"
