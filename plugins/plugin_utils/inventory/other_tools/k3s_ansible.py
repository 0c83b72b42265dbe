# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables of k3s-io/k3s-ansible, in today's layout and in the older one."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.node.layout import DEFAULT_DATA_DIR
from ....module_utils.parse import text
from ...config.options import is_list
from ...config.problems import safe_key
from ...config.sources import split_arguments
from .translation import OFF, Translation, Untranslated, environment_of

TOOL = "k3s-ansible"
_RENAMED = {
    "token": "k3s_token",
    "master_ip": "k3s_api_endpoint",
    "api_endpoint": "k3s_api_endpoint",
    "registries_config_yaml": "k3s_registries",
    "extra_manifests": "k3s_manifests",
    "manage_firewall": "k3s_firewall",
    "airgap_dir": "k3s_airgap_dir",
}
_UNTRANSLATED: Untranslated = {
    "user_kubectl": (OFF, "no admin key is copied to a user's home. Use `sudo kubectl`, or the operator's kubeconfig"),
    "systemd_dir": (("/etc/systemd/system",), "the unit is always written to /etc/systemd/system"),
}
NAMES = (
    *_RENAMED,
    *_UNTRANSLATED,
    *("api_port", "kubeconfig", "cluster_context", "k3s_server_location", "use_external_database"),
    *("extra_server_args", "extra_agent_args", "server_config_yaml", "agent_config_yaml"),
    *("extra_install_envs", "extra_service_envs"),
)
# Of its own environment, the install script hands only these on to the service.
_HANDED_ON = re.compile(r"(K3S|CONTAINERD|KINE)_\w+|(?i:(https?|no)_proxy)")


def translate(theirs: Mapping[str, Any], found: Translation) -> None:
    found.rename(theirs, _RENAMED)
    found.rename(theirs, {"airgap_dir": "k3s_images"})
    found.port = text(theirs.get("api_port"))
    # Its `bool` filter takes neither y nor t for true.
    found.external_database = text(theirs.get("use_external_database")).lower() in ("true", "yes", "on", "1")
    location = text(theirs.get("k3s_server_location")).rstrip("/")
    found.data_dir = location if location not in ("", DEFAULT_DATA_DIR) else None
    file, arguments = f"{found.role}_config_yaml", f"extra_{found.role}_args"
    found.layers.append((file, theirs.get(file)))
    found.layers += [(arguments, layer) for layer in _arguments(text(theirs.get(arguments)), found.role)]
    origin = " or ".join(name for name in ("extra_service_envs", "extra_install_envs") if theirs.get(name))
    found.give_environment(_environment(theirs, found), origin)
    if "k3s_api_endpoint" not in found.variables and found.port not in ("", "6443"):
        found.warnings.append(f"{TOOL}'s api_port has no effect without api_endpoint. Set that, or https-listen-port.")
    found.warn_of(theirs, TOOL, _UNTRANSLATED)


def for_run(theirs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of the whole run. It wrote the file that `kubeconfig` names, so ours is merged into that."""
    file = theirs.get("kubeconfig")
    return {
        "k3s_airgap_dir": theirs.get("airgap_dir"),
        # That name is its sign to merge into kubectl's own file.
        "k3s_kubeconfig_merge_into": "~/.kube/config" if file == "~/.kube/config.new" else file,
        "k3s_cluster_name": theirs.get("cluster_context") or (TOOL if file else None),
    }


def _arguments(line: str, role: str) -> list[dict[str, Any]]:
    """Return a layer for each flag of a command line."""
    name = f"extra_{role}_args"
    try:
        words = shlex.split(re.sub(r"\\\r?\n", " ", line))
    except ValueError:
        raise KeelsonError(f"{name} has an unclosed quote.") from None
    # A last flag that is never reached shows one before it that lacks its value.
    settings, rest = split_arguments([*words, "--end=1"])
    while rest:
        if rest[0].lower() in ("true", "false") and settings and settings[-1].values == ["true"]:
            # A boolean's value after a space, which k3s takes for a stray word.
            settings[-1] = replace(settings[-1], values=[rest[0].lower()])
        elif rest[0] != role:
            break
        more, rest = split_arguments(rest[1:])
        settings += more
    if rest or settings[-1].key != "end":
        place = f", at --{safe_key(settings[-1].key)}" if settings else ""
        raise KeelsonError(
            f"{name} has a word that is no flag, or a flag without its value{place}. Write --flag=value."
        )
    return [{each.spelling + "+" * is_list(each.key): each.values[0]} for each in settings[:-1]]


def _environment(theirs: Mapping[str, Any], found: Translation) -> dict[str, str]:
    environment = {}
    for name, value in environment_of(theirs, "extra_install_envs").items():
        if _HANDED_ON.fullmatch(name):
            environment[name] = value
        else:
            found.warnings.append(f"{TOOL}'s extra_install_envs has {name}, for an install script that is not run.")
    lines = theirs.get("extra_service_envs") or []
    for line in lines if isinstance(lines, list) else [lines]:
        name, equals, value = text(line).partition("=")
        if not equals:
            raise KeelsonError("extra_service_envs has an item without `=`. Write each as NAME=value.")
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        environment[name.strip()] = value[1:-1] if quoted else value
    return environment
