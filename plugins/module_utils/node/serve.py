# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The main() of every module that is the node's half of an action."""

from __future__ import annotations

import traceback
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ..errors import KeelsonError
from ..sealed import seal, unpack_request

if TYPE_CHECKING:
    from ansible.module_utils.basic import AnsibleModule


def name_of(python_module: str) -> str:
    return python_module.rpartition(".")[2]


def serve(module_class: type[AnsibleModule], *files: ModuleType) -> None:
    """Run the function of these files that the action asked for. In check mode, it asks only for reads.

    The module's own file imports AnsibleModule, because Mitogen knows a module by that line.
    """
    module = module_class(
        argument_spec={"request": {"type": "str", "required": True, "no_log": True}},
        supports_check_mode=True,
    )
    request, key = unpack_request(module.params["request"])
    reply: dict[str, Any]
    try:
        wanted, _, function = request["function"].partition(".")
        [file] = (each for each in files if name_of(each.__name__) == wanted)
        reply = {"result": getattr(file, function)(**request["arguments"])}
    except (KeelsonError, OSError) as error:
        reply = {"error": str(error)}
    except Exception as error:
        # The text of an unforeseen error may quote a secret; its type and place cannot.
        place = "".join(traceback.format_tb(error.__traceback__)[-3:])
        reply = {"error": f"Unexpected {type(error).__name__} on the node. Please report it:\n{place}"}
    module.exit_json(changed=False, sealed=seal(reply, key))
