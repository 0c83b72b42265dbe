# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

"""Lets the roles' task lists read the run's private store."""

from __future__ import annotations

DOCUMENTATION = r"""
name: _run
short_description: Read the plan of this run
description:
  - Private to the collection. What it returns may hold secrets, and is fit only for a task's arguments.
author: The keelson.k3s maintainers (!UNKNOWN)
options:
  _terms:
    description: V(outsiders), V(chores), V(due) or V(turn), and then that question's arguments.
    required: true
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..module_utils.parse import names
from ..plugin_utils import progress, surveys
from ..plugin_utils.action import plain


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        question, *arguments = plain(terms)
        if question == "outsiders":
            role, selected, servers, agents = arguments
            return surveys.outsiders(role, selected, names(servers), names(agents))
        if question == "chores":
            return progress.chores_left(arguments[1], arguments[0])
        wave, host = int(arguments[0]), arguments[1]
        return [progress.is_due(wave, host) if question == "due" else vars(progress.turn(wave, host))]
