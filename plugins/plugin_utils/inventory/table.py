# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The one table of the public variables. Its entries are in variables/, a file for each subject.

The argument specs, the roles' defaults and the reference are written from it by `python -m tests.docs.reference`.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import yaml

from ...module_utils.parse import is_unset

# The roles that site.yml runs if ROLE_enabled is true. Their variables are not evaluated otherwise.
ADD_ONS = ("rancher", "mic_identity", "workload_identity")
# The forms of a value, each as the reference words it. Any value may also come as text.
FORMS = {
    "text": "Text",
    "flag": "True or false",
    "number": "A whole number",
    "time": "A time",
    "time or word": "A time, or a word",
    "names": "A list, or text with commas between the items",
    "hosts": "A list of the inventory's host names, or text with commas between them",
    "list": "A list",
    "mapping": "A mapping",
    "list or text": "Text, or a list",
    "mapping or text": "Text, or a mapping",
}


@dataclass(frozen=True)
class Variable:
    name: str
    description: str
    # A host's variable counts on that host. The others count on whichever node they are set, and must not differ.
    scope: Literal["run", "cluster", "host"]
    # One of FORMS.
    form: str
    example: Any
    # The roles in whose argument specs it stands, and the playbooks that read it themselves.
    read_by: Sequence[str]
    # Those of the mapping, or of each mapping in the list.
    keys: Sequence[str] = ()
    default: Any = None
    # Whether the default also stands in a role's defaults, where a user's template can refer to it.
    defined: bool = True
    secret: Literal["whole", "parts"] | None = None

    def is_default(self, raw: Any) -> bool:
        """Return whether a value that is not yet evaluated is the one in the role's defaults."""
        alike = isinstance(raw, type(self.default)) and isinstance(raw, bool) == isinstance(self.default, bool)
        return self.defined and self.default is not None and alike and raw == self.default


def _entries() -> Iterator[Variable]:
    for path in sorted(Path(__file__).with_name("variables").glob("*.yml")):
        file = yaml.load(path.read_bytes(), Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        yield from (Variable(name, **{**file["each"], **entry}) for name, entry in file["variables"].items())


TABLE = {variable.name: variable for variable in _entries()}


def read_by(*readers: str) -> list[str]:
    """Return the names of the variables that any of these roles or playbooks reads."""
    return [name for name, variable in TABLE.items() if any(reader in variable.read_by for reader in readers)]


def is_set(name: str, variables: Mapping[str, Any], in_inventory: Container[str]) -> bool:
    """Return whether the user has set a variable, and it is not just a role's default among a task's variables."""
    is_default = name in TABLE and TABLE[name].is_default(variables.get(name))
    return name in in_inventory or (name in variables and not is_default)


def value(given: Mapping[str, Any], name: str) -> Any:
    """Return a variable's value, or its default if it is missing or blank, as an empty field of a survey is."""
    return TABLE[name].default if is_unset(given.get(name)) else given[name]


def secrets(given: Mapping[str, Any]) -> list[str]:
    """Return the values of the variables that are secret as a whole."""
    return [str(given[name]) for name in given if name in TABLE and TABLE[name].secret == "whole" and given[name]]
