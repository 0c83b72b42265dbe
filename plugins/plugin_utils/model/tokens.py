# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s's tokens. Two tokens are the same if their passwords are."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ...module_utils.errors import KeelsonError

LIMIT = 4096
_FULL = re.compile(r"K10([0-9a-f]{64}|)::(?:[^:]*:(.+)|([a-z0-9]{6}\.[a-z0-9]{16}))", re.DOTALL)
_BOOTSTRAP = re.compile(r"[a-z0-9]{6}\.[a-z0-9]{16}")


@dataclass(frozen=True)
class Token:
    password: str = field(repr=False)
    ca_hash: str = ""

    @classmethod
    def parse(cls, text: str) -> Token:
        text = text.strip()
        if len(text) > LIMIT:
            raise KeelsonError(f"The token is longer than the limit of {LIMIT} characters.")
        if "\r\n" in text or "\0" in text:
            raise KeelsonError("The token holds a NUL or a Windows line break, which k3s cannot store. Remove it.")
        if match := _FULL.fullmatch(text):
            return cls(match[2] or match[3], match[1])
        if re.match(r"K10[0-9a-f]{32,}(:|$)", text):
            raise KeelsonError(
                "The token begins like a full one (K10<hash>::server:<password>) but is cut short. Copy all of it."
            )
        return cls(text)

    @property
    def may_be_bootstrap(self) -> bool:
        """Whether it has a bootstrap token's form.

        Such a token is not on a server's disk, so only joining checks it.
        """
        return bool(_BOOTSTRAP.fullmatch(self.password))

    def spell(self, user: str) -> str:
        """Return the token as k3s is to be given it.

        The full form pins the CA, and keeps k3s from taking an odd password for another kind of token.
        """
        if self.ca_hash or self.password.startswith("K10") or self.may_be_bootstrap:
            return f"K10{self.ca_hash}::{user}:{self.password}"
        return self.password


def read(text: object) -> Token | None:
    """Parse a token that was found on a node. Return None for a bad one, which is as good as none."""
    try:
        return Token.parse(text) if isinstance(text, str) and text.strip() else None
    except KeelsonError:
        return None
