# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Objects that come, change and go: in an operator's words, and as a diff that holds no secret."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from ....module_utils.kube.objects import Object, dig
from ....module_utils.wording import diff, listed
from . import objects
from .objects import Identity
from .secrecy import HIDDEN, Hidden, Secrecy

# Of an object that is new. A CRD has thousands.
_MOST_LINES = 200
# Their heading says as much.
_HEADING = ("kind", "name", "namespace")
_ABSENT: Any = object()


@dataclass(frozen=True)
class Change:
    identity: Identity
    # None for an object that is not there.
    before: Object | None = field(repr=False)
    after: Object | None = field(repr=False)

    @property
    def label(self) -> str:
        _, kind, namespace, name = self.identity
        if kind == "HelmChart":
            return objects.label("chart", "" if namespace == "kube-system" else namespace, name)
        return objects.label(kind, namespace, name)


def between(before: dict[Identity, Object], after: dict[Identity, Object]) -> list[Change]:
    """Return the objects that are new or differ. What goes is told by the step that deletes it."""
    return [Change(key, before.get(key), item) for key, item in after.items() if before.get(key) != item]


def in_words(changes: Sequence[Change]) -> str:
    """Return the likes of "add Secret db in shop, change chart shop"."""
    added, changed = ([each.label for each in changes if bool(each.before) is was_there] for was_there in (False, True))
    return ", ".join(f"{verb} {listed(names, 3)}" for verb, names in (("add", added), ("change", changed)) if names)


def shown(changes: Sequence[Change], secrets: Iterable[str], others: Iterable[Object] = ()) -> dict[str, str]:
    """Return the diff of the fields that differ. It hides the `secrets`, and those that the `others` hold."""
    pairs = [(_opened(each.before), _opened(each.after)) for each in changes]
    secrecy = Secrecy(secrets, [*map(_opened, others), *(item for pair in pairs for item in pair)])
    before = after = ""
    for change, (old, new) in zip(changes, pairs):
        heading = f"# {objects.label(*change.identity[1:])}\n"
        if old is None:
            lines = _as_yaml(_masked(secrecy.hide(new))).splitlines(keepends=True)
            more = [f"# and {len(lines) - _MOST_LINES} more lines\n"] * (len(lines) > _MOST_LINES)
            after += "".join([heading, *lines[:_MOST_LINES], *more])
        else:
            same = "# Only comments or the order of keys differ.\n"
            left, right = map(_as_yaml, _differing(secrecy.hide(old), secrecy.hide(new))) if old != new else ("", same)
            before, after = before + heading + left, after + heading + right
    return diff("objects", before, after)


def _opened(item: Object | None) -> Object | None:
    """Return the object without what its heading says, and with a chart's values as a mapping in place of text."""
    if item is None:
        return None
    # That annotation is a copy of the whole object, with a Secret's data.
    metadata = {key: value for key, value in item["metadata"].items() if key not in _HEADING}
    if isinstance(notes := metadata.get("annotations"), dict):
        metadata["annotations"] = {
            key: it for key, it in notes.items() if not key.endswith(("/applied", "-configuration"))
        }
    item = {key: value for key, value in {**item, "metadata": metadata}.items() if value != {}}
    if isinstance(content := dig(item, "spec", "valuesContent"), str) and len(found := objects.values(content)) == 1:
        return {**item, "spec": {**item["spec"], "valuesContent": found[0]}}
    return item


def _differing(old: Any, new: Any) -> tuple[Any, Any]:
    """Return the parts of two values that differ. If either side of a part is hidden, both are."""
    if isinstance(old, dict) and isinstance(new, dict):
        keys = [key for key in {**new, **old} if old.get(key, _ABSENT) != new.get(key, _ABSENT)]
        pairs = {key: _differing(old.get(key, _ABSENT), new.get(key, _ABSENT)) for key in keys}
        name = {"name": _masked(new["name"])} if "name" in new else {}
        left, right = (
            {**name, **{key: it[side] for key, it in pairs.items() if it[side] is not _ABSENT}} for side in (0, 1)
        )
        return left, right
    if isinstance(old, (list, tuple)) and type(old) is type(new):
        items = _differing_items(old, new)
        return items if isinstance(old, list) else (_text(items[0]), _text(items[1]))
    if (isinstance(old, Hidden) or isinstance(new, Hidden)) and _ABSENT not in (old, new):
        return HIDDEN, "(hidden, changed)"
    return _masked(old), _masked(new)


def _differing_items(old: Sequence[Any], new: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    def spelled(items: Sequence[Any]) -> list[str]:
        return [json.dumps(each, sort_keys=True, default=vars) for each in items]

    left: list[Any] = []
    right: list[Any] = []
    for what, start, end, first, last in difflib.SequenceMatcher(None, spelled(old), spelled(new)).get_opcodes():
        if what != "equal":
            gone, come = old[start:end], new[first:last]
            pairs = [_differing(*pair) for pair in zip(gone, come)]
            left += [pair[0] for pair in pairs] + _masked(list(gone[len(pairs) :]))
            right += [pair[1] for pair in pairs] + _masked(list(come[len(pairs) :]))
    return left, right


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        items = list(map(_masked, value))
        return items if isinstance(value, list) else _text(items)
    return HIDDEN if isinstance(value, Hidden) else value


def _text(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _block(dumper: Any, text: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper: Any = type("WithBlocks", (getattr(yaml, "CSafeDumper", yaml.SafeDumper),), {})
_Dumper.add_representer(str, _block)


def _as_yaml(value: Any) -> str:
    return str(yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30))
