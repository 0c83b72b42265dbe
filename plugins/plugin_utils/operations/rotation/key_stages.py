# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The stages of changing the key that encrypts Secrets. After each, all servers get its files and restart.

A server's state is the text of its encryption-state.json, `<stage>-<hash>`. The rotation's note has the state that it
began at (`origin`), the last that all servers were restarted with (`settled`), and those before that (`passed`).
With `first`, the cluster has had no key so far.
"""

from __future__ import annotations

from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.rollout.bootstrap_files import holds_key
from ....module_utils.replies import KeysStatus
from ....module_utils.wording import listed
from ...releases import history

FINISHED = "reencrypt_finished"
# Adding the key, using it and dropping the old one are separate, so that every server can read every Secret throughout.
_NEXT = {"start": "prepare", FINISHED: "prepare", "prepare": "rotate", "rotate": "reencrypt_active"}


def state_of(files: dict[str, Any]) -> str:
    return str(files.get("encryption-state.json", {}).get("text") or "").strip()


def stage_of(state: str) -> str:
    return state.partition("-")[0]


def begin(status: KeysStatus, files: dict[str, dict[str, Any]], version: str) -> dict[str, Any]:
    """Check that the keys can be rotated, and return the first note.

    `files` are each server's. A rotation that was begun by hand is carried on, if the servers agree.
    """
    if status.get("unsupported"):
        raise KeelsonError(
            f"k3s {version} cannot rotate its encryption keys. "
            f"Upgrade to {history.KEY_ROTATION.releases} or newer first."
        )
    # That is how site.yml leaves several servers on which it has turned encryption on.
    first = all(each and not holds_key(each["encryption-config.json"]["text"]) for each in files.values())
    if not (status.get("enable") or (first and status.get("stage"))):
        raise KeelsonError("Secrets are not encrypted in this cluster, so there is no key. See secrets-encryption.")
    states = {state_of(each) for each in files.values()}
    if len(states) > 1 or not status.get("hashmatch"):
        raise KeelsonError(
            f"The servers disagree about the keys ({status.get('hasherror') or 'their files differ'}). Restart any "
            "that missed a stage done by hand, and remove the Nodes of former servers with keelson.k3s.remove_node."
        )
    (state,) = states
    if stage_of(state) not in _NEXT:
        raise KeelsonError(f"Secrets encryption is at the stage {stage_of(state)[:40]!r}, which is not known.")
    return {"origin": state, "settled": state, "passed": [], "first": first}


def caution(note: dict[str, Any], provider: str, server_count: int) -> str | None:
    if server_count == 1:
        return None
    if note.get("first"):
        return "k3s adds the first key in one step, on one server. Until the others have it they cannot read Secrets."
    if provider == "secretbox":
        return (
            "k3s replaces a secretbox key in one step, on one server. Until the others have the new key they cannot "
            "read Secrets, and one that is written through another server in that time stays unreadable."
        )
    return None


def next_stage(note: dict[str, Any], provider: str) -> str:
    return "rotate_keys" if provider == "secretbox" or note.get("first") else _NEXT[stage_of(note["settled"])]


def ahead(note: dict[str, Any], files: dict[str, dict[str, Any]]) -> dict[str, Any] | None:
    """Return the files of a stage that has yet to reach all servers. Older versions write them on the leader."""
    known = {note["settled"], *note["passed"], ""}
    newer = {host: each for host, each in files.items() if state_of(each) not in known}
    if len({state_of(each) for each in newer.values()}) > 1:
        raise KeelsonError(f"{listed(newer)} have different new keys. Was another rotation run? Do not restart them.")
    return max(newer.values(), key=lambda each: each["encryption-config.json"]["time"], default=None)


def settled(note: dict[str, Any], files: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return the note as it is once all servers run with the stage that was ahead."""
    return {**note, "settled": state_of(ahead(note, files) or {}), "passed": [*note["passed"], note["settled"]]}


def is_done(note: dict[str, Any]) -> bool:
    return bool(stage_of(note["settled"]) == FINISHED and note["settled"] != note["origin"])
