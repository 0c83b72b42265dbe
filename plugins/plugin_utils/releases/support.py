# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How current a release is: the patches that followed it, and the day on which its minor gets no more."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import date

from .table import VERSIONS
from .version import Version

# Kubernetes's end of life for each minor. k3s makes a patch for each of Kubernetes's.
_ENDS = {
    21: "2022-06-28",
    22: "2022-12-08",
    23: "2023-02-28",
    24: "2023-07-28",
    25: "2023-10-28",
    26: "2024-02-28",
    27: "2024-07-16",
    28: "2024-10-22",
    29: "2025-02-28",
    30: "2025-07-15",
    31: "2025-11-11",
    32: "2026-02-28",
    33: "2026-06-28",
    34: "2026-10-27",
    35: "2027-02-28",
    36: "2027-06-28",
    37: "2027-10-28",
}


def end_of_support(version: Version) -> date | None:
    """Return the last day of the version's minor, or None for one that is newer than the collection."""
    return date.fromisoformat(_ENDS[version.minor]) if version.minor in _ENDS else None


def later_patches(version: Version, at_hand: Iterable[Version] = ()) -> list[Version]:
    """Return the newer releases of the same minor, oldest first, from the table and from those `at_hand`."""
    known = {*VERSIONS, *(each for each in at_hand if each.candidate is None)}
    return sorted(each for each in known if each.minor == version.minor and each > version)
