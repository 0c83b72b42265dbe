# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Lets the roles' task lists read the run's private store, and ask which variables concern the plan."""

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
from ansible.plugins.filter.core import to_bool
from ansible.plugins.lookup import LookupBase

from ..module_utils.errors import KeelsonError
from ..module_utils.parse import flag, host_names, text
from ..module_utils.wording import listed
from ..plugin_utils.features import registry as features
from ..plugin_utils.features.rancher import plan as rancher
from ..plugin_utils.operations.backup.location import Location
from ..plugin_utils.run.action import plain
from ..plugin_utils.run.state import RunState
from ..plugin_utils.run.surveys import Surveys


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        question, *arguments = plain(terms)
        known = variables or {}

        def value(name: str) -> Any:
            return plain(self._templar.template(known.get(name)))

        if question == "variables":
            return features.variable_names(known, lambda name: to_bool(value(name) or False))
        if question == "rancher":
            return [name for name in known if rancher.reads(name)]
        if question == "given":
            # Unlike the filter `default`, this fails for a value that refers to an undefined variable.
            return [value(arguments[0]) if arguments[0] in known else arguments[1]]
        if question == "flag":
            return [flag(value(arguments[0]), arguments[0])]
        if question == "sliced":
            # AWX runs the slices of a job as a workflow that bears the job template's name.
            workflow = value("awx_workflow_job_name")
            return [
                int(value("awx_job_slice_count") or 1) > 1
                or bool(workflow and workflow == value("awx_job_template_name"))
            ]
        if question == "host_names":
            return host_names(arguments[0])
        if question == "outsiders":
            role, servers, agents = arguments
            return Surveys().outsiders(role, host_names(servers), host_names(agents))
        if question == "storage_host":
            # The host on which to look for earlier backups, or none if there is no need.
            servers = host_names(arguments[0])
            if not (text(arguments[1]) and Surveys().may_found(servers)):
                return []
            with contextlib.suppress(KeelsonError):  # the task reports it
                if storage_host := Location.parse(arguments[1], "", known["groups"]["all"]).host:
                    return [storage_host]
            return [value("inventory_hostname")]
        host = str(value("inventory_hostname"))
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
