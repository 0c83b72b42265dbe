# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The main() of every module that talks to the Kubernetes API.

Such a module defines ``ARGUMENT_SPEC`` (without the connection options), ``perform(session, params)``, which returns
its own results and raises KeelsonError, and ``main()``, which calls
``serve(AnsibleModule, "its_name", ARGUMENT_SPEC, perform)``. It imports AnsibleModule itself, because Mitogen knows a
module by that line. It may define ``ARGUMENT_RULES`` (required_if and its kin).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule, env_fallback
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ..errors import KeelsonError
from .connection import connect
from .sync import Session

Perform = Callable[[Session, dict[str, Any]], dict[str, Any]]

CONNECTION: dict[str, dict[str, Any]] = {
    "kubeconfig": {"type": "raw", "no_log": True, "fallback": (env_fallback, ["K8S_AUTH_KUBECONFIG"])},
    "context": {"type": "str", "fallback": (env_fallback, ["K8S_AUTH_CONTEXT"])},
    "host": {"type": "str", "fallback": (env_fallback, ["K8S_AUTH_HOST"])},
    "api_key": {"type": "str", "no_log": True, "fallback": (env_fallback, ["K8S_AUTH_API_KEY"])},
    "ca_cert": {"type": "path", "fallback": (env_fallback, ["K8S_AUTH_SSL_CA_CERT"])},
    "client_cert": {"type": "path", "fallback": (env_fallback, ["K8S_AUTH_CERT_FILE"])},
    "client_key": {"type": "path", "no_log": False, "fallback": (env_fallback, ["K8S_AUTH_KEY_FILE"])},
    "validate_certs": {"type": "bool", "fallback": (env_fallback, ["K8S_AUTH_VERIFY_SSL"])},
    "api_timeout": {"type": "int", "default": 30},
}


def serve(module_class: type[AnsibleModule], name: str, spec: dict[str, Any], perform: Perform, **rules: Any) -> None:
    """Connect, wait for the API, perform, and exit. A failure, too, reports the `actions` done so far."""
    module = module_class(argument_spec={**CONNECTION, **spec}, supports_check_mode=True, **rules)
    options = {key: module.params.pop(key) for key in CONNECTION}
    # Or Ansible would blank out of the results every word of a kubeconfig, such as `default` and `v1`.
    module.no_log_values.clear()
    module.no_log_values.update(ArgumentSpecValidator(spec).validate(module.params)._no_log_values)
    try:
        with connect(options) as client:
            client.wait_ready(options["api_timeout"])
            result = outcome(Session(client, name, module.check_mode, module._diff), perform, module.params)
    except KeelsonError as error:
        result = {"failed": True, "msg": str(error), "actions": []}
    for warning in result.pop("warnings", []):
        module.warn(warning)
    if result.pop("failed", False):
        module.fail_json(**result)
    module.exit_json(**result)


def outcome(session: Session, perform: Perform, params: dict[str, Any]) -> dict[str, Any]:
    try:
        own = perform(session, params)
    except KeelsonError as error:
        own = {"failed": True, "msg": str(error)}
    return {**session.result(), **own}
