# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The host's files and programs, behind one object so that the same code can be tried on a tree of fixture files."""

from __future__ import annotations

import glob
import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from ....files import TEXT_LIMIT, read_text, remove_file, write_file
from ... import commands

MARK = "# Written by keelson.k3s, format 1. Changes here are overwritten."
_PROGRAM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")


@dataclass(frozen=True)
class Machine:
    root: str = ""
    run: Callable[..., subprocess.CompletedProcess[str]] = commands.run

    def read(self, path: str, limit: int = TEXT_LIMIT) -> str | None:
        return read_text(self.root + path, limit)

    def write(self, path: str, text: str | bytes | None, mode: int = 0o644) -> None:
        """Write the file if it differs, or remove it if `text` is None."""
        if text is None:
            remove_file(self.root + path)
        elif text != self.read(path):
            write_file(self.root + path, text, mode)

    def exists(self, path: str) -> bool:
        return os.path.exists(self.root + path)

    def glob(self, pattern: str) -> list[str]:
        return sorted(path[len(self.root) :] for path in glob.glob(glob.escape(self.root) + pattern))

    def has(self, program: str) -> bool:
        return any(self.exists(f"{folder}/{program}") for folder in _PROGRAM_FOLDERS)

    def assignments(self, path: str) -> dict[str, str]:
        """Read a file of NAME=value lines, such as os-release."""
        pairs = (line.strip().partition("=") for line in (self.read(path) or "").splitlines())
        return {name: value.strip().strip("\"'") for name, equals, value in pairs if equals and name[:1] != "#"}


HERE = Machine()
