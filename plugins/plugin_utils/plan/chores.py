"""Work beside a node's own start: one operation of a node module, in a given phase of the run."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

Phase = Literal["before", "rebooted", "drain", "turn", "ready", "after"]


@dataclass
class Chore:
    """An operation that returns `waiting_for` is called again until it does not, or the time limit is reached.

    The phases, in order:
    before    all hosts at once, ahead of any start or join; with `reboot`, the host is then rebooted
    rebooted  after that reboot
    drain     first in the node's turn
    turn      then, before config.yaml is written; with `restart`, k3s owes a restart from then on
    ready     in the node's turn, once it is ready
    after     when all turns are done
    """

    phase: Phase
    # A few words for the plan and the summary. Like `diff`, and unlike `arguments`, they hold no secret.
    what: str
    module: str
    operation: str
    arguments: dict[str, Any] = field(default_factory=dict, repr=False)
    restart: bool = False
    reboot: bool = False
    diff: dict[str, str] | None = None
    # The inventory host on which it runs, if not the node itself. It may be outside the limit.
    on: str | None = None
    # An operation with the same arguments, called if the time limit is reached.
    undo: str | None = None
