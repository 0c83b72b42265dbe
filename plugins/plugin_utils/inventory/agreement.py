# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the one value that a cluster's hosts give to a variable of the whole cluster or run."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import host_names, is_unset, names, plain_duration, text, truth
from ...module_utils.wording import listed
from .table import Variable

_SEVERAL_CLUSTERS = " To tell clusters apart, it must not depend on facts."


def agreed(variable: Variable, by_host: Mapping[str, Any]) -> dict[str, Any]:
    """Return the variable with its value, or nothing if no host sets it. Raise if the hosts that set it differ."""
    sides: list[tuple[Any, list[str]]] = []
    for host, value in by_host.items():
        # A blank is a value only where it may switch a default off, as for k3s_kubeconfig.
        if (is_unset(value) or value in ([], {})) and not (variable.default and variable.form in ("text", "flag")):
            continue
        meaning = _meaning(variable, value)
        if hosts := next((hosts for other, hosts in sides if other == meaning), None):
            hosts.append(host)
        else:
            sides.append((meaning, [host]))
    if len(sides) > 1:
        shown = [
            f"{_shown(variable, by_host[hosts[0]]) or ('another' if index else 'one value')} on {listed(hosts)}"
            for index, (_, hosts) in enumerate(sides[:4])
        ]
        hint = _SEVERAL_CLUSTERS if variable.name == "k3s_cluster_name" else ""
        raise KeelsonError(
            f"{variable.name} is {', but '.join(shown)}. It counts for the whole {variable.scope}, wherever it is "
            f"set, so give it one value.{hint}"
        )
    return {variable.name: by_host[sides[0][1][0]]} if sides else {}


def _meaning(variable: Variable, value: Any) -> Any:
    """Return what to compare, so that `"yes"` of an INI file agrees with `true`, and `5m` with 300."""
    if variable.form == "flag" and (on := truth(text(value))) is not None:
        return on
    if variable.form in ("names", "hosts"):
        return set(host_names(value) if variable.form == "hosts" else names(value))
    if variable.form in ("time", "time or word"):
        return str(plain_duration(text(value)) or text(value).lower())
    if variable.form == "list or text":
        return re.sub(r"[\s'\"\[\]]", "", text(value))
    return value if isinstance(value, (list, dict)) else text(value)


def _shown(variable: Variable, value: Any) -> str:
    """Return the value for a message, or nothing if it is long or may be secret."""
    is_open = not variable.secret and not isinstance(value, dict) and "@" not in text(value) and len(text(value)) < 60
    return repr(text(value)) if is_open else ""
