# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Semantic versions, as charts and image tags write them.

Ansible's SemanticVersion is not sent to hosts, where rancher_service may run, and refuses Helm's v2.9.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..errors import KeelsonError

_NUMBER = r"([0-9]{1,9})"
_WORDS = r"[0-9A-Za-z-]{1,64}(?:\.[0-9A-Za-z-]{1,64}){0,8}"
_VERSION = re.compile(rf"[vV]?{_NUMBER}(?:\.{_NUMBER})?(?:\.{_NUMBER})?(?:-({_WORDS}))?(?:\+{_WORDS})?")


@dataclass(frozen=True, order=True)
class SemVer:
    numbers: tuple[int, int, int]
    final: bool = True
    prerelease: tuple[tuple[int, int, str], ...] = ()
    # As written, less a leading v.
    text: str = field(default="", compare=False)

    @classmethod
    def read(cls, text: str) -> SemVer | None:
        """Parse a version, or return None. Missing parts count as 0, as in Helm."""
        match = _VERSION.fullmatch(text.strip())
        if not match:
            return None
        major, minor, patch, words = match.groups()
        parts = tuple(
            (0, int(word), "") if word.isdigit() else (1, 0, word) for word in (words or "").split(".") if word
        )
        return cls((int(major), int(minor or 0), int(patch or 0)), not parts, parts, match[0].lstrip("vV"))

    @classmethod
    def exact(cls, text: str, name: str, example: str) -> SemVer:
        """Parse a version, and refuse one without all three numbers: YAML reads a bare 2.10 as 2.1."""
        version = cls.read(text)
        if not version or not re.match(r"[0-9]+\.[0-9]+\.[0-9]", version.text):
            raise KeelsonError(f"{name} is {text[:60]!r}. Write a whole version, such as {example}.")
        return version

    @property
    def minor(self) -> tuple[int, int]:
        return self.numbers[:2]

    def __str__(self) -> str:
        return self.text
