# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Work beside a node's own start: one call on a node, in a given phase of the run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from ...module_utils.replies import Reply
from .calls import Call

Phase = Literal["before", "rebooted", "drain", "rollout", "ready", "after"]


@dataclass
class Step:
    """A call that returns `waiting_for` is sent again until it does not, or the time limit is reached.

    Its `warnings` are shown. The phases, in order:
    before    all hosts at once, ahead of any start or join; with `reboot`, the host is then rebooted
    rebooted  after that reboot
    drain     first in the node's rollout
    rollout   then, before config.yaml is written; with `restart`, k3s owes a restart from then on
    ready     in the node's rollout, once it is ready
    after     when all rollouts are done
    """

    phase: Phase
    # A few words for the plan and the summary. Like `diff`, and unlike the call's arguments, they hold no secret.
    what: str
    call: Call[Reply]
    restart: bool = False
    reboot: bool = False
    diff: dict[str, str] | None = None
    # The inventory host on which it runs, if not the node itself. It may be outside the limit.
    on: str | None = None
    # Sent if `call` fails, or the time limit is reached.
    undo: Call[Reply] | None = None
    # In seconds, if not k3s_timeout.
    timeout: int | None = None
    # It leaves all as it was, so it is neither a change nor listed in the plan.
    reads: bool = False
    # Its failure is only a warning.
    optional: bool = False
    # With `reads`: the settings that the `config` of its reply must have.
    expects: dict[str, Any] | None = None

    @property
    def is_drain(self) -> bool:
        return self.call.function == "lifecycle.drain"

    @property
    def is_snapshot(self) -> bool:
        return self.call.function == "backups.take_local"
