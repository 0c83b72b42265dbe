# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What every action shares: plain, checked arguments, sealed calls to the node, and one place where errors end."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any, ClassVar, TypeVar

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import seconds
from ...module_utils.sealed import pack_request, unseal
from ..inventory.evaluation import HostVariables, plain
from ..inventory.table import TABLE
from ..model import unusable
from ..model.calls import Arguments, Call, call
from . import overhead, silence
from .state import RunState
from .variables import Variables

_Reply = TypeVar("_Reply")
# A host that is busy starting k3s may take some seconds over any answer.
_SHORTEST_SILENCE = 15
_OF_SUDO = re.compile(r"waiting for privilege escalation prompt|(Missing|Incorrect) \w+ password")


def connection_trouble(error: Exception) -> str:
    """Return a message from the error's last line. At -vvv, SSH's own debugging comes before it."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip() and not line.startswith("debug")]
    reason = lines[-1].removeprefix("Task failed: ") if lines else "no reason was given"
    return unusable.with_cure(f"Unreachable: {reason}", "\n".join(lines))


def python_trouble(host: str, raw: Mapping[str, Any]) -> str:
    """Say why a module gave no reply."""
    said = f"{raw.get('msg')} {str(raw.get('module_stderr') or raw.get('module_stdout') or '').strip()[-500:]}".strip()
    return unusable.with_cure(f"Could not run Python on {host}: {said}")


class Action(ActionBase):
    """Subclasses give ARGUMENT_SPEC and perform(). An option that may hold a secret has type raw and no choices,
    since Ansible's own validation errors quote the value."""

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {}
    # mutually_exclusive, required_one_of and their kin.
    ARGUMENT_RULES: ClassVar[dict[str, Any]] = {}
    # The seconds after which to give up on a silent host, if that is to be sooner than k3s_timeout.
    LONGEST_SILENCE: ClassVar[int | None] = None

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars = task_vars or {}
        self._passed_on: dict[str, Any] = {}
        super().run(tmp, task_vars)
        _, args = self.validate_argument_spec(self.ARGUMENT_SPEC, **self.ARGUMENT_RULES)
        try:
            result = self.perform(plain(args))
        except KeelsonError as error:
            result = {"failed": True, "msg": str(error)}
        return {"changed": False, **self._passed_on, **result}

    @cached_property
    def variables(self) -> Variables:
        return Variables(self._templar, self.task_vars, {*self._task.play.get_vars(), *self._task.get_vars()})

    @property
    def connection(self) -> Any:
        """Ansible's connection to the host that calls go to."""
        return self._connection

    @property
    def check_mode(self) -> bool:
        return bool(self._task.check_mode)

    @property
    def shows_diff(self) -> bool:
        return bool(self._task.diff)

    @property
    def host(self) -> str:
        """The inventory name of the host that calls go to."""
        return str(plain(self._task.delegate_to or self.task_vars["inventory_hostname"]))

    @property
    def owner(self) -> str:
        """The inventory name of the host whose task this is, wherever it is delegated."""
        return str(plain(self.task_vars["inventory_hostname"]))

    @property
    def in_round(self) -> bool:
        """Whether the task is part of a fleet's round."""
        return "k3s_common_round" in self.task_vars

    @property
    def is_unattended(self) -> bool:
        """Whether AWX or ansible-runner has started the run. That sets this variable, and has a terminal of its own."""
        return "awx_job_id" in self.task_vars or "AWX_ISOLATED_DATA_DIR" in os.environ

    @cached_property
    def state(self) -> RunState:
        return RunState.of(self.owner)

    @property
    def environment(self) -> dict[str, str]:
        """The controller's environment with the play's, which may name proxies too."""
        play: dict[str, Any] = {}
        self._compute_environment_string(play)
        return {**os.environ, **{str(name): str(value) for name, value in play.items()}}

    @contextlib.contextmanager
    def while_the_host_answers(self) -> Iterator[None]:
        """Raise AnsibleConnectionFailure in the block after a long silence.

        Put this around all that waits for the host.
        """
        limit = TABLE["k3s_timeout"].default
        with contextlib.suppress(KeelsonError):  # a bad value is the plan's to report
            # Without a survey before it, the task does not ask every other host.
            shared, own = self.variables.shared, HostVariables(self._templar, self.task_vars)
            given = shared.given if shared else own.read(["k3s_timeout"])
            limit = max(seconds(given.get("k3s_timeout", limit), ""), _SHORTEST_SILENCE)
        silence.keep_alive(self._connection, limit)
        try:
            with silence.while_it_answers(self._connection, min(limit, self.LONGEST_SILENCE or limit)):
                yield
        except AnsibleConnectionFailure:
            self._connection._shell.tmpdir = None  # or Ansible would go back to remove that folder, with no limit
            raise
        except AnsibleError as error:
            if _OF_SUDO.search(str(error)):
                raise AnsibleConnectionFailure(str(error)) from None
            raise

    def send_file(self, path: str, name: str) -> str:
        """Copy a file into `remote_folder`, and return its path there."""
        remote: str = self._connection._shell.join_path(self.remote_folder(), name)
        with self.while_the_host_answers():
            self._transfer_file(path, remote)
        return remote

    def fetch_file(self, remote: str, path: str) -> None:
        with self.while_the_host_answers():
            self._connection.fetch_file(remote, path)

    def remote_folder(self) -> str:
        """Return the login user's temporary folder on the host, which Ansible removes after the task."""
        with self.while_the_host_answers():
            return str(plain(self._connection._shell.tmpdir or self._make_tmp_path()))

    def cleanup(self, force: bool = False) -> None:
        if self._connection._shell.tmpdir:
            with self.while_the_host_answers():
                super().cleanup(force)

    def call(
        self, function: Callable[Arguments, _Reply], /, *unnamed: Arguments.args, **arguments: Arguments.kwargs
    ) -> _Reply:
        """Run a function of module_utils on the host."""
        return self.send_call(call(function, *unnamed, **arguments))

    def send_call(self, wanted: Call[_Reply]) -> _Reply:
        """Send the call to the host, and return its reply. Neither the arguments nor the reply reach any output."""
        request, key = pack_request(asdict(wanted))
        with self.while_the_host_answers(), overhead.collector_paused():
            module = f"keelson.k3s.sent_to_nodes.{wanted.module}"
            raw = self._execute_module(module_name=module, module_args={"request": request}, task_vars=self.task_vars)
        if raw.get("ansible_facts"):  # the discovered interpreter, or each task would look for it again
            self._passed_on["ansible_facts"] = raw["ansible_facts"]
        if raw.get("unreachable"):
            raise AnsibleConnectionFailure(str(raw.get("msg")))
        if "sealed" not in raw:
            raise KeelsonError(python_trouble(self.host, raw))
        reply = unseal(raw["sealed"], key)
        if "error" in reply:
            raise KeelsonError(reply["error"])
        result: _Reply = reply["result"]
        return result
