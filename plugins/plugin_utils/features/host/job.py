# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the parts of the feature `host` share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....module_utils.replies import Reply
from ...model.calls import Call
from ...model.node import Node
from ...model.plan import Plan
from ...model.steps import Phase, Step
from ...model.target import Target
from ...planner import names
from .members import Members
from .options import Options


@dataclass(frozen=True)
class Job:
    """One selected host, with all that deciding for it takes."""

    plan: Plan
    members: Members
    target: Target
    options: Options

    @property
    def node(self) -> Node:
        return self.target.node

    @property
    def found(self) -> dict[str, Any]:
        found: dict[str, Any] = self.node.survey["host"]
        return found

    @property
    def serving(self) -> bool:
        """Whether k3s has joined and runs. Such a host may carry pods or an etcd vote, so is never rebooted.

        Reboots take all their hosts at once.
        """
        return self.node.joined and self.node.survey["service"]["active"] == "active"

    @property
    def upgrades(self) -> bool:
        """Whether the host gets another release than it has, or its first."""
        return self.node.version != self.target.version

    def setting(self, key: str) -> Any:
        """Return the value that k3s will run with, also if a drop-in gives it."""
        return names.set_elsewhere(self.node, key) or self.target.config.get(key)

    def ask(self, phase: Phase, what: str, wanted: Call[Reply], **extras: Any) -> None:
        self.node.steps.append(Step(phase, what, wanted, **extras))

    def refuse(self, check: str, message: str) -> None:
        self.plan.findings.refuse(check, [self.node], message)

    def warn(self, message: str) -> None:
        self.plan.findings.warn([self.node], message)

    def may_reboot(self, reason: str) -> bool:
        if self.serving:
            self.refuse("reboot", f"{reason}, but k3s is running there. Drain the node, stop k3s, and run again.")
        elif self.node.local:
            self.refuse(
                "reboot", f"{reason}, but Ansible does not reboot its own controller. Run from another machine."
            )
        elif not self.options.allow_reboot:
            self.refuse("reboot", f"{reason}. Set k3s_allow_reboot: true to have that done.")
        return self.options.allow_reboot and not (self.serving or self.node.local)


def lines(entries: list[str]) -> str:
    return "".join(f"{entry}\n" for entry in entries)
