"""Picks, from k3s's very long log, the few lines that explain a failure."""

from __future__ import annotations

import re

_RANKS = (
    re.compile(
        r"level=fatal|^F\d{4} |^Error: |^panic: |Incorrect Usage|Shutdown request received|Failed at step"
        # Kubernetes' components log the reason for their exit as a plain error.
        r'|"Failed to (run kubelet|start ContainerManager|start cAdvisor)"|"command failed"|msg="[\w-]+ (exited|panic)'
    ),
    re.compile(r"level=(error|warning)|Waiting (to|for)|[Ff]ailed to (connect|get CA|retrieve)|rejected"),
    re.compile(r"^E\d{4} |\"level\":\"(warn|error)\""),
)
_LIMIT = 6


def telling_lines(lines: list[str]) -> list[str]:
    """Return the newest of each kind of line, the gravest kinds first; or the last lines, if none stands out."""
    chosen: dict[str, str] = {}
    for rank in _RANKS:
        for line in filter(rank.search, reversed(lines)):
            chosen.setdefault(re.sub(r"\d+", "", line), line)
        if len(chosen) >= _LIMIT // 2:
            break
    return list(chosen.values())[:_LIMIT] or lines[-_LIMIT:]
