# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""MIC's and NMI's command lines, from typed options."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from . import duration, values
from .values import BadValueError, Fields


@dataclass(frozen=True)
class Flag:
    name: str
    # Ansible's name for the type.
    kind: str
    read: Callable[[Any], Any]
    default: Any = None


def _rate(value: Any) -> float:
    try:
        rate = float(values.text(value))
    except ValueError:
        rate = math.nan
    # Zero leaves the rate to client-go.
    if not (rate == 0 or 1 <= rate <= 1e6):
        raise BadValueError(
            f"is {values.shown(value)}. Write a number from 1 to 1000000: below 1 the burst is 0, and MIC panics."
        )
    return abs(rate)


def _map_key(value: Any) -> str:
    word = values.line(value)
    if len(word) > 253 or word.startswith("..") or word == "." or not all(map(_fits_key, word)):
        raise BadValueError(f"is {values.shown(word)}, which is no ConfigMap key. Use letters, digits and -_.")
    return word


def _fits_key(letter: str) -> bool:
    return letter.isascii() and (letter.isalnum() or letter in "-_.")


_TICKER = duration.at_least("1ms", "and MIC panics or spins on such an interval once it leads")
_LEASE = duration.at_least("1s", "but the lease is stored in whole seconds, so no leader would hold it")
_PAUSE = duration.at_least("0s", "which is negative")
_BATCH = values.whole(1, 2**31 - 1, ": with less, MIC's sync blocks for ever")
_SHARED = {
    "log_format": Flag("log-format", "str", values.one_of("text", "json"), "text"),
    "log_verbosity": Flag("v", "int", values.whole(0, 10), 0),
}
MIC = {
    "kubeconfig": Flag("kubeconfig", "str", values.absolute_path),
    "cloudconfig": Flag("cloudconfig", "str", values.absolute_path),
    "force_namespaced": Flag("forceNamespaced", "bool", values.flag, False),
    "sync_retry_duration": Flag("syncRetryDuration", "str", _TICKER, "1h"),
    "leader_election_instance": Flag("leader-election-instance", "str", values.label_value),
    "leader_election_namespace": Flag("leader-election-namespace", "str", values.namespace_name),
    "leader_election_name": Flag("leader-election-name", "str", values.object_name, "aad-pod-identity-mic"),
    "leader_election_duration": Flag("leader-election-duration", "str", _LEASE, "15s"),
    "http_probe_port": Flag("http-probe-port", "int", values.port, 8080),
    "prometheus_port": Flag("prometheus-port", "int", values.port, 8888),
    "enable_profile": Flag("enableProfile", "bool", values.flag, False),
    "enable_scale_features": Flag("enableScaleFeatures", "bool", values.flag, False),
    "create_delete_batch": Flag("createDeleteBatch", "int", _BATCH, 20),
    "client_qps": Flag("clientQps", "float", _rate, 5.0),
    "immutable_user_msis": Flag("immutable-user-msis", "list", values.list_of(values.uuid)),
    "config_map_name": Flag("config-map-name", "str", values.object_name, "aad-pod-identity-config"),
    "type_upgrade_status_key": Flag("type-upgrade-status-key", "str", _map_key, "type-upgrade-status"),
    "enable_type_upgrade": Flag("enable-type-upgrade", "bool", values.flag, True),
    "update_user_msi_max_retry": Flag("update-user-msi-max-retry", "int", values.whole(0, 2**31 - 1), 2),
    "update_user_msi_retry_interval": Flag("update-user-msi-retry-interval", "str", _PAUSE, "1s"),
    "identity_assignment_reconcile_interval": Flag("identity-assignment-reconcile-interval", "str", _TICKER, "3m"),
    "custom_user_agent": Flag("custom-user-agent", "str", values.line),
    **_SHARED,
}
NMI = {
    "nmi_port": Flag("nmi-port", "int", values.port, 2579),
    "http_probe_port": Flag("http-probe-port", "int", values.port, 8085),
    "prometheus_port": Flag("prometheus-port", "int", values.port, 9090),
    "block_instance_metadata": Flag("block-instance-metadata", "bool", values.flag, False),
    "metadata_header_required": Flag("metadata-header-required", "bool", values.flag, True),
    **_SHARED,
}
_PROFILE_PORT = 6060


def read(fields: Fields, table: dict[str, Flag]) -> dict[str, Any]:
    options = {key: fields.get(key, flag.read, flag.default) for key, flag in table.items()}
    taken = {_PROFILE_PORT: "the profiler"} if options.get("enable_profile") else {}
    for key in (key for key in table if key.endswith("_port")):
        if taken.setdefault(options[key], key) != key:
            fields.refuse(key, f"is {options[key]}, which {taken[options[key]]} has too. Give each its own port.")
    return options


def mic_arguments(options: dict[str, Any]) -> list[str]:
    """Return MIC's arguments.

    Two pods of one instance name would both lead, so a given name is only a prefix to the pod's.
    """
    return [
        f"{argument}-$(MIC_POD_NAME)" if argument.startswith("--leader-election-instance=") else argument
        for argument in _arguments(options, MIC)
    ]


def nmi_arguments(options: dict[str, Any], mic_namespace: str, force_namespaced: bool) -> list[str]:
    return [
        "--node=$(NODE_NAME)",
        f"--MICNamespace={mic_namespace}",
        f"--forceNamespaced={_written(force_namespaced)}",
        *_arguments(options, NMI),
    ]


def _arguments(options: dict[str, Any], table: dict[str, Flag]) -> list[str]:
    return [f"--{flag.name}={_written(options[key])}" for key, flag in table.items() if options[key] not in (None, [])]


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        return ",".join(sorted(value))
    # The kubelet would put the variable NAME, be it the client secret, in place of $(NAME).
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).replace("$", "$$")


def given_value(arguments: list[str], name: str, switch: bool = False) -> str | None:
    """Return the last value of a flag on a command line that someone else may have written."""
    found = None
    for place, argument in enumerate(arguments):
        key, equals, value = argument.lstrip("-").partition("=")
        if argument.startswith("-") and key == name:
            found = value if equals else "true" if switch else next(iter(arguments[place + 1 :]), "")
    return found
