# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Ansible's default output, but with the collection's own tasks told in a few lines."""

from __future__ import annotations

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Show the plan, a line for each node, and the result
version_added: 0.3.0
description:
  - Leaves out the banners and results of the collection's own tasks. It shows the plan, a line for each node with
    the time that it took, each failure once, and the result last. A wait says what it is for at least every 30 seconds.
  - All other tasks, hooks among them, are shown as by the callback P(ansible.builtin.default#callback), whose options
    apply. With C(-v), so are the collection's.
author: The keelson.k3s maintainers (!UNKNOWN)
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
requirements:
  - set as C(stdout_callback)
"""

EXAMPLES = r"""
# In ansible.cfg, under [defaults]:
#   stdout_callback = keelson.k3s.brief
# For one run:
#   ANSIBLE_STDOUT_CALLBACK=keelson.k3s.brief ansible-playbook -i inventory.yml keelson.k3s.site
"""

import io
import sys
import threading
from collections.abc import Callable
from typing import Any

from ansible import constants, context
from ansible.plugins.callback.default import CallbackModule as Default

from ..plugin_utils.access import terminal
from ..plugin_utils.brief import origin
from ..plugin_utils.brief.story import Line, Story, Task
from ..plugin_utils.model import unusable

_COLORS = {"changed": "COLOR_CHANGED", "failed": "COLOR_ERROR", "ok": "COLOR_OK"}


def _parts(result: Any) -> tuple[Any, str, Any]:
    """Return a result's task, host and reply. Their names are private before ansible-core 2.19."""
    if hasattr(result, "result"):
        return result.task, result.host.get_name(), result.result
    return result._task, result._host.get_name(), result._result


def _is_expected(result: Any) -> bool:
    """Return whether the collection itself ignores this failure. One that the user's play ignores is still shown."""
    task = _parts(result)[0]
    return bool(task.ignore_errors and task.action.endswith("setup"))


class CallbackModule(Default):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "keelson.k3s.brief"
    LONGEST_SILENCE: float = 25

    def __init__(self) -> None:
        super().__init__()
        self._story = Story(self.LONGEST_SILENCE)
        self._origins: dict[str, origin.Origin] = {}
        self._lock, self._ended = threading.Lock(), threading.Event()
        self._watch: threading.Thread | None = None
        self._in_our_play = False
        self._begun: set[origin.Origin] = set()
        # Into a pipe, Ansible would hold every line back until its next task.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(line_buffering=True)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._tell(self._story.begin, None)
        self._play, self._in_our_play = play, origin.is_our_play(play)
        if self._display.verbosity or not self._in_our_play:
            super().v2_playbook_on_play_start(play)

    def v2_playbook_on_no_hosts_remaining(self) -> None:
        self._tell(self._story.begin, None)
        if self._display.verbosity or not self._in_our_play:
            super().v2_playbook_on_no_hosts_remaining()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        self._begin(task)
        if not self._is_quiet(task):
            super().v2_playbook_on_task_start(task, is_conditional)

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self._begin(task)
        super().v2_playbook_on_handler_task_start(task)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        if not self._is_quiet(included_file._task):
            super().v2_playbook_on_include(included_file)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._tell(self._story.start, host.get_name())
        if not self._is_quiet(task):
            super().v2_runner_on_start(host, task)

    def v2_runner_on_ok(self, result: Any) -> None:
        self._result(result, super().v2_runner_on_ok)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self._result(result, super().v2_runner_on_skipped)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        default = super().v2_runner_on_failed
        self._result(result, lambda result: default(result, ignore_errors), failed=not _is_expected(result))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self._result(result, super().v2_runner_on_unreachable, failed=not _parts(result)[0].ignore_unreachable)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self._result(result, super().v2_runner_item_on_ok, is_item=True)

    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self._result(result, super().v2_runner_item_on_skipped, is_item=True)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self._result(result, super().v2_runner_item_on_failed, not _is_expected(result), is_item=True)

    def v2_on_file_diff(self, result: Any) -> None:
        task, host, reply = _parts(result)
        if not self._is_quiet(task):
            super().v2_on_file_diff(result)
        elif reply.get("changed") and reply.get("diff") and (diff := self._get_diff(reply["diff"])):
            self._display.display(f"{host}: {self._get_item_label(reply) or task.name}\n{diff}")

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._ended.set()
        self._tell(self._story.begin, None)
        only_ours = self._begun - {origin.Origin.HOOK} == {origin.Origin.OURS}
        if self._display.verbosity or not only_ours or self.get_option("show_custom_stats"):
            super().v2_playbook_on_stats(stats)
        else:
            failed = sum(stats.failures.values()) + sum(stats.dark.values())
            self._tell(self._story.end, sum(stats.changed.values()), failed, bool(context.CLIARGS.get("check")))

    def _origin(self, task: Any) -> origin.Origin:
        if task._uuid not in self._origins:
            self._origins[task._uuid] = origin.of(task, self._play)
        return self._origins[task._uuid]

    def _is_quiet(self, task: Any) -> bool:
        return self._origin(task) is origin.Origin.OURS and not self._display.verbosity

    def _begin(self, task: Any) -> None:
        self._begun.add(self._origin(task))
        if self._origin(task) is origin.Origin.THEIRS:
            self._tell(self._story.begin, None)
            return
        action = task.action.rpartition(".")[2]
        asks = action == "pause" and not {"seconds", "minutes"} & set(task.args)
        is_hook = self._origin(task) is origin.Origin.HOOK
        told = Task(task.name or task.action, action, self._is_quiet(task), is_hook, asks, bool(task.check_mode))
        self._tell(self._story.begin, told)
        self._last_task_name = task.get_name().strip()
        if not self._watch:
            self._watch = threading.Thread(target=self._break_silences, daemon=True)
            self._watch.start()

    def _break_silences(self) -> None:
        while not self._ended.wait(min(1, self.LONGEST_SILENCE / 5)):
            self._tell(self._story.tick)

    def _result(self, result: Any, default: Callable[[Any], None], failed: bool = False, is_item: bool = False) -> None:
        task, host, reply = _parts(result)
        is_quiet, message = self._is_quiet(task), str(reply.get("msg", ""))
        # The result of a whole loop repeats those of its items.
        is_news = self._origin(task) is origin.Origin.OURS and (is_item or "results" not in reply)
        # Of an error that Ansible itself has met, it knows more than the message, such as the line of the inventory.
        unforeseen = "changed" not in reply or message.startswith("Task failed")
        unforeseen &= not (reply.get("unreachable") or unusable.answers(message))
        if is_news and failed:
            said = message if is_quiet and not unforeseen else ""
            self._tell(self._story.fail, host, said, task.run_once is True, reply)
        elif is_news:
            where = "" if task.run_once is True else task.delegate_to or host
            self._tell(self._story.succeed, host, where, self._get_item_label(reply) if is_item else "", reply)
        if not is_quiet or (is_news and failed and unforeseen):
            default(result)
        else:
            self._handle_warnings(reply)
        if not is_item:
            self._tell(self._story.leave, host)

    def _tell(self, event: Callable[..., list[Line]], *arguments: Any) -> None:
        """Pass an event to the story, and show its lines. Not under the lock: ansible-runner takes one of its own."""
        with self._lock:
            lines = event(*arguments)
        for text, kind in lines:
            to_stderr = kind == "failed" and self.get_option("display_failed_stderr")
            self._display.display(text, color=kind and getattr(constants, _COLORS[kind]), stderr=to_stderr)
            terminal.note(text)
