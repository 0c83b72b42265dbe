# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s release names."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import total_ordering

from ...module_utils.errors import KeelsonError

_RELEASE = re.compile(r"v?(\d{1,3})\.(\d{1,3})\.(\d{1,3})(?:-rc\.?(\d{1,3}))?(?:(?:\+|-|%2b)k3s(\d{1,3}))?", re.ASCII)
_CHANNEL = re.compile(r"stable|latest|testing|v?\d\.\d{2,3}(-testing)?", re.ASCII)


@total_ordering
@dataclass(frozen=True)
class Version:
    major: int
    minor: int
    patch: int
    candidate: int | None = None
    build: int = 1

    @classmethod
    def parse(cls, text: str) -> Version:
        """Read v1.31.4+k3s1, also without the v or the suffix, or with the hyphen of an image tag."""
        match = _RELEASE.fullmatch(text.strip().lower())
        if not match:
            raise KeelsonError(f"{text[:80]!r} is not a k3s version. Write it like v1.31.4+k3s1.")
        major, minor, patch, candidate, build = match.groups()
        return cls(int(major), int(minor), int(patch), int(candidate) if candidate else None, int(build or 1))

    def __str__(self) -> str:
        candidate = "" if self.candidate is None else f"-rc{self.candidate}"
        return f"v{self.major}.{self.minor}.{self.patch}{candidate}+k3s{self.build}"

    def __lt__(self, other: Version) -> bool:
        return self._order() < other._order()

    def _order(self) -> tuple[int, int, int, int, bool, int]:
        return self.major, self.minor, self.patch, self.build, self.candidate is None, self.candidate or 0


def channel(text: str) -> str | None:
    """Return the clean name if the text names a release channel."""
    name = text.strip().lower()
    if not _CHANNEL.fullmatch(name):
        return None
    return f"v{name}" if name[0].isdigit() else name
