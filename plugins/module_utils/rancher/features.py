# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Rancher's feature flags, and the rules that its start-up applies to them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from ..errors import KeelsonError
from ..kube.client import CRD
from ..kube.objects import Object
from ..kube.sync import Session
from ..parse import truth
from ..wording import closest
from .feature_table import AT_START_ONLY, KNOWN, lacks
from .kinds import CLUSTER, FEATURE
from .semver import SemVer

MCM = "multi-cluster-management"


def parse(given: Any, option: str = "features") -> dict[str, bool]:
    """Read a mapping, Rancher's own `a=true,b=false`, or a list of such items."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        text = ",".join(map(str, given)) if isinstance(given, list) else "" if given is None else str(given)
        items = [item for item in re.split(r"[,\n]", text.lstrip("\ufeff")) if item.strip()]
        pairs = [item.partition("=")[::2] for item in items]
    found: dict[str, bool] = {}
    for key, word in pairs:
        name, value = str(key).strip().lower().replace("_", "-"), truth(word)
        if value is None or not re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", name):
            item = f"{str(key).strip()}={str(word).strip()}"[:80]
            raise KeelsonError(f"{option} holds {item!r}. Write each feature like fleet=true, or as a mapping.")
        if found.setdefault(name, value) != value:
            raise KeelsonError(f"{option} turns {name} both on and off. Keep one.")
    return found


def check_names(wanted: Collection[str], present: Collection[str]) -> None:
    """Refuse a name that has no object and that no Rancher is known to have."""
    known = {*present, *KNOWN}
    for name in wanted:
        if name not in known:
            close = closest(name, known, 0.6)
            hint = f"Did you mean {close}?" if close else f"It has: {', '.join(sorted(present or KNOWN))}."
            raise KeelsonError(f"This Rancher has no feature {name}. {hint}")


def doubts(wanted: Collection[str], version: SemVer | None) -> list[str]:
    """Return warnings from the table alone, for when Rancher is not there to ask."""
    found = []
    for name in wanted:
        if name not in KNOWN:
            hint = f" Did you mean {close}?" if (close := closest(name, KNOWN, 0.8)) else ""
            found.append(f"The feature {name} is not known, and is refused unless this Rancher has it.{hint}")
        elif version and lacks(version, name):
            found.append(f"Rancher {version} has no feature {name}, so it has no effect. Remove it.")
    return found


def argument(wanted: Mapping[str, bool]) -> str:
    """Write features as CATTLE_FEATURES takes them."""
    return ",".join(f"{name}={str(on).lower()}" for name, on in sorted(wanted.items()))


def read(session: Session) -> dict[str, Object] | None:
    """Return the Features by name, or None if there is no Feature CRD."""
    found = {each["metadata"]["name"]: each for each in session.client.items(FEATURE)}
    return found if found or session.client.serves(FEATURE) else None


def apply(session: Session, live: dict[str, Object] | None, wanted: dict[str, bool]) -> None:
    if live is None:
        if wanted:
            session.warnings.append(
                "The features were not set: the CRD features.management.cattle.io is missing, so Rancher has not "
                "started on this cluster yet. Run this again when it has."
            )
        return
    values: dict[str, bool | None] = {}
    for name, value in wanted.items():
        locked = _locked(live.get(name))
        if name in AT_START_ONLY and name not in live:
            session.warnings.append(f"The feature {name} has no object; Rancher reads it only from CATTLE_FEATURES.")
        elif locked is None:
            values[name] = value
            if name not in live and MCM in live:
                session.warnings.append(f"This Rancher has not made the feature {name}, so it may have no effect.")
        elif locked != value:
            session.warnings.append(f"The feature {name} is locked to {str(locked).lower()}, and so was left alone.")

    forced = _forced(session, live, values)
    for name, why in forced.items():
        if values.get(name) is False:
            session.warnings.append(f"The feature {name} stays on, because {why}.")
        values[name] = True
    if "legacy" not in live and (live or values):
        # Features without this one mark a Rancher from before 2.6, for which it is turned on. A new one needs a blank.
        values.setdefault("legacy", True if live else None)
    for name in sorted(values, key=lambda each: each != "legacy"):
        _set(session, name, values[name], live.get(name))
    if "rke2" in forced:
        subresource = "status" if session.client.serves(FEATURE, "status") else ""
        session.edit(FEATURE, "rke2", None, _lock_on, "locked", subresource=subresource)


def _forced(session: Session, live: dict[str, Object], values: dict[str, bool | None]) -> dict[str, str]:
    """Return the features that would be off and must be on, each with the reason."""

    def chosen(name: str) -> bool | None:
        return values.get(name, ((live.get(name) or {}).get("spec") or {}).get("value"))

    def effective(name: str) -> bool:
        default = ((live.get(name) or {}).get("status") or {}).get("default", True)
        return next(value for value in (_locked(live.get(name)), chosen(name), default, True) if value is not None)

    forced = {}
    if chosen(MCM) is False and session.client.get(CRD, "nodes.management.cattle.io"):
        forced[MCM] = "this Rancher has managed clusters before"
    if chosen("rke2") is False and any(map(_provisioned, session.client.items(CLUSTER))):
        forced["rke2"] = "clusters that it provisioned exist"
    if (effective(MCM) or (MCM in forced and _locked(live.get(MCM)) is None)) and not effective("fleet"):
        forced["fleet"] = f"{MCM} needs it"
    return {name: why for name, why in forced.items() if _locked(live.get(name)) is None}


def _provisioned(cluster: Object) -> bool:
    administrated = (cluster["metadata"].get("annotations") or {}).get("provisioning.cattle.io/administrated")
    return administrated == "true" and (cluster.get("status") or {}).get("driver", "") in ("", "imported")


def _locked(feature: Object | None) -> bool | None:
    locked: bool | None = ((feature or {}).get("status") or {}).get("lockedValue")
    return locked


def _lock_on(feature: Object) -> None:
    feature["status"] = {**(feature.get("status") or {}), "lockedValue": True}


def _set(session: Session, name: str, value: bool | None, live: Object | None) -> None:
    def change(feature: Object) -> None:
        if _locked(feature) is None:
            feature["spec"] = {**(feature.get("spec") or {}), "value": value}

    if live:
        session.edit(FEATURE, name, None, change, "turned on" if value else "turned off", live=live)
    else:
        spec = {} if value is None else {"value": value}
        session.ensure({"apiVersion": FEATURE.api_version, "kind": "Feature", "metadata": {"name": name}, "spec": spec})
