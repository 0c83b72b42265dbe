"""Our block in the service's environment file. The rest of the file is someone else's."""

from __future__ import annotations

import os
import re
from typing import Any

from ...files import write_file
from .machine import HERE, Machine

_BEGIN, _END = "# Begin of k3s_proxy (keelson.k3s, format 1)", "# End of k3s_proxy"
_BLOCK = re.compile(rf"(?ms)^{re.escape(_BEGIN)}\n(.*?)^{re.escape(_END)}$\n?")


def path(service: str, init: str) -> str:
    return f"/etc/systemd/system/{service}.service.env" if init == "systemd" else f"/etc/rancher/k3s/{service}.env"


def read(file: str, machine: Machine) -> dict[str, str]:
    block = _BLOCK.search(machine.read(file) or "")
    return dict(re.findall(r"(?m)^(\w+)='(.*)'$", block[1] if block else ""))


def write(file: str, variables: dict[str, str], machine: Machine = HERE) -> dict[str, Any]:
    """The block comes last, so it wins. Values hold no quote or line break: the plan refuses those."""
    text = _BLOCK.sub("", machine.read(file) or "")
    if variables:
        lines = [_BEGIN, *(f"{name}='{value}'" for name, value in variables.items()), _END, ""]
        text += ("\n" if text and not text.endswith("\n") else "") + "\n".join(lines)
    if text or os.path.islink(machine.root + file):
        write_file(machine.root + file, text, 0o600)
    else:
        machine.write(file, None)
    return {}
