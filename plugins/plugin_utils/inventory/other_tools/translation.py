# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What another tool's variables mean here, and which of them each meaning came from."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.errors import KeelsonError
from ....module_utils.parse import text
from ...config.options import OPTIONS
from ...config.sources import environment_flags

PROXY_NAMES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
OPTION_VARIABLES = {option.env: key for key, option in OPTIONS.items() if option.env}
# Variables that have no counterpart: each with the values that ask for nothing, and what to do instead.
Untranslated = Mapping[str, tuple[tuple[str, ...], str]]
OFF = ("false", "no", "off", "0")
ON = ("true", "yes", "on", "1")


@dataclass
class Translation:
    role: str = "server"
    # Values for our variables. One that the inventory sets itself counts instead.
    variables: dict[str, Any] = field(default_factory=dict)
    # For each of those, the variable that the user wrote.
    origins: dict[str, str] = field(default_factory=dict)
    # k3s's keys in the order of merging, each layer with the variable that it came from.
    layers: list[tuple[str, Any]] = field(default_factory=list)
    port: str = ""
    data_dir: str | None = None
    external_database: bool = False
    warnings: list[str] = field(default_factory=list)
    # By each variable that asks for something which is not done, the sentence that says so.
    untranslated: dict[str, str] = field(default_factory=dict)
    # Values that cannot be read, which stop every operation; and what stops only an install.
    problems: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)

    def give(self, ours: str, value: Any, origin: str) -> None:
        """Give one of our variables the value that their variable `origin` asks for, unless that is empty."""
        if value not in (None, "", [], {}):
            self.variables[ours] = value
            self.origins[ours] = origin

    def rename(self, theirs: Mapping[str, Any], ours: Mapping[str, str]) -> None:
        """Take the variables whose values need no change. `ours` has our name for each."""
        for name in ours:
            self.give(ours[name], theirs.get(name), name)

    def give_environment(self, environment: Mapping[str, str], origin: str) -> None:
        """Sort the service's environment into k3s's keys, the proxy and the rest."""
        flags = environment_flags(environment)
        # In k3s, the file and the command line beat the environment.
        self.layers.insert(0, (origin, {key: flags[key][0] for key in flags if self.role in OPTIONS[key].roles}))
        # Go prefers the names in upper case.
        proxy = {name: url for name in PROXY_NAMES if (url := environment.get(name) or environment.get(name.lower()))}
        self.give("k3s_no_proxy", proxy.pop("NO_PROXY", None), origin)
        self.give("k3s_proxy", proxy, origin)
        rest = [name for name in environment if name not in OPTION_VARIABLES and name.upper() not in PROXY_NAMES]
        self.give("k3s_service_environment", {name: environment[name] for name in rest}, origin)

    def warn_of(self, theirs: Mapping[str, Any], tool: str, untranslated: Untranslated) -> None:
        """Warn of each variable that asks for something which is not done."""
        for name, (neutral, instead) in untranslated.items():
            if text(theirs.get(name)).lower().rstrip("/") not in ("", "[]", "{}", *neutral):
                self.untranslated[name] = f"{tool}'s {name} has no effect here: {instead}."


def environment_of(theirs: Mapping[str, Any], name: str) -> dict[str, str]:
    """Read a variable that maps the names of environment variables to their values."""
    given = theirs.get(name) or {}
    if not isinstance(given, Mapping):
        raise KeelsonError(f"{name} must be a mapping of names to values.")
    return {text(key): text(value) for key, value in given.items()}
