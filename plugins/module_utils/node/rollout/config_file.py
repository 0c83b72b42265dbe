# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reading and writing config.yaml, for a rollout and for k3s_server_config."""

from __future__ import annotations

import os
import shutil

from ...files import write_file
from ...replies import ConfigFile, Reply
from .. import bin_dir, layout
from ..commands import run
from ..facts import config_sources, network
from ..features.vip import keepalived


def read(path: str, service: str, files: list[str], ask_version: bool) -> ConfigFile:
    sources = config_sources.collect(os.path.abspath(os.path.expanduser(path)), service)
    binary = (shutil.which(_our_binary()) or shutil.which("k3s")) if ask_version else None
    return {
        "sources": {**sources, "files": {file: os.path.exists(file) for file in files}},
        "network": network.collect(),
        "virtual_ip": keepalived.address(),
        "version_output": run(binary, "--version", check=False).stdout if binary else None,
    }


def write(path: str, text: str) -> Reply:
    write_file(path, text, 0o600)
    return {}


def _our_binary() -> str:
    """Return the binary's path. For a user other than root, who may not read the node's notes, it is the default."""
    return bin_dir.binary() if os.geteuid() == 0 else layout.BINARY
