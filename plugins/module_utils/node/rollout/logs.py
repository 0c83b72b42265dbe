# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Picks, from k3s's very long log, the few lines that explain a failure."""

from __future__ import annotations

import re

from ...kube import private

_RANKS = (
    re.compile(
        r"level=fatal|^F\d{4} |^Error: |^panic: |Incorrect Usage|Shutdown request received|Failed at step"
        # Kubernetes' components log the reason for their exit as a plain error.
        r'|"Failed to (run kubelet|start ContainerManager|start cAdvisor)"|"command failed"|msg="[\w-]+ (exited|panic)'
        r'|"Failed to (parse kubelet flag|validate kubelet|load kubelet config|set feature gates|construct kubelet)'
        r'|"Unknown command"|unknown flag: |flag provided but not defined'
    ),
    re.compile(r"level=(error|warning)|Waiting (to|for)|[Ff]ailed to (connect|get CA|retrieve)|rejected"),
    re.compile(r"^E\d{4} |\"level\":\"(warn|error)\""),
)
# A component that refuses a flag prints its help, and a kernel without modules makes k3s warn at every start.
_NOISE = re.compile(r"^\s+(-\w, )?--[\w.-]+|^\s{8}|Failed to load kernel module")
_EXIT = re.compile(r"Main process exited, code=exited, status=[1-9]")
_LIMIT = 6


def telling_lines(lines: list[str]) -> list[str]:
    """Return the newest of each kind of line, the gravest kinds first; or the last lines, if none stands out."""
    lines = private.cut_from_log(lines)
    said = [line for line in lines if line.strip() and not _NOISE.search(line)]
    ranked = [list(filter(rank.search, reversed(said))) for rank in _RANKS]
    chosen: dict[str, str] = {}
    for rank in (ranked[0] or _last_words(said), *ranked[1:]):
        for line in rank:
            chosen.setdefault(re.sub(r"\d+", "", line), line)
        if len(chosen) >= _LIMIT // 2:
            break
    return list(chosen.values())[:_LIMIT] or (said or lines)[-_LIMIT:]


def _last_words(lines: list[str]) -> list[str]:
    """Return a component's error from just before the latest exit, which is likely its cause whatever its words."""
    end = next((index for index in reversed(range(len(lines))) if _EXIT.search(lines[index])), 0)
    return [line for line in lines[max(0, end - 10) : end] if _RANKS[2].search(line)][-1:]
