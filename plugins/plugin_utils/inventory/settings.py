# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the inventory wants of one host, read from its variables."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, host_names, names, text
from ..config.layers import merge, written_keys
from ..config.problems import Problem
from .drain_options import DrainOptions
from .endpoint import Endpoint
from .other_tools import tools
from .other_tools.translation import Translation
from .table import TABLE, value

_CORE = ("k3s_version", "k3s_token", "k3s_api_endpoint")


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
    drain_options: DrainOptions = field(default_factory=DrainOptions)
    keep_adopted: bool = True
    rejoin: list[str] = field(default_factory=list)
    variables: dict[str, Any] = field(default_factory=dict)
    translation: Translation = field(default_factory=Translation)
    # For each of our variables whose value is a translation, the variable that the user wrote.
    origins: dict[str, str] = field(default_factory=dict)
    # For each of k3s's keys, the variables that set it, each with the key as it is written there.
    key_origins: dict[str, dict[str, str]] = field(default_factory=dict)
    # What nothing reads: slips with the name that was meant, variables and files with their settings, and the rest.
    misspelt: dict[str, str] = field(default_factory=dict)
    nested: dict[str, list[str]] = field(default_factory=dict)
    slipped_keys: list[str] = field(default_factory=list)
    in_unread_files: dict[str, list[str]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def read(
        cls, given: Mapping[str, Any], role: str, theirs: Mapping[str, Any] | None = None, **unread: Any
    ) -> Settings:
        """Read the variables that are set for a host, ours and another tool's. `unread` is spelling.py's."""
        settings = cls(
            version=text(value(given, "k3s_version")),
            servers=host_names(given.get("k3s_servers")),
            cluster_name=text(given.get("k3s_cluster_name", TABLE["k3s_cluster_name"].default)),
            waive=waivers(given.get("k3s_waive")),
            rejoin=host_names(given.get("k3s_rejoin")),
            variables=dict(given),
            translation=tools.for_host(theirs, role) if theirs else Translation(role),
            **unread,
        )
        settings.problems += [Problem("variable", None, message) for message in settings.translation.problems]
        readers = (cls._add_translations, cls._read_config, cls._read_token, cls._read_endpoint)
        for read in (*readers, cls._read_flags, cls._read_drain_options):
            try:
                read(settings)
            except KeelsonError as error:
                settings.problems.append(Problem("variable", None, str(error), False))
        return settings

    def explain(self, message: str, key: str | None = None) -> str:
        """Add to a message where the user wrote the key, and the variables that it names."""
        places = [
            name if as_ == key else f"{name}, as {as_}" for name, as_ in self.key_origins.get(key or "", {}).items()
        ]
        notes = [f"It is set in {' and '.join(places)}."] if places else []
        return with_origins(message, self.origins, notes)

    def _add_translations(self) -> None:
        ours = dict(self.variables)
        # A role's default must not hide the variable that the other tool's inventory sets.
        ours["k3s_version"] = None if self.version == "stable" else self.version
        self.origins = {
            name: origin for name, origin in self.translation.origins.items() if ours.get(name) in (None, "")
        }
        self.variables.update({name: self.translation.variables[name] for name in self.origins if name not in _CORE})
        self.version = text(self._translated("k3s_version")) or self.version

    def _translated(self, name: str) -> Any:
        return self.translation.variables[name] if name in self.origins else None

    def _read_config(self) -> None:
        ours = ("k3s_config", f"k3s_{self.translation.role}_config", "k3s_host_config")
        layers = [*self.translation.layers, *((name, self.variables.get(name, {})) for name in ours)]
        self.config, problems = merge([layer for _, layer in layers], [name for name, _ in layers])
        self.problems += problems
        for name, layer in layers:
            for key, written in written_keys(layer).items():
                self.key_origins.setdefault(key, {})[name] = written

    def _read_flags(self) -> None:
        for name in ("upgrade", "drain", "keep_adopted"):
            setattr(self, name, flag(value(self.variables, f"k3s_{name}"), f"k3s_{name}"))

    def _read_drain_options(self) -> None:
        self.drain_options = DrainOptions.read(self.variables)

    def _read_token(self) -> None:
        variable = self.origins.get("k3s_token", "k3s_token")
        key = f"The key token in {' and '.join(self.key_origins.get('token', ()))}"
        own = self._translated("k3s_token") if "k3s_token" in self.origins else self.variables.get("k3s_token")
        values = {variable: own, key: self.config.pop("token", None)}
        for name, token in values.items():
            if not isinstance(token, (str, type(None))):
                raise KeelsonError(f"{name} is not text: YAML read it as a number, a flag or a list. Put it in quotes.")
        tokens = set(map(text, values.values())) - {""}
        if len(tokens) > 1:
            raise KeelsonError(f"{key} and the variable {variable} differ. Keep only {variable}.")
        self.token = tokens.pop() if tokens else None

    def _read_endpoint(self) -> None:
        own, given = text(self.config.pop("server", None)), text(self.variables.get("k3s_api_endpoint"))
        if own or given:
            self.endpoint = Endpoint.parse(own or given, "server" if own else "k3s_api_endpoint")
        elif theirs := text(self._translated("k3s_api_endpoint")):
            self.endpoint = Endpoint.parse(theirs, self.origins["k3s_api_endpoint"])
            if self.translation.port and not self.endpoint.port:
                self.endpoint = Endpoint.parse(
                    self.endpoint.url(0).removesuffix("0") + self.translation.port, "api_port"
                )


def with_origins(message: str, origins: Mapping[str, str], notes: Sequence[str] = ()) -> str:
    """Add to a message the other tool's variable behind each of ours that it names."""
    named = (ours for ours in origins if re.search(rf"\b{ours}\b", message))
    notes = [*notes, *(f"{ours} is taken from {origins[ours]}." for ours in named)]
    return f"{message} ({' '.join(notes)})" if notes else message


def waivers(given: Any) -> list[str]:
    return [name.lower().replace("_", "-") for name in names(given)]
