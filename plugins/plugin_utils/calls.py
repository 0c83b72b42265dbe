# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A call of a function on a node. It is written with the function itself, so mypy checks arguments and reply."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, Protocol, TypeVar

from ..module_utils.node.serve import name_of

Arguments = ParamSpec("Arguments")
Result_co = TypeVar("Result_co", covariant=True)

# Each private module, and the files whose functions it runs. Ansible sends a host only what that module imports.
MODULES = {
    "_node_access": ("admin",),
    "_node_adopt": ("foreign",),
    "_node_backup": ("bundling", "shelf"),
    "_node_binary": ("binary",),
    "_node_certs": ("cert_renewal", "cert_scan"),
    "_node_config": ("config_file",),
    "_node_contents": ("archives", "cni", "helm_jobs", "keepalived", "manifests", "marks", "metallb", "owned"),
    "_node_diagnosis": ("diagnosis",),
    "_node_host": (
        "annotation",
        "bin_dir",
        "distribution",
        "firewalld",
        "kernel",
        "proxy",
        "raspberry",
        "selinux",
        "service_settings",
        "ufw",
    ),
    "_node_lifecycle": ("backups", "lifecycle"),
    "_node_rancher": ("network", "outside"),
    "_node_rancher_config": ("node_config",),
    "_node_restore": ("restore",),
    "_node_rotation": ("rotation",),
    "_node_service": ("bootstrap_files", "pending_reboot", "service"),
    "_node_survey": ("survey",),
    "_node_uninstall": ("shutdown", "uninstall"),
    "_node_verify": ("packaged", "verify"),
}


@dataclass(frozen=True)
class Call(Generic[Result_co]):
    # As FILE.FUNCTION.
    function: str
    arguments: dict[str, Any] = field(repr=False)

    @property
    def module(self) -> str:
        return next(module for module, files in MODULES.items() if self.function.partition(".")[0] in files)


class Send(Protocol):
    def __call__(self, wanted: Call[Result_co], /) -> Result_co: ...


def call(
    function: Callable[Arguments, Result_co], /, *unnamed: Arguments.args, **arguments: Arguments.kwargs
) -> Call[Result_co]:
    """Describe a call, to be sent now or later. Its arguments must be named, and fit into JSON."""
    if unnamed:
        raise TypeError(f"Name the arguments of {function.__name__}.")
    return Call(f"{name_of(function.__module__)}.{function.__name__}", arguments)
