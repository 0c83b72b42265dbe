# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Our blocks in the service's environment file, the proxy's for one. The rest of the file is someone else's."""

from __future__ import annotations

import os
import re

from ....files import write_file
from ....replies import Reply
from .machine import HERE, Machine

_BEGIN, _END = "# Begin of {} (keelson.k3s, format 1)", "# End of {}"


def path(service: str, init: str) -> str:
    return f"/etc/systemd/system/{service}.service.env" if init == "systemd" else f"/etc/rancher/k3s/{service}.env"


def read(file: str, machine: Machine) -> dict[str, str]:
    return dict(re.findall(r"(?m)^(\w+)='(.*)'$", read_block(file, "k3s_proxy", machine)))


def write(file: str, variables: dict[str, str], machine: Machine = HERE) -> Reply:
    """Write the proxy's block. Values hold no quote or line break: the plan refuses those."""
    write_block(file, "k3s_proxy", [f"{name}='{value}'" for name, value in variables.items()], machine)
    return {}


def read_block(file: str, name: str, machine: Machine) -> str:
    block = _block(name).search(machine.read(file) or "")
    return block[1] if block else ""


def write_block(file: str, name: str, lines: list[str], machine: Machine) -> None:
    """Put the block last, so that it wins. With no lines, remove it."""
    text = _block(name).sub("", machine.read(file) or "")
    if lines:
        text += "\n" if text and not text.endswith("\n") else ""
        text += "\n".join([_BEGIN.format(name), *lines, _END.format(name), ""])
    if text or os.path.islink(machine.root + file):
        write_file(machine.root + file, text, 0o600)
    else:
        machine.write(file, None)


def _block(name: str) -> re.Pattern[str]:
    return re.compile(rf"(?ms)^{re.escape(_BEGIN.format(name))}\n(.*?)^{re.escape(_END.format(name))}$\n?")
