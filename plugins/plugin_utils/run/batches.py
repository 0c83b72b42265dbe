# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Lays a plan out as the list of batches that engine/batches.yml goes through."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...module_utils.wording import listed
from ..model.rollouts import CONFIRM, Wave
from ..model.steps import Step

# The number of the time outside any wave.
BEFORE = -1
# The parts that bring a node to its plan, unless the operation names others.
START = ("configure", "start")
# The optional parts of a node's rollout, in their order.
_OUT_OF_SERVICE = ("pause", "confirm", "owe", "before_node", "drain", "while_drained", "files")
_BACK_IN_SERVICE = ("uncordon", "after_node")
_OUTSIDE_WAVES = ("prepare", "reboot_for_kernel", "send", "waves", "complete")
_PART_OF_PHASE = {"drain": "drain", "rollout": "files", "ready": "uncordon"}


@dataclass
class Batch:
    """Hosts that go through some task files of the role's tasks/parts together."""

    title: str
    hosts: list[str]
    parts: list[str]
    wave: int = BEFORE
    # Whether it is its wave's rollout, and so depends on the waves before it.
    rolls: bool = False

    @property
    def place(self) -> tuple[int, int, int]:
        """Where it stands among the batches of any plan."""
        if self.wave != BEFORE:
            return _OUTSIDE_WAVES.index("waves"), self.wave, not self.rolls
        return _OUTSIDE_WAVES.index(self.parts[0]), 0, 0


def lay_out(
    waves: list[Wave],
    steps: Mapping[str, list[Step]],
    receivers: Collection[str] = (),
    parts: Sequence[str] = START,
    check_mode: bool = False,
) -> list[Batch]:
    """Return the batches in their order. `receivers` get a release, and `parts` are the main parts of each rollout."""

    def with_steps(phase: str) -> list[str]:
        return [host for host, own in steps.items() if any(step.phase == phase for step in own)]

    overlapping = [each.host for wave in waves for each in wave.rollouts if waves[0].rollouts[0].overlaps]
    rebooting = [host for host, own in steps.items() if any(step.reboot for step in own)]
    batches = [
        Batch("Prepare the hosts", with_steps("before"), ["prepare"]),
        Batch("Reboot the hosts whose kernel's settings need it", rebooting, ["reboot_for_kernel"]),
        Batch("Send the release", [host for host in receivers if host not in overlapping[1:]], ["send"]),
    ]
    for number, wave in enumerate(waves):
        hosts, needed = [each.host for each in wave.rollouts], _optional_parts(wave, steps, check_mode)
        before, after = ([part for part in known if part in needed] for known in (_OUT_OF_SERVICE, _BACK_IN_SERVICE))
        founder = overlapping[:1] if number else []
        batches.append(Batch(_title(hosts), [*founder, *hosts], [*before, *parts, *after], number, rolls=True))
        if number == 0:
            batches.append(Batch("Prepare the agents while the server starts", overlapping, ["overlap"], number))
    batches.append(Batch("Complete the work", with_steps("after"), ["complete"]))
    return [batch for batch in batches if batch.hosts]


def merge(plans: Iterable[list[Batch]]) -> list[Batch]:
    """Return one list of batches for several clusters, in which the waves of the same number go side by side.

    A batch has every part that one of its clusters needs. A part does nothing on a host that has no such work.
    """
    alike: dict[tuple[int, int, int], list[Batch]] = {}
    for batch in (batch for batches in plans for batch in batches):
        alike.setdefault(batch.place, []).append(batch)
    merged = []
    for _, batches in sorted(alike.items()):
        first, hosts = batches[0], [host for batch in batches for host in batch.hosts]
        needed = {part for batch in batches for part in batch.parts}
        main = [part for part in first.parts if part not in (*_OUT_OF_SERVICE, *_BACK_IN_SERVICE)]
        parts = [part for part in (*_OUT_OF_SERVICE, *main, *_BACK_IN_SERVICE) if part in needed]
        title = _title(hosts) if first.rolls and len(batches) > 1 else first.title
        merged.append(replace(first, title=title, hosts=hosts, parts=parts))
    return merged


def _title(hosts: list[str]) -> str:
    return f"Roll out to {listed(hosts)}"


def _optional_parts(wave: Wave, steps: Mapping[str, list[Step]], check_mode: bool) -> set[str]:
    """Return the optional parts that any host of the wave needs.

    All its hosts must include the same, to keep them in order.
    """
    phases = {step.phase for each in wave.rollouts for step in steps.get(each.host, [])}
    found = {part for phase, part in _PART_OF_PHASE.items() if phase in phases}
    if check_mode:
        return found
    if wave.pause:
        found.add("confirm" if wave.pause == CONFIRM else "pause")
    if any(each.hooks.owed for each in wave.rollouts):
        found.add("owe")
    return found | {name.removeprefix("k3s_") for each in wave.rollouts for name in each.hooks.files}
