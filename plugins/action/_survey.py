"""Surveys one host. It never fails: the plan reports every host's trouble at once."""

from __future__ import annotations

import time
from typing import Any, ClassVar

from ansible.errors import AnsibleConnectionFailure

from ..module_utils.errors import KeelsonError
from ..plugin_utils import store
from ..plugin_utils.action import Action, connection_trouble
from ..plugin_utils.config.evaluate import wanted_files
from ..plugin_utils.plan.settings import Settings, text


class ActionModule(Action):
    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "role": {"type": "str", "required": True, "choices": ["server", "agent"]},
        "settings": {"type": "raw"},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        config = Settings.read(args["settings"] or {}).config
        entry = {**args, "ssh_address": self._ssh_address()}
        try:
            before = time.time()
            survey = self.call(
                "_node_survey",
                "survey",
                role=args["role"],
                data_dir=text(config.get("data-dir")) or None,
                token_files=[text(config[key]) for key in ("token-file", "agent-token-file") if config.get(key)],
                files=wanted_files(config),
            )
            clock = survey["system"]["clock"]
            entry["survey"] = {**survey, "clock_offset": [clock - time.time(), clock - before]}
        except AnsibleConnectionFailure as error:
            entry["unreachable"] = connection_trouble(error)
        except KeelsonError as error:
            entry["error"] = str(error)
        store.put("survey", self.host, entry)
        return {}

    def _ssh_address(self) -> str:
        connection = self._connection
        for option in ("host", "remote_addr"):
            if connection.has_option(option) and connection.get_option(option):
                return str(connection.get_option(option))
        return self.host
