# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A manifest's objects, with the types that k3s and Helm give to what was typed without quotes."""

from __future__ import annotations

import contextlib
import functools
import json
import re
from typing import Any

import yaml

from ....module_utils.errors import KeelsonError
from ....module_utils.kube.objects import Object, dig
from ....module_utils.structured import documents
from ...inventory import reading

# An object's group, kind, namespace and name. The namespace is the default one if the manifest names none.
Identity = tuple[str, str, str, str]

_TRUE, _FALSE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON", "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
# As Go's YAML has them. It knows no numbers of base 60, and leaves dates as text.
_SCALARS = {
    "null": "~|null|Null|NULL|",
    "merge": "<<",
    "bool": f"{_TRUE}|{_FALSE}",
    "int": r"[-+]?(0[xX][0-9a-fA-F_]{1,20}|0[oO]?[0-7_]{0,30}|0[bB][01_]{1,70}|[1-9][0-9_]{0,30})",
    "float": r"[-+]?(\.[0-9]{1,99}|[0-9][0-9_]{0,99}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?",
}


def _whole(word: str) -> int:
    word = word.replace("_", "")
    return int(word, 8 if re.fullmatch(r"[-+]?0[0-7]+", word) else 0)


def _fraction(word: str) -> float:
    number = float(word.replace("_", ""))
    return int(number) if number.is_integer() else number


@functools.cache
def _loader() -> Any:
    loader: Any = type("AsGo", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {"yaml_implicit_resolvers": {}})
    for tag, pattern in _SCALARS.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    for tag, read in {"bool": lambda word: word in _TRUE.split("|"), "int": _whole, "float": _fraction}.items():
        loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node, read=read: read(node.value))
    return loader


def values(content: str) -> list[Any]:
    """Return the documents of YAML or JSON text as JSON would hold them. Text that cannot be read has none."""
    with contextlib.suppress(KeelsonError, TypeError):
        return list(json.loads(json.dumps(_documents(content), default=str)))
    return []


def _documents(content: str) -> list[Any]:
    with contextlib.suppress(KeelsonError):  # YAML's own mappings begin with a brace too
        if reading.is_json(content):
            return reading.manifest(content, "A manifest")
    return documents(content, "A manifest", _loader())


def read(content: str, namespace: str = "default") -> dict[Identity, Object]:
    """Return the objects of a manifest. What is no object is passed over, since a server's file may hold anything."""
    found = {}
    for item in (each for document in values(content) for each in reading.items_of(document)):
        version, kind, name = dig(item, "apiVersion"), dig(item, "kind"), dig(item, "metadata", "name")
        if all(isinstance(each, str) and each for each in (version, kind, name)):
            found[version.rpartition("/")[0], kind, str(item["metadata"].get("namespace") or namespace), name] = item
    return found


def label(kind: str, namespace: str, name: str) -> str:
    return f"{kind} {name}" if namespace in ("", "default") else f"{kind} {name} in {namespace}"
