# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Puts lists, counts and changes into the form in which a user reads them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 8) -> str:
    """Return the first few names, each once, and how many more there are."""
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:most]) + (f" and {len(unique) - most} more" if len(unique) > most else "")


def counted(number: int, noun: str) -> str:
    """Return the likes of "1 problem" or "3 problems"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def diff(header: str, before: str, after: str) -> dict[str, str]:
    """Return a change of text in the form that `--diff` prints."""
    return {"before_header": header, "after_header": header, "before": before, "after": after}


def closest(word: str, known: Iterable[str], cutoff: float = 0.7) -> str | None:
    """Return the known word that was most likely meant, if any is near enough."""
    return next(iter(difflib.get_close_matches(word[:100], list(known), n=1, cutoff=cutoff)), None)


def size(count: int) -> str:
    """Return a number of bytes in the largest unit that it fills."""
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:.1f} {'KMGT'[power - 1]}iB" if power else f"{count} bytes"


def in_file_names(cluster_name: str) -> str:
    """Return a cluster's name as its backups and its kubeconfig bear it."""
    return re.sub(r"[^\w-]+", "-", cluster_name, flags=re.ASCII).strip("-")[:60] or "k3s"
