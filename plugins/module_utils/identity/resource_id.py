# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Azure resource IDs: read strictly where we write them, and as MIC reads them where we explain it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from .values import BadValueError, line, shown, uuid

_GROUP = r"[-\w.()]{0,89}[-\w()]"
_HEAD = ("subscriptions", "SUBSCRIPTION", "resourceGroups", "GROUP", "providers")
_IDENTITY = (*_HEAD, "Microsoft.ManagedIdentity", "userAssignedIdentities", "NAME")
_VM = (*_HEAD, "Microsoft.Compute", "virtualMachines", "NAME")
_INSTANCE = (*_HEAD, "Microsoft.Compute", "virtualMachineScaleSets", "SET", "virtualMachines", "INDEX")
_NAME = r"[A-Za-z0-9][-A-Za-z0-9_.]{0,127}"
_VARIABLE = {"GROUP": _GROUP, "NAME": _NAME, "SET": _NAME, "INDEX": r"[0-9]{1,10}"}

_MIC_IDENTITY = re.compile(
    r"(?i)/subscriptions/(.+?)/resourcegroups/(.+?)/providers/Microsoft.ManagedIdentity/userAssignedIdentities/(.+)"
)
_MIC_NODE = re.compile(r"(?i)subscriptions/([^/]+)/resourceGroups/([^/]+)/providers/[^/]+/([^/]+)/(.+)")


@dataclass(frozen=True)
class Machine:
    subscription: str
    group: str
    # The VM's name, or the scale set's.
    name: str
    index: str | None = None

    @property
    def provider_id(self) -> str:
        kind = "virtualMachines" if self.index is None else "virtualMachineScaleSets"
        instance = "" if self.index is None else f"/virtualMachines/{self.index}"
        group = f"/subscriptions/{self.subscription}/resourceGroups/{self.group}"
        return f"azure://{group}/providers/Microsoft.Compute/{kind}/{self.name}{instance}"


def group_name(value: Any) -> str:
    if not re.fullmatch(_GROUP, line(value)):
        raise BadValueError(f"is {shown(value)}. Give the resource group's name: up to 90 letters, digits and -_.().")
    return line(value)


def identity_id(value: Any) -> str:
    return "/" + "/".join(_segments(line(value), _IDENTITY))


def machine(value: Any) -> Machine:
    """Parse a VM's or a scale set instance's resource ID, with or without azure:// before it."""
    word = re.sub(r"(?i)^azure://", "", line(value))
    parts = _segments(word, _INSTANCE if "/virtualmachinescalesets" in word.lower() else _VM)
    return Machine(parts[1], parts[3], parts[7], parts[9] if parts[8:] else None)


def _segments(word: str, form: tuple[str, ...]) -> list[str]:
    parts = word.removeprefix("/").removesuffix("/").split("/")

    def fault(place: int, what: str) -> BadValueError:
        return BadValueError(f"is malformed: segment {place + 1} {what}. The form is /{'/'.join(form)}.")

    for place, wanted in enumerate(form):
        if place >= len(parts):
            raise fault(place, f"({wanted}) is missing")
        if wanted == "SUBSCRIPTION":
            try:
                parts[place] = uuid(parts[place])
            except BadValueError:
                raise fault(place, f"({wanted}) is {shown(parts[place])}, which is not a UUID") from None
        elif wanted in _VARIABLE:
            if not re.fullmatch(_VARIABLE[wanted], parts[place]):
                raise fault(place, f"({wanted}) is {shown(parts[place])}, which Azure does not allow there")
        elif parts[place].lower() == wanted.lower():
            parts[place] = wanted
        else:
            raise fault(place, f"is {shown(parts[place])}, not {wanted}")
    if len(parts) > len(form):
        raise fault(len(form), f"({shown(parts[len(form)])}) is one too many")
    return parts


def identity_parts(resource_id: str) -> tuple[str, ...] | None:
    """Return the subscription, group and name; None if MIC skips an identity with this ID."""
    match = _MIC_IDENTITY.search(resource_id[:2000])
    return match.groups() if match else None


def node_trouble(node: str, provider_id: str) -> str | None:
    """Say why MIC cannot work with this node, if it cannot. An empty ID counts as a plain VM."""
    if not provider_id:
        return None
    match = _MIC_NODE.search(provider_id)
    if not match:
        return "which MIC cannot parse, so it never detaches identities there and its reconciliation fails"
    kind, name = match[3], match[4]
    if kind == "virtualMachineScaleSets":
        return None
    if kind.lower() == "virtualmachinescalesets":
        return "in which MIC misses the scale set, since virtualMachineScaleSets is in another letter case"
    if name.lower() != node.lower():
        return f"but MIC takes the node's name for the VM's, and so looks for {node} in place of {name}"
    return None
