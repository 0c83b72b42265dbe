# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: _node_config
short_description: Read and replace a node's k3s configuration
description: The node's half of M(keelson.k3s.k3s_server_config).
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment: keelson.k3s._internal
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

import contextlib
import os
import shutil
from typing import Any

from ..module_utils.errors import KeelsonError
from ..module_utils.files import write_file
from ..module_utils.node import layout
from ..module_utils.node.commands import run
from ..module_utils.node.contents import keepalived, owned
from ..module_utils.node.facts import config_sources, network
from ..module_utils.node.serve import serve


def read(path: str, service: str, files: list[str], ask_version: bool) -> dict[str, Any]:
    sources = config_sources.collect(os.path.abspath(os.path.expanduser(path)), service)
    binary = (shutil.which(layout.BINARY) or shutil.which("k3s")) if ask_version else None
    return {
        "sources": {**sources, "files": {file: os.path.exists(file) for file in files}},
        "network": network.collect(),
        "virtual_ip": _virtual_ip(),
        "version_output": run(binary, "--version", check=False).stdout if binary else None,
    }


def _virtual_ip() -> str | None:
    with contextlib.suppress(KeelsonError, OSError):  # only root can read the note
        address: str | None = owned.groups().get(keepalived.GROUP, {}).get("address")
        return address
    return None


def write(path: str, text: str) -> dict[str, Any]:
    write_file(path, text, 0o600)
    return {}


def main() -> None:
    serve(read=read, write=write)


if __name__ == "__main__":
    main()
