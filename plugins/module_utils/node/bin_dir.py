# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The folder of the k3s binary. It is the usual one, unless the node has a note of another."""

from __future__ import annotations

import os

from ..replies import Reply
from . import layout, notes

_NOTE = "bin-dir"
USUAL = os.path.dirname(layout.BINARY)


def noted() -> str | None:
    folder: str | None = (notes.load(_NOTE) or {}).get("folder")
    return folder


def choose(folder: str) -> Reply:
    notes.save(_NOTE, {"folder": folder})
    return {}


def binary() -> str:
    return _placed(layout.BINARY)


def staged_binary() -> str:
    return _placed(layout.STAGED_BINARY)


def tool_links() -> list[str]:
    return [_placed(link) for link in layout.TOOL_LINKS]


def _placed(usual: str) -> str:
    folder = noted()
    return os.path.join(folder, os.path.basename(usual)) if folder else usual
