# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The rotations of the token and the keys. All stages but `read_keys` and `spread_keys` run on one server."""

from __future__ import annotations

import time
from dataclasses import replace
from typing import Any

from ansible.utils.display import Display

from ....module_utils.errors import KeelsonError
from ....module_utils.node import rotation
from ....module_utils.replies import KeysStatus
from ....module_utils.wording import listed
from ...access import terminal
from ...model.findings import Findings, refusal
from ...model.node import Node
from ...model.plan import Operation, Plan
from ...model.rollouts import AFTER, BEFORE, DRAINED
from ...planner import hooks
from ...review.proposal import Proposal
from ...run.action import Action
from ...run.planning import Run
from ...run.service import Reminder
from ...run.stages import BaseStages
from . import checks, key_stages
from .plan import make_plan
from .state import Keys, Rotation


def plan(run: Run) -> dict[str, Any]:
    """Check that a rotation can be carried through, or find the one that is under way."""
    name = "token" if run.request.operation is Operation.ROTATE_TOKEN else "keys"
    servers = [node for node in run.nodes if node.role == "server"]
    actor, found = checks.actor(servers, name)
    note = checks.token_note(servers, actor, found) if name == "token" else found
    if name == "token" and not note:
        terminal.show("k3s_token is the cluster's token already. Change it, or unset it to get a random one.")
        run.propose(run.read_only_plan())
        return {"due": False, "actor": actor.name}
    made = make_plan(run.nodes, run.request, run.source, note if name == "token" else None)
    hooks.attach(made, run.hook_folders)
    run.load_hooks(made.findings, (BEFORE, DRAINED, AFTER))
    if problems := made.findings.problems or ([] if found else checks.other_work(made, name)):
        raise KeelsonError(refusal(problems))
    if run.proposal:
        _propose(run, run.proposal, made, actor, note or {}, begun=bool(found))
    run.hand_on(Plan(made.cluster, Findings(), assigned={}))
    run.state[Rotation].put(
        Rotation(
            note=note or {},
            begun=bool(found),
            servers={node.name: node.identity["data_dir"] for node in servers},
            profile=actor.survey["profile"] or {},
            version=str(actor.version),
            provider=actor.established.get("secrets-encryption-provider", "aescbc"),
            timeout=run.timeout,
        )
    )
    if found:
        terminal.show(f"Finishing the rotation that an earlier run began on {actor.name}.")
    return {"due": True, "actor": actor.name}


def _propose(run: Run, proposal: Proposal, made: Plan, actor: Node, note: dict[str, Any], begun: bool) -> None:
    """Add the rotation, and the restarts that follow it."""
    if run.request.operation is Operation.ROTATE_TOKEN:
        is_given = any(node.wanted.token for node in made.cluster.servers if node.selected)
        made_up = () if begun else ("agent",) if is_given else ("new", "agent")
        proposal.generated += [note[key] for key in made_up if key in note]
        what = f"change the token to {'k3s_token' if is_given else 'a random one'}"
        proposal.add_work(actor.name, "rotate_token", what, note)
    else:
        what = "change the key that encrypts Secrets, in up to three stages"
        proposal.add_work(actor.name, "rotate_keys", what, [note, actor.stored["keys"]])
        for host, files in ((node.name, run.hook_files().get(node.name, {})) for node in made.cluster.servers):
            proposal.add_hook(host, BEFORE, files.get(BEFORE))
            proposal.add_hook(host, DRAINED, files.get(DRAINED))
            proposal.add_work(host, "restart", "restart k3s after each stage", run.variables["k3s_roll_pause"])
            proposal.add_hook(host, AFTER, files.get(AFTER))
    proposal.add_plan(made)


