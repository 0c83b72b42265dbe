# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Lets the roles' task lists read the run's private store, and the variables of the whole cluster."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _run
short_description: Read the plan of this run
description:
  - Private to the collection.
author: The keelson.k3s maintainers (!UNKNOWN)
options:
  _terms:
    description: A question, such as V(batches) or V(steps), and then its arguments.
    required: true
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

import contextlib
from dataclasses import asdict
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import flag, host_names, text
from ..module_utils.wording import listed
from ..plugin_utils.inventory.evaluation import plain
from ..plugin_utils.inventory.table import TABLE
from ..plugin_utils.operations.backup.location import Location
from ..plugin_utils.run.state import RunState
from ..plugin_utils.run.surveys import Surveys
from ..plugin_utils.run.variables import Variables


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        question, *arguments = plain(terms)
        known = variables or {}
        host, given = str(plain(known["inventory_hostname"])), Variables(self._templar, known)
        if question == "is_on":
            return [flag(given[arguments[0]], arguments[0])]
        if question == "given":
            # The text that the user has set, without the default. Unlike the filter `default`, this fails for a value
            # that refers to an undefined variable.
            name = arguments[0]
            found = given.reader.cluster.given([name]) if name in TABLE else given.reader.own.read([name])
            return [text(found.get(name))]
        if question == "host_names":
            return host_names(arguments[0])
        if question == "outsiders":
            return Surveys().outsiders(arguments[0], given["k3s_servers"], given["k3s_agents"])
        if question == "storage_host":
            # The host on which to look for earlier backups, or none if there is no need.
            if not (Surveys().may_found(given["k3s_servers"]) and (folder := text(given["k3s_backup_to"]))):
                return []
            with contextlib.suppress(KeelsonError):  # the task reports it
                return [Location.parse(folder, "", known["groups"]["all"]).host or host]
            return [host]
        if question in ("expect_survey", "excuse_survey"):
            play = plain(known["ansible_play_name"]) if question == "expect_survey" else None
            Surveys().expect(host, play)
            return [True]
        progress = RunState.of(host).progress
        if question == "batches":
            return progress.batches_of(host)
        if question == "parts":
            return progress.parts_due(int(arguments[0]), host)
        if question == "steps":
            return progress.steps_left(host, arguments[0])
        if question == "hooks":
            return [asdict(progress.hooks_of(int(arguments[0]), host))]
        if question == "hosts":
            return [listed(progress.hosts_of(int(arguments[0])))]
        if question == "unfinished":
            return [listed(progress.unfinished(arguments[0]))]
        raise AnsibleError(f"The lookup _run has no question {question!r}.")
