# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A host's work in a wave, and the waves of a plan."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

# create, join, start and restart (re)start k3s; update only writes files; wait only checks; reboot does only that;
# renew restarts k3s as it is, for new certificates; stop ends it with its containers.
Change = Literal["create", "join", "start", "restart", "update", "wait", "reboot", "renew", "stop"]
# The variables that name the user's task files, and the pause that waits for an answer.
BEFORE, DRAINED, AFTER = "k3s_before_node", "k3s_while_drained", "k3s_after_node"
CONFIRM = "confirm"


@dataclass
class Hooks:
    """The user's task files that a rollout runs."""

    # What they see as k3s_node_action.
    action: str = ""
    # Their full paths, by variable.
    files: dict[str, str] = field(default_factory=dict)
    # The name of the file that the node is owed from the moment that it is taken out of service.
    owed: str = ""


@dataclass
class WaysOut:
    """What can be done for a node that does not come up on its new release."""

    host: str
    # Whether it is an etcd member, and the others are a healthy majority.
    may_rejoin: bool
    # As HOST:PATH, the snapshot from before the upgrade. Or the host on which this run is yet to take it.
    snapshot: str | None
    version_before: str | None
    snapshot_due_on: str | None = None

    def lossless(self) -> list[str]:
        ways = ["Correct the setting or whatever else k3s's log names, and run site.yml again as before."]
        if self.may_rejoin:
            ways.append(
                f"If its etcd data is at fault, run `site.yml -e k3s_rejoin={self.host}`. That sets server/db aside, "
                "takes the data from the other servers, and keeps the volumes."
            )
        return ways

    def last_resort(self) -> str:
        cost = "The last resort is a restore. It stops every node, and loses what was written since"
        version = f"-e k3s_version={self.version_before or 'THE_OLD_VERSION'}"
        if not self.snapshot:
            return f"{cost} your backup of the older version."
        restore = f"restore.yml -e k3s_restore_from={self.snapshot} {version} -e k3s_restore_confirm=true"
        return f"{cost} the snapshot: `{restore}`."


@dataclass
class Rollout:
    """One host's work in one wave. It holds secrets, and so goes only to the run's private store."""

    host: str
    change: Change
    version: str
    config: dict[str, Any]
    profile: dict[str, Any]
    reasons: list[str] = field(default_factory=list)
    # The host's config.yaml at the survey: its `text` and `mode`.
    found: dict[str, Any] = field(default_factory=dict)
    unit_diff: dict[str, str] | None = None
    guard: dict[str, Any] | None = None
    # The server that the node joins by, for trying it first or for explaining a failure.
    join_probe: dict[str, Any] | None = None
    # For a restart: the config.yaml that k3s ran with at the survey, by which the node notices another run.
    surveyed: str | None = None
    # For a renewal: the servers among which the API's certificate is shared, and the window in seconds.
    api_urls: list[str] = field(default_factory=list)
    renew_before: int | None = None
    # For a reboot: whether to ask the host first. For a stop: the seconds that its containers have to end.
    if_needed: bool = False
    grace_period: int | None = None
    hooks: Hooks = field(default_factory=Hooks)
    # For a new cluster's server: whether the agents start as soon as it answers, and it is waited for in their wave.
    overlaps: bool = False
    # For an upgrade.
    ways_out: WaysOut | None = None

    @property
    def restarts(self) -> bool:
        return self.change in ("create", "join", "start", "restart")

    @property
    def joins_anew(self) -> bool:
        return self.change == "join" or bool({"server", "token"} & set(self.reasons))


@dataclass
class StartResult:
    """What the wait for a node must know of its start."""

    # The node's clock, and how often k3s had exited by then.
    since: float = 0
    crashes: int = 0
    # Whether the renewal, reboot or stop proved needless.
    needless: bool = False
    # Of a renewal: when each certificate that was due would have ended.
    ends: dict[tuple[str, str | None], int | None] = field(default_factory=dict)


@dataclass
class Wave:
    rollouts: list[Rollout]
    # Whether a failure here stops the waves after it.
    gate: bool = True
    # The seconds to wait before it, or CONFIRM.
    pause: int | str | None = None