class Stages(BaseStages):
    def __init__(self, action: Action) -> None:
        super().__init__(action)
        self._plan = self.state[Rotation].get()
        self._profile = self._plan.profile

    def change_token(self) -> dict[str, Any]:
        if self.check_mode:
            terminal.show(f"Would change the token on {self.host}, then restart the servers and the agents.")
            return {"changed": True}
        self._begin("token", self._plan.note)
        if self._plan.note["changed"]:
            return {}
        self.call(rotation.change_token, profile=self._profile)
        return {"changed": True}

    def end_token(self, remaining: list[str]) -> dict[str, Any]:
        self._require_all(remaining)
        self.call(rotation.amend, name="token", changes=None)
        place = f"{self._plan.profile['data_dir']}/server/token"
        terminal.show(f"The token is changed; it is in {place} on each server. Take a new backup.")
        return {}

    def read_keys(self) -> dict[str, Any]:
        self.state[Keys].put(Keys(self.call(rotation.read_keys, data_dir=self._plan.servers[self.host])), self.host)
        return {}

    def begin_keys(self) -> dict[str, Any]:
        note = self._plan.note or key_stages.begin(
            self.call(rotation.keys_status, profile=self._profile), self._files(), self._plan.version
        )
        if caution := key_stages.caution(note, self._plan.provider, len(self._plan.servers)):
            Display().warning(caution)
        if self.check_mode:
            terminal.show("Would add a new key, switch to it and drop the old one, restarting the servers each time.")
        else:
            self._begin("keys", note)
        return {"changed": not self._plan.note}

    def advance_keys(self) -> dict[str, Any]:
        note = self._plan.note
        if key_stages.ahead(note, self._files()):
            return {}
        stage = key_stages.next_stage(note, self._plan.provider)
        before = self.call(rotation.keys_status, profile=self._profile)
        # Anything else means that k3s is at work on an earlier run's request.
        if before.get("stage") == key_stages.stage_of(note["settled"]):
            if stage == "reencrypt_active":
                count = self.call(rotation.rewrite_secrets, profile=self._profile)["count"]
                terminal.show(f"Wrote {count} Secrets with the new key.")
            self.call(rotation.request_stage, profile=self._profile, stage=stage)
        if stage not in ("prepare", "rotate"):
            way_out = (
                "k3s does not repeat a pass that failed: if `kubectl get events` shows SecretsUpdateError, "
                f"restart k3s on {self.host}. "
            )
            self._wait("k3s to encrypt all Secrets anew", key_stages.FINISHED, agreed=False, way_out=way_out)
            time.sleep(2)  # it reports the stage before it saves the keys
        return {"changed": True}

    def spread_keys(self) -> dict[str, Any]:
        files = key_stages.ahead(self._plan.note, self._files())
        if not files:
            raise KeelsonError("k3s accepted the stage, but no server has its keys yet. See the log, and run again.")
        self.call(rotation.adopt_keys, data_dir=self._plan.servers[self.host], files=files)
        return {"changed": True}

    def settle_keys(self, remaining: list[str]) -> dict[str, Any]:
        self._require_all(remaining)
        note = key_stages.settled(self._plan.note, self._files())
        stage = key_stages.stage_of(note["settled"])
        status = self._wait(f"all servers to report the stage {stage}", stage, agreed=True)
        done = key_stages.is_done(note)
        if note.get("first"):  # until their restart, the other servers went on storing Secrets in the clear
            self.call(rotation.rewrite_secrets, profile=self._profile)
        self.call(rotation.amend, name="keys", changes=None if done else note)
        self.state[Rotation].put(replace(self._plan, note=note))
        if done and self._plan.provider == "secretbox" and len(self._plan.servers) > 1:
            self.call(rotation.read_secrets, profile=self._profile)
        return {"done": done, "active_key": status.get("activekey")}

    def _begin(self, name: str, note: dict[str, Any]) -> None:
        if not self._plan.begun and (
            path := self.call(rotation.begin, profile=self._profile, name=name, note=note)["path"]
        ):
            terminal.show(f"Snapshot before the rotation: {self.host}:{path}")
        self.state[Rotation].put(replace(self._plan, note=note))

    def _files(self) -> dict[str, dict[str, Any]]:
        return {host: self.state[Keys].get(host).files for host in self._plan.servers}

    def _require_all(self, remaining: list[str]) -> None:
        if failed := [host for host in self._plan.servers if host not in remaining]:
            raise KeelsonError(f"The rotation is half done, since {listed(failed)} failed. Mend that, and run again.")

    def _wait(self, what: str, stage: str, agreed: bool, way_out: str = "") -> KeysStatus:
        deadline, reminder = time.monotonic() + self._plan.timeout, Reminder(self.host, str)
        while True:
            try:
                status = self.call(rotation.keys_status, profile=self._profile)
                if status.get("stage") != stage:
                    seen = f"it is at {status.get('stage')}"
                elif agreed and not status.get("hashmatch"):
                    seen = status.get("hasherror") or "the servers disagree"
                else:
                    return status
            except KeelsonError as error:
                seen = str(error)
            if time.monotonic() >= deadline:
                waited = f"Waited {self._plan.timeout} seconds for {what} ({seen})."
                raise KeelsonError(f"{waited} {way_out}Run again to go on.")
            reminder.say(f"{what} ({seen})", deadline)
            time.sleep(1)
