"""The role variables, cleaned."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, names, text
from ..config.layers import merge
from ..config.problems import Problem
from . import k3s_ansible
from .endpoint import Endpoint


@dataclass
class Settings:
    """What the inventory wants of one host."""

    config: dict[str, Any] = field(default_factory=dict)
    version: str = "stable"
    token: str | None = None
    endpoint: Endpoint | None = None
    servers: list[str] = field(default_factory=list)
    cluster_name: str = ""
    waive: list[str] = field(default_factory=list)
    upgrade: bool = False
    drain: bool = True
    keep_adopted: bool = True
    rejoin: list[str] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)
    translation: k3s_ansible.Translation = field(default_factory=k3s_ansible.Translation)
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def read(cls, given: Mapping[str, Any]) -> Settings:
        """Keys are the variables' names less `k3s_`; `layers` are the configurations, in the order of merging."""
        settings = cls(
            version=text(given.get("version")) or "stable",
            servers=names(given.get("servers")),
            cluster_name=text(given.get("cluster_name")),
            waive=waivers(given.get("waive")),
            rejoin=names(given.get("rejoin")),
        )
        readers = (cls._translate, cls._read_config, cls._read_token, cls._read_endpoint, cls._read_flags)
        for read in readers:
            try:
                read(settings, given)
            except KeelsonError as error:
                settings.problems.append(Problem("variable", None, str(error), False))
        return settings

    def _translate(self, given: Mapping[str, Any]) -> None:
        if given.get("k3s_ansible"):
            self.translation = k3s_ansible.for_host(given["k3s_ansible"], given["role"])

    def _read_config(self, given: Mapping[str, Any]) -> None:
        ours = given.get("variables") or {}
        # A role's empty default must not hide the variable that k3s-ansible's inventory sets.
        theirs = {name: value for name, value in self.translation.variables.items() if ours.get(name) in (None, "")}
        self.variables = {**ours, **theirs}
        self.config, problems = merge([*self.translation.layers, *given.get("layers", [])])
        self.problems += problems

    def _read_flags(self, given: Mapping[str, Any]) -> None:
        for name in ("upgrade", "drain", "keep_adopted"):
            if text(given.get(name)):
                setattr(self, name, flag(given[name], f"k3s_{name}"))

    def _read_token(self, given: Mapping[str, Any]) -> None:
        own = self.translation.token if given.get("token") in (None, "") else given["token"]
        values = {"k3s_token": own, "token": self.config.pop("token", None)}
        for name, value in values.items():
            if not isinstance(value, (str, type(None))):
                raise KeelsonError(f"{name} is not text: YAML read it as a number, a flag or a list. Put it in quotes.")
        tokens = {text(value) for value in values.values()} - {""}
        if len(tokens) > 1:
            raise KeelsonError("k3s_token and the configuration's `token` differ. Keep only k3s_token.")
        self.token = tokens.pop() if tokens else None

    def _read_endpoint(self, given: Mapping[str, Any]) -> None:
        own = text(self.config.pop("server", None))
        if own or text(given.get("api_endpoint")):
            self.endpoint = Endpoint.parse(own or text(given["api_endpoint"]), "server" if own else "k3s_api_endpoint")
        elif self.translation.endpoint:
            self.endpoint = Endpoint.parse(self.translation.endpoint, "api_endpoint")
            if self.translation.port and not self.endpoint.port:
                self.endpoint = Endpoint.parse(
                    self.endpoint.url(0).removesuffix("0") + self.translation.port, "api_port"
                )


def waivers(value: Any) -> list[str]:
    return [name.lower().replace("_", "-") for name in names(value)]
