# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Shows the operator a table, a warning or a line of progress, and lets the callback `brief` know of it."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from ansible import constants
from ansible.utils.display import Display

# Ends the failure of a host that only shares that of its cluster.
SEE_FIRST_HOST = "Its first host has the cause."


def show(text: str) -> None:
    """Print the text. Under a callback that writes JSON it goes to standard error, so that the output can be parsed."""
    callback = str(constants.config.get_config_value("DEFAULT_STDOUT_CALLBACK"))
    Display().display(text, stderr=callback.endswith(("json", "jsonl")))
    note(text)


def show_apart(text: str) -> None:
    """Print the text between empty lines."""
    earlier = shown()
    show(("\n" if earlier and not earlier.endswith("\n\n") else "") + f"{text}\n\n")


def warn(text: str) -> None:
    Display().warning(text)
    note(text)


def shown() -> str:
    """Return all that the run's tasks have shown."""
    with contextlib.suppress(OSError):
        return _copy().read_text("utf-8", "replace")
    return ""


def last_shown() -> float:
    """Return the time at which they last did."""
    with contextlib.suppress(OSError):
        return os.path.getmtime(_copy())
    return 0


def note(text: str) -> None:
    """Add to what has been shown."""
    with contextlib.suppress(OSError), _copy().open("a", encoding="utf-8", errors="replace") as file:
        print(text, file=file)


def _copy() -> Path:
    """Return a file in Ansible's private folder. Tasks are processes of their own, whose output no callback sees."""
    return Path(constants.DEFAULT_LOCAL_TMP, "keelson-shown")
