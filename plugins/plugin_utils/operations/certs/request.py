# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options of node_cert_check, cleaned."""

from __future__ import annotations

import re
import shlex
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.certs.cert_pair import kubelet_paths
from ....module_utils.parse import names, text
from ...config.addresses import parse_address


def addresses(value: Any) -> list[str]:
    found = [name.strip("[]") for name in names(value)]
    for address in found:
        if parse_address(address.partition("%")[0]) is None:
            raise KeelsonError(f"addresses holds {address[:80]!r}, which is no IP address. A name goes in hostname.")
    return found


def pair_paths(args: dict[str, Any]) -> tuple[str, str] | None:
    """Return the paths of the certificate and key; None for a kubelet that is given none, and so makes its own."""
    if args["kubelet_command"] is None:
        paths = text(args["cert_path"]), text(args["key_path"])
        if not all(paths):
            raise KeelsonError("Give both cert_path and key_path, or kubelet_command, or data_dir. None may be empty.")
        return paths
    paths = kubelet_paths(_words(args["kubelet_command"]))
    return paths if all(paths) else None


def _words(command: Any) -> list[str]:
    if isinstance(command, list):
        # A list is already split, except where a flag and its value were written as one item.
        items = [text(item) for item in command]
        return [word for item in items for word in (item.split(None, 1) if re.match(r"--[\w-]+\s", item) else [item])]
    line = text(command)
    if "\0" in line:  # as in /proc/PID/cmdline
        return line.split("\0")
    try:
        return shlex.split(re.sub(r"\\\r?\n", " ", line))
    except ValueError as error:
        raise KeelsonError(f"kubelet_command cannot be split into words: {error}. Give it as a list.") from None
