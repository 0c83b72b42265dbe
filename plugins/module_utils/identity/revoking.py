# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds where a default would take an identity from pods although the input may not mean that."""

from __future__ import annotations

from ..kube.client import Client
from ..kube.objects import Key, Object, dig, key, label, ref
from ..wording import listed
from . import crds
from .inspection import take_snapshot
from .matching import Matcher
from .migration import templates
from .wanted import Wanted


def unlisted(wanted: Wanted, pruned: list[Object]) -> list[str]:
    """Refuse to prune everything unasked, since variables that were not loaded look just like that."""
    if wanted.prune is not None or wanted.objects or not pruned:
        return []
    names = listed([f"{each['kind']} {ref(each)}" for each in pruned])
    return [
        f"No identity, binding or exception is listed, so the role would remove {names}. Check that their variables "
        "are loaded. Set mic_identity_prune to true to remove them, or to false to keep them."
    ]


def shared(client: Client, wanted: Wanted, live: list[Object], kept: list[Object]) -> list[str]:
    """Refuse to confine, by default, an open identity that workloads of other namespaces have and are to keep."""
    closing = {
        key(each)
        for each in live
        if each["kind"] == crds.IDENTITY
        and key(each) in wanted.confined_by_default
        and dig(each, "metadata", "annotations", crds.BEHAVIOR) != "namespaced"
    }
    if not closing or (wanted.deploy and wanted.options["force_namespaced"]):
        return []
    snapshot, _ = take_snapshot(client, None)
    staying = {_route(each) for each in (*wanted.objects, *kept) if each["kind"] == crds.BINDING}
    bindings = [each for each in snapshot.bindings if _route(each) in staying]
    matcher = Matcher(snapshot.identities, bindings, snapshot.force_namespaced)
    users: dict[Key, list[str]] = {}
    for (namespace, name, kind), template in sorted(dict(templates(snapshot)).items()):
        for grant in matcher.match(namespace, label(template, crds.POD_LABEL)):
            if key(grant.identity) in closing and key(grant.identity)[0] != namespace:
                users.setdefault(key(grant.identity), []).append(f"{kind} {namespace}/{name}")
    return [
        f"The identity {namespace}/{name} would be confined to its namespace, and so be taken from {listed(names)}. "
        "Give it `namespaced: true` to do that, or `namespaced: false` to let every namespace claim it."
        for (namespace, name), names in sorted(users.items())
    ]


def _route(binding: Object) -> tuple[str, str, str]:
    """Return which identity a binding gives to which label."""
    return key(binding)[0], dig(binding, "spec", "azureIdentity"), dig(binding, "spec", "selector")
