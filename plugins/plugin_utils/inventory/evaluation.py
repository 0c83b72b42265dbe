# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Evaluates one host's variables, each only when it is asked for. No message quotes a variable that may be secret."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from typing import Any

from ...module_utils.errors import KeelsonError
from ...module_utils.structured import bounded
from . import table

# The parts of Ansible's errors that quote no value.
_HARMLESS = re.compile(
    r"'\w+' is undefined|has no attribute '[\w.-]+'|(?i:lookup plugin '[\w.]+')|no vault secrets|Decryption failed"
)


def plain(value: Any) -> Any:
    """Return the value without Ansible's tagged, lazy and vaulted types, which YAML and JSON writers reject."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [plain(item) for item in value]
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    # Joining characters gives a true str; str() and slices of Ansible's unsafe text give unsafe text again.
    return "".join(list(str(value)))


class HostVariables:
    """`raw` are the host's variables as Ansible holds them, and `in_inventory` those that the inventory gives it."""

    def __init__(self, templar: Any, raw: Mapping[str, Any], in_inventory: Container[str] = ()) -> None:
        self.raw, self.in_inventory, self._base = raw, in_inventory, templar

    @property
    def name(self) -> str:
        return str(plain(self.raw["inventory_hostname"]))

    def sets(self, name: str) -> bool:
        return table.is_set(name, self.raw, self.in_inventory)

    def read(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the values of those variables that the user has set. One that is `omit` counts as not set."""
        found: dict[str, Any] = {}
        for name in filter(self.sets, names):
            try:
                raw = {name: bounded(self.raw[name], name)}
                found.update(_without(plain(self._templar.template(raw)), self.raw.get("omit")))
            except KeelsonError:
                raise
            except Exception as error:  # a template or a vault can raise anything
                raise KeelsonError(self._trouble(name, str(error))) from None
        return found

    @cached_property
    def _templar(self) -> Any:
        return self._base.copy_with_new_env(available_variables=self.raw)

    def _trouble(self, name: str, said: str) -> str:
        start = f"{name} cannot be evaluated for {self.name}"
        if name in table.TABLE and not table.TABLE[name].secret and "String: " not in said:
            return f"{start}: {' '.join(said.split())[-300:]}"
        reason = ", ".join(dict.fromkeys(_HARMLESS.findall(said))) or "its template fails"
        return (
            f"{start}: {reason}. If it holds {{{{ or {{% as text, write it as !unsafe. It may be secret, so no more is "
            f"shown here; `ansible HOST -m debug -a var={name}` shows all."
        )


def _without(value: Any, omit: str | None) -> Any:
    """Remove the keys whose value is `omit`. Only ansible-core before 2.19 leaves them in, and has such a variable."""
    if omit and isinstance(value, dict):
        return {key: _without(item, omit) for key, item in value.items() if item != omit}
    return [_without(item, omit) for item in value] if omit and isinstance(value, list) else value
