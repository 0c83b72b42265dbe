# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Why a host cannot be used, from what SSH, sudo or Python said, and the likely cure."""

from __future__ import annotations

import re

# The first that fits counts.
_OF_A_HOST_THAT_ANSWERS = {
    r"waiting for privilege escalation prompt": (
        "If its sudo is sudo-rs, as from Ubuntu 25.10, set ansible_become_exe: sudo.ws, or use ansible-core 2.22."
    ),
    r"(missing|incorrect) \w+ password|a password is required": (
        "Give sudo's password with --ask-become-pass, or let the user run sudo without one."
    ),
    r"not in the sudoers|not allowed to (run|execute)": "Let the user run sudo, or log in as root.",
    r"sudo: (command )?not found": "Install sudo, or log in as root.",
    r"future feature annotations|minimum of Python|'type' object is not subscriptable": (
        "Its Python is too old. Install 3.9 or later, and name it in ansible_python_interpreter."
    ),
    r"python[\d.]*'?(: (command )?not found|: No such file| was not found)": (
        "Install Python 3.9 or later, or name it in ansible_python_interpreter."
    ),
    r"host key|host identification": (
        "Check the host's key, and put it into known_hosts. If the host was installed anew, remove the old one first "
        "with ssh-keygen -R."
    ),
    r"permission denied \(|permission denied, please|authentication fail|incorrect password": (
        "Check ansible_user, and that the host has your key for that user."
    ),
}
_OF_A_SILENT_ONE = {
    r"could not resolve hostname": "Check the host's name, or give its address in ansible_host.",
    r"connection refused": "Check ansible_host and ansible_port, and that sshd runs there.",
}


def with_cure(said: str, whole: str = "") -> str:
    """Return what was said, followed by the likely cure if one is known. `whole` is all that came with it."""
    cures = {**_OF_A_HOST_THAT_ANSWERS, **_OF_A_SILENT_ONE}
    cure = next((cure for sign, cure in cures.items() if re.search(sign, whole or said, re.IGNORECASE)), "")
    return f"{said.rstrip('.')}. {cure}" if cure else said


def answers(trouble: str) -> bool:
    """Return whether the host is there, and only refuses the login or sudo, or lacks Python."""
    signs = _OF_A_HOST_THAT_ANSWERS.items()
    return any(cure in trouble or re.search(sign, trouble, re.IGNORECASE) for sign, cure in signs)
