# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the inventory's templates refer to, read from their text before any is evaluated."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

_EXPRESSION = re.compile(r"\{[{%].*?[}%]\}", re.DOTALL)
# These hold every host's variables, or all of this one's again.
CONTAINERS = ("hostvars", "vars", "groups")
# With these words, as in lookup('template', ...), a template may read variables that it does not name.
_ANY_VARIABLE = ("vars", "varnames", "template")
# Ansible's variables that are no facts.
_NO_FACT = re.compile(
    r"ansible_(host|port|user|password|connection|group_priority|version|limit|forks|verbosity|managed|config_file"
    r"|(check|diff)_mode|search_path|inventory_sources|python_interpreter|private_key_file|\w+_tags"
    r"|(ssh_(?!host_key_)|become|play|role_|parent_role_|collection_|shell_|loop|index_)\w*)"
)


def mentioned(value: Any) -> Iterator[str]:
    """Yield every word of the templates in a value."""
    for expression in expressions(value):
        yield from re.findall(r"[A-Za-z_]\w*", expression)


def expressions(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        # A fact's name, for another template to look up, as in "ansible_{{ interface }}".
        yield from re.findall(r"^ansible_\w*", value)
        yield from _EXPRESSION.findall(value)
    elif isinstance(value, (Mapping, list)):
        for item in [*value, *value.values()] if isinstance(value, Mapping) else value:
            yield from expressions(item)


class Inputs:
    """Tells which hosts get the same value from a variable, without evaluating it."""

    def __init__(self) -> None:
        # By the identity of a value, since hosts share their groups' values and some are large.
        self._words: dict[int, set[str]] = {}

    def of(self, name: str, variables: Mapping[str, Any]) -> frozenset[tuple[str, str | int]]:
        """Return a key for a host's variable and all that its templates lead to. It is valid while `variables` live."""
        found: dict[str, str | int] = {}
        pending, seen = [name], {name}
        while pending:
            each = pending.pop()
            if each in _ANY_VARIABLE:
                return frozenset({(each, id(variables))})
            if each in variables and each not in CONTAINERS:
                value = variables[each]
                found[each] = value if isinstance(value, str) else id(value)
                if id(value) not in self._words:
                    self._words[id(value)] = set(mentioned(value))
                pending += self._words[id(value)] - seen
                seen |= self._words[id(value)]
        return frozenset(found.items())


def uses_facts(hosts: Sequence[Mapping[str, Any]], read: Iterable[str]) -> bool:
    """Return whether the variables that are `read` lead to a fact, on any host and through any other variables."""
    pending = list(read)
    seen = set(pending)
    while pending:
        name = pending.pop()
        values = [own[name] for own in hosts if name in own and name not in CONTAINERS]
        if name == "ansible_facts" or (name.startswith("ansible_") and not values and not _NO_FACT.fullmatch(name)):
            return True
        words = {word for value in values for word in mentioned(value)} - seen
        seen |= words
        pending += words
    return False
