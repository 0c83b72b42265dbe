# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The variables of PyratLabs' role, xanmanning.k3s."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils.node.layout import CONFIG
from ....module_utils.parse import text, truth
from .translation import OFF, ON, Translation, Untranslated, environment_of

TOOL = "PyratLabs"
_RENAMED = {
    "k3s_install_dir": "k3s_bin_dir",
    "k3s_control_token": "k3s_token",
    "k3s_control_node_address": "k3s_api_endpoint",
    "k3s_registration_address": "k3s_api_endpoint",
}
_DIRECTIVES = {
    "k3s_service_requires": "Requires",
    "k3s_service_wants": "Wants",
    "k3s_service_before": "Before",
    "k3s_service_after": "After",
    "k3s_service_env_file": "EnvironmentFile",
    "k3s_service_exec_start_pre_vars": "ExecStartPre",
    "k3s_service_cpu_limit": "CPUQuota",
    "k3s_service_memory_limit": "MemoryMax",
}
_STAY = "the files that it wrote stay, and new hosts get none."
_TEMPLATES = "each with a `name`, and `content` from lookup('template', PATH)"
_UNTRANSLATED: Untranslated = {
    "k3s_server_manifests_templates": ((), f"{_STAY} List them in k3s_manifests, {_TEMPLATES}"),
    "k3s_server_manifests_urls": ((), f"{_STAY} Download them, and list them in k3s_manifests"),
    "k3s_server_pod_manifests_templates": ((), f"{_STAY} List them in k3s_static_pods, {_TEMPLATES}"),
    "k3s_server_pod_manifests_urls": ((), f"{_STAY} Download them, and list them in k3s_static_pods"),
    "k3s_server_config_yaml_d_files": ((), f"{_STAY} Move their keys to k3s_server_config"),
    "k3s_agent_config_yaml_d_files": ((), f"{_STAY} Move their keys to k3s_agent_config"),
    "k3s_config_file": ((CONFIG,), f"the settings are always written to {CONFIG}"),
    "k3s_airgap": (OFF, "to install or upgrade offline, set k3s_airgap_dir to a folder of release files"),
    "k3s_start_on_boot": (ON, "the service is always enabled"),
}
NAMES = (
    *_RENAMED,
    *_DIRECTIVES,
    *_UNTRANSLATED,
    *("k3s_release_version", "k3s_server", "k3s_agent", "k3s_etcd_datastore", "k3s_debug", "k3s_state"),
    *("k3s_service_env_vars", "k3s_github_url", "k3s_api_url"),
)
# These choose a host's role, or steer only the role's own tasks and checks.
WITHOUT_SETTING = (
    *("k3s_control_node", "k3s_primary_control_node", "k3s_build_cluster", "k3s_become", "k3s_become_for_all"),
    *("k3s_install_hard_links", "k3s_use_experimental", "k3s_use_unsupported_config", "k3s_skip_validation"),
)
TELLING = ("k3s_release_version", "k3s_registration_address", "k3s_control_token", "k3s_etcd_datastore")


def has_marks(variables: Mapping[str, Any]) -> bool:
    """Return whether a host's variables were written for the role. Many of its names may as well be a user's own."""
    mappings = (isinstance(variables.get(name), Mapping) for name in ("k3s_server", "k3s_agent"))
    return any(name in variables for name in (*TELLING, *WITHOUT_SETTING)) or any(mappings)


def translate(theirs: Mapping[str, Any], found: Translation) -> None:
    found.rename(theirs, _RENAMED)
    if _is_set(theirs.get("k3s_release_version")):
        found.rename(theirs, {"k3s_release_version": "k3s_version"})
    if found.role == "server":
        if truth(text(theirs.get("k3s_etcd_datastore"))):
            found.layers.append(("k3s_etcd_datastore", {"cluster-init": True}))
        found.layers.append(("k3s_server", theirs.get("k3s_server")))
    # The role gives a server the agents' keys too, over its own.
    found.layers.append(("k3s_agent", theirs.get("k3s_agent")))
    if truth(text(theirs.get("k3s_debug"))):
        found.layers.append(("k3s_debug", {"debug": True}))
    found.give_environment(environment_of(theirs, "k3s_service_env_vars"), "k3s_service_env_vars")
    given = [name for name in _DIRECTIVES if _is_set(theirs.get(name))]
    found.give("k3s_service_options", {_DIRECTIVES[name]: theirs[name] for name in given}, " or ".join(given))
    if (state := text(theirs.get("k3s_state")).lower()) not in ("", "installed", "started", "restarted"):
        found.refusals.append(
            f"{TOOL}'s k3s_state is {state[:20]!r}, but this run would install and start k3s. Remove the variable, or "
            "leave the host out. keelson.k3s.remove_node and keelson.k3s.reset uninstall."
        )
    found.warn_of(theirs, TOOL, _UNTRANSLATED)


def for_run(theirs: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of the whole run."""
    project, api = (text(theirs.get(name)).rstrip("/") for name in ("k3s_github_url", "k3s_api_url"))
    return {
        "k3s_release_url": project and f"{project}/releases/download",
        "k3s_channel_url": api and f"{api}/v1-release/channels",
    }


def _is_set(value: Any) -> bool:
    """Return whether the variable has a value. The role's word for "none" is false."""
    return bool(value) and text(value).lower() not in OFF
