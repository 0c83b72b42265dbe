"""The variables of an inventory written for k3s-io/k3s-ansible, as ours. Where both are set, ours count."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.node.layout import DEFAULT_DATA_DIR
from ..config.options import OPTIONS, is_list
from ..config.sources import argument_settings, environment_flags

_SAME = {
    "registries_config_yaml": "k3s_registries",
    "extra_manifests": "k3s_manifests",
    "manage_firewall": "k3s_firewall",
    "airgap_dir": "k3s_airgap_dir",
}
_PROXY = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
# Of its own environment, the install script hands only these on to the service.
_HANDED_ON = re.compile(r"(K3S|CONTAINERD|KINE)_\w+|(?i:(https?|no)_proxy)")
_OPTION_VARIABLES = frozenset(option.env for option in OPTIONS.values())
# Each with the value that asks for nothing, and what to do instead.
_NOT_HONOURED = {
    "user_kubectl": (
        "false",
        "no admin key is copied to a user's home. Use `sudo kubectl`, or the operator's kubeconfig",
    ),
    "systemd_dir": ("/etc/systemd/system", "the unit is always written to /etc/systemd/system"),
    "server_group": ("server", "name the servers in k3s_servers instead"),
    "agent_group": ("agent", "name the agents in k3s_agents instead"),
}


@dataclass
class Translation:
    token: Any = None
    endpoint: str = ""
    port: str = ""
    layers: list[Any] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)
    # What k3s's service must have in its environment, and no variable of ours can put there.
    environment: dict[str, str] = field(default_factory=dict)
    data_dir: str | None = None
    external_database: bool = False
    notes: list[str] = field(default_factory=list)


def for_host(theirs: Mapping[str, Any], role: str) -> Translation:
    found = Translation(
        token=theirs.get("token"),
        endpoint=_text(theirs.get("api_endpoint")),
        port=_text(theirs.get("api_port")),
        variables={ours: theirs[name] for name, ours in _SAME.items() if name in theirs},
        external_database=_text(theirs.get("use_external_database")).lower() in ("true", "yes", "on", "1"),
    )
    location = _text(theirs.get("k3s_server_location")).rstrip("/")
    found.data_dir = location if location not in ("", DEFAULT_DATA_DIR) else None
    environment = _environment(theirs, found)
    # In k3s's own order: the environment, then the file, then the command line.
    flags = {key: values[0] for key, values in environment_flags(environment).items() if role in OPTIONS[key].roles}
    found.layers = [flags, theirs.get(f"{role}_config_yaml"), *_arguments(theirs, role)]
    # Go prefers the names in upper case.
    proxy = {name: value for name in _PROXY if (value := environment.get(name) or environment.get(name.lower()))}
    if "NO_PROXY" in proxy:
        found.variables["k3s_no_proxy"] = proxy.pop("NO_PROXY")
    if proxy:
        found.variables["k3s_proxy"] = proxy
    found.environment = {
        name: value
        for name, value in environment.items()
        if name not in _OPTION_VARIABLES and name.upper() not in _PROXY
    }
    if not found.endpoint and found.port not in ("", "6443"):
        found.notes.append("k3s-ansible's api_port has no effect without api_endpoint. Set that, or https-listen-port.")
    for name, (neutral, instead) in _NOT_HONOURED.items():
        if name in theirs and _text(theirs[name]).lower().rstrip("/") != neutral:
            found.notes.append(f"k3s-ansible's {name} has no effect here: {instead}.")
    return found


def for_run(theirs: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """k3s-ansible wrote the file that `kubeconfig` names, so ours is merged into it and does not replace it."""
    merged = dict(options)
    for name, ours in (("airgap_dir", "airgap_dir"), ("kubeconfig", "kubeconfig_merge_into")):
        merged[ours] = options[ours] or theirs.get(name)
    # That name is its sign to merge into kubectl's own file.
    if merged["kubeconfig_merge_into"] == "~/.kube/config.new" and not options["kubeconfig_merge_into"]:
        merged["kubeconfig_merge_into"] = "~/.kube/config"
    if "cluster_context" in theirs and options["cluster_name"] == "k3s":
        merged["cluster_name"] = theirs["cluster_context"]
    return merged


def _arguments(theirs: Mapping[str, Any], role: str) -> list[dict[str, Any]]:
    name = f"extra_{role}_args"
    try:
        words = shlex.split(_text(theirs.get(name)).replace("\\\n", " "))
    except ValueError:
        raise KeelsonError(f"{name} has an unclosed quote.") from None
    words = words[1:] if words[:1] == [role] else words
    # k3s stops reading at the first word that is no flag, so a last flag that is never reached shows one.
    settings = list(argument_settings([*words, "--end=1"]))
    if not settings or settings[-1].key != "end":
        raise KeelsonError(f"{name} has a word that is no flag, or a flag without its value. Write --flag=value.")
    return [{each.key + "+" * is_list(each.key): each.values[0]} for each in settings[:-1]]


def _environment(theirs: Mapping[str, Any], found: Translation) -> dict[str, str]:
    environment = {}
    install = theirs.get("extra_install_envs") or {}
    if not isinstance(install, Mapping):
        raise KeelsonError("extra_install_envs must be a mapping of names to values.")
    for name, value in install.items():
        if _HANDED_ON.fullmatch(str(name)):
            environment[str(name)] = _text(value)
        else:
            found.notes.append(f"k3s-ansible's extra_install_envs has {name}, for an install script that is not run.")
    lines = theirs.get("extra_service_envs") or []
    for line in lines if isinstance(lines, list) else [lines]:
        name, equals, value = _text(line).partition("=")
        if not equals:
            raise KeelsonError("extra_service_envs has an item without `=`. Write each as NAME=value.")
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        environment[name.strip()] = value[1:-1] if quoted else value
    return environment


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()
