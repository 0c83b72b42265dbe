# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Ends a wait for a host that has gone silent. After a power cut or a partition, TCP alone would wait for hours.

The limit is on silence and not on duration, so a large backup over a slow link takes as long as it needs.
"""

from __future__ import annotations

import contextlib
import copy
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

from ansible.errors import AnsibleConnectionFailure

from ..access.ssh import is_mitogen

# SIGALRM belongs to Ansible's own `timeout` keyword.
_SIGNAL = signal.SIGUSR2


class _Silence(BaseException):
    """Not an Exception, which the SSH plugin would answer with a retry."""


def keep_alive(connection: Any, seconds: int) -> None:
    """Have SSH drop a connection that is silent for that long. Of two values for an option, it takes the first."""
    # Mitogen puts its own values first, and would open a second connection for other arguments.
    if connection.has_option("ssh_executable") and not is_mitogen(connection):
        # Often enough for a bastion that drops idle connections, since this displaces the user's own interval.
        interval = min(max(1, seconds // 4), 15)
        ours = f"-o ServerAliveInterval={interval} -o ServerAliveCountMax={max(3, seconds // interval - 1)}"
        connection.set_option("ssh_args", f"{ours} {(connection.get_option('ssh_args') or '').removeprefix(ours)}")


@contextlib.contextmanager
def while_it_answers(connection: Any, seconds: int) -> Iterator[None]:
    """Interrupt the block with AnsibleConnectionFailure once the host has given no sign of life for that long.

    SSH's keepalive is not enough: a shared connection that another program opened keeps that program's settings.
    """
    ended, answered = threading.Event(), threading.Event()

    def ask() -> None:
        with contextlib.suppress(Exception):
            _ask(connection)
            answered.set()

    def watch() -> None:
        while not ended.wait(seconds / 3):
            answered.clear()
            for _ in range(4):  # a host that is coming back may refuse the first
                threading.Thread(target=ask, daemon=True).start()
                if answered.wait(seconds / 6) or ended.is_set():
                    break
            else:
                signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)
                return

    def interrupt(*_: object) -> None:
        if not ended.is_set():
            raise _Silence

    signal.signal(_SIGNAL, interrupt)
    threading.Thread(target=watch, daemon=True).start()
    try:
        try:
            yield
        finally:
            ended.set()
    except _Silence:
        with contextlib.suppress(Exception):
            connection.reset()  # or the next task would wait on the same dead connection
        raise AnsibleConnectionFailure(f"The host went silent, and gave no answer for {seconds} seconds.") from None


def _ask(connection: Any) -> None:
    """Wait for the host to answer a trivial request, while the connection is busy with a call."""
    if not is_mitogen(connection):
        copy.copy(connection).exec_command("true", sudoable=False)
    elif connection.connected:  # connecting has a limit of its own
        # A command would queue behind the call. Mitogen keeps a second process on the host, which is idle.
        connection.get_chain(use_fork=True).call(os.getpid)
