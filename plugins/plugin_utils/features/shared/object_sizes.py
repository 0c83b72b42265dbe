# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The objects of a manifest that are too large for Kubernetes to store. Each size is one that it has at least."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ....module_utils.wording import size

_MIB = 1 << 20
# What etcd takes in a request unless it is told otherwise, and what the apiserver sends to any datastore.
ETCD_LIMIT, CLIENT_LIMIT = 3 * _MIB // 2, 2 * _MIB


@dataclass(frozen=True)
class Size:
    object: str
    bytes: int
    # The part of the object and its limit. Without one, it is the whole, whose limit is the datastore's.
    part: str = ""
    limit: int = 0

    def problem(self, file: str, datastore_limit: int) -> str | None:
        limit = self.limit or datastore_limit
        if self.bytes <= limit:
            return None
        return (
            f"{self.object} in {file} has {self.bytes:,} bytes{self.part and f' of {self.part}'}, and Kubernetes "
            f"stores at most {size(limit)}. Split it, or put the content in an image or a volume."
        )


def large(items: Iterable[dict[str, Any]]) -> list[Size]:
    """Return the sizes that are past the limit with some datastore."""
    return [each for item in items for each in _sizes(item) if each.bytes > (each.limit or ETCD_LIMIT)]


def _sizes(item: dict[str, Any]) -> Iterator[Size]:
    name, group = f"{item['kind']} {item['metadata']['name']}", item["apiVersion"].rpartition("/")[0]
    yield Size(name, _bytes(item["metadata"].get("annotations"), keys=True), "annotations", _MIB // 4)
    if not group and item["kind"] in ("ConfigMap", "Secret"):
        encoded, plain = ("data", "stringData") if item["kind"] == "Secret" else ("binaryData", "data")
        values = {key: len("".join(it.split()).rstrip("=")) * 3 // 4 for key, it in _texts(item.get(encoded))}
        values |= {key: _bytes(it) for key, it in _texts(item.get(plain))}
        yield Size(name, sum(values.values()), "data", _MIB)
        return
    if group == "helm.cattle.io":
        # k3s hands each to Helm in a ConfigMap or a Secret.
        for key, content in _texts(item.get("spec")):
            if key in ("valuesContent", "chartContent"):
                yield Size(name, _bytes(content), key, _MIB)
    # Kubernetes's own kinds are stored without their keys.
    yield Size(name, _bytes(item, keys="." in group and not group.endswith(".k8s.io")))


def _texts(value: Any) -> list[tuple[Any, str]]:
    return [(key, it) for key, it in value.items() if isinstance(it, str)] if isinstance(value, dict) else []


def _bytes(value: Any, keys: bool = False) -> int:
    total, left = 0, [value]
    while left:
        each = left.pop()
        if isinstance(each, str):
            total += len(each.encode(errors="replace"))
        elif isinstance(each, dict):
            left += [*each.values(), *(each if keys else ())]
        elif isinstance(each, list):
            left += each
    return total
