# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Starts an ssh of our own with a host's settings, for what Ansible's connection cannot carry."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterable, Mapping
from typing import Any

from ansible.plugins.loader import connection_loader

from ...module_utils.errors import KeelsonError


def is_mitogen(connection: Any) -> bool:
    return hasattr(connection, "get_chain")


def is_local(connection: Any) -> bool:
    return bool(connection.transport.rpartition(".")[2] == "local")


def plain(connection: Any, purpose: str) -> Any:
    """Return the connection or, for Mitogen's SSH, Ansible's own with the same settings. Refuse any other kind."""
    if is_mitogen(connection) and connection.transport == "ssh":
        return with_options(connection, connection.get_options())
    if not hasattr(connection, "_build_command"):
        raise KeelsonError(f"{purpose} needs Ansible's ssh connection, not {connection.transport}")
    return connection


def with_options(like: Any, options: Mapping[str, Any]) -> Any:
    """Return a new SSH connection with these options, which may be another host's."""
    context = like._play_context.copy()
    context.password = options.get("password")
    made = connection_loader.get("ansible.builtin.ssh", context)
    made.set_options(direct=dict(options))
    made.host, made.port, made.user = (options.get(key) for key in ("host", "port", "remote_user"))
    return made


def start(
    connection: Any, options: list[str], command: list[str], stream: socket.socket, errors: int, compress: bool = True
) -> subprocess.Popen[bytes]:
    """Start ssh with the socket as its input and output."""
    host = connection.get_option("host") or connection.host
    argv = connection._build_command(connection.get_option("ssh_executable"), "ssh", *options, host, *command)
    argv = [word for word in argv if compress or word != b"-C"]
    # A password goes as the connection would send it: by SSH_ASKPASS from ansible-core 2.19, or by sshpass.
    extras = connection._init_shm() if hasattr(connection, "_init_shm") else {}
    pipe = connection.sshpass_pipe if argv[0] == b"sshpass" else ()
    try:
        if pipe:
            os.write(pipe[1], f"{connection.get_option('password') or connection._play_context.password}\n".encode())
        handle = stream.fileno()
        return subprocess.Popen(argv, stdin=handle, stdout=handle, stderr=errors, pass_fds=pipe, **extras)
    finally:
        for end in pipe:
            os.close(end)


def forget_password(connection: Any) -> None:
    """Remove the shared memory in which `start` may have left the password."""
    if shared := getattr(connection, "shm", None):
        with contextlib.suppress(FileNotFoundError):
            shared.unlink()


def last_words(lines: Iterable[str]) -> str:
    """Return the last that SSH said of a failure."""
    said = [line.strip() for line in lines if line.strip() and not line.startswith(("debug", "Warning", "OpenSSH"))]
    return "; ".join(dict.fromkeys(said[-2:])) or "the connection was closed"
