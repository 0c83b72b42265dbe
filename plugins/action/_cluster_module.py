"""Run one of this collection's Kubernetes modules on the controller, with a live server's admin credentials.

What such a module must define is in module_utils/kube/module.py.
"""

from __future__ import annotations

import importlib
from typing import Any, ClassVar

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.common.parameters import remove_values

from ..module_utils.errors import KeelsonError
from ..plugin_utils.cluster_access import ClusterAction


class ActionModule(ClusterAction):
    """The module runs in this process, so its arguments reach no file and no output."""

    ARGUMENT_SPEC: ClassVar[dict[str, Any]] = {
        "module": {"type": "str", "required": True},
        "arguments": {"type": "raw", "default": {}},
    }

    def perform(self, args: dict[str, Any]) -> dict[str, Any]:
        module = importlib.import_module(f"..modules.{args['module']}", __package__)
        validator = ArgumentSpecValidator(module.ARGUMENT_SPEC, **getattr(module, "ARGUMENT_RULES", {}))
        checked = validator.validate(args["arguments"])
        if checked.error_messages:
            problems = remove_values("; ".join(checked.error_messages), checked._no_log_values)
            raise KeelsonError(f"The settings for {args['module']} are not valid: {problems}")
        return self.in_cluster(args["module"], module.perform, checked.validated_parameters)
