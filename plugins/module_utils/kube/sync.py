# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Read, compare, write: the one place that knows check mode, and keeps the account of what was done."""

from __future__ import annotations

import base64
import copy
import json
import time
from collections.abc import Callable
from typing import Any, TypeVar, Union

from ..errors import KeelsonError
from .client import NAMESPACE, Client, Kind, locate
from .compare import covers, difference, merge, outline
from .objects import Object
from .rest import ATTEMPTS, ApiError, pause

OWNER_LABEL = "keelson.k3s/owner"
FIELDS = "keelson.k3s/fields"
_FIELDS_VERSION = 1
_MOST_DIFFS = 100

T = TypeVar("T")
Hidden = Union[bool, tuple[str, ...]]


class Session:
    """One run of a module. Read through `client`; write through ensure(), edit() and remove().

    Each write adds a line such as `created Service cattle-system/rancher` to `actions`, in check mode too.
    A Secret's values never reach the diff or an error; `secret=True` does the same for any other object,
    and a tuple for the keys that it names.
    """

    def __init__(self, client: Client, owner: str, check_mode: bool = False, diff: bool = False) -> None:
        self.client = client
        self.owner = owner
        self.check_mode = check_mode
        self.actions: list[str] = []
        self.warnings: list[str] = []
        self._diffs: list[dict[str, Any]] | None = [] if diff else None

    @property
    def selector(self) -> str:
        """The label selector for what this module created."""
        return f"{OWNER_LABEL}={self.owner}"

    def owns(self, live: Object) -> bool:
        return bool((live["metadata"].get("labels") or {}).get(OWNER_LABEL) == self.owner)

    def ensure(
        self,
        wanted: Object,
        secret: Hidden = False,
        recreate: bool = False,
        guard: Callable[[Object], None] | None = None,
    ) -> Object:
        """Create the object, or make it say all that `wanted` says. Return it as it is, or would be.

        Server defaults and others' keys are kept, a key that an earlier call set and this one omits is removed, and
        None removes any key. Only an object created here gets the owner's label. `recreate` deletes and creates when
        the API refuses to change an immutable field. `guard` sees the live object before each try, and may raise.
        """
        wanted = _with_data(wanted)
        kind, name, namespace = locate(wanted)
        secret = kind.name == "Secret" or secret
        fields = json.dumps(
            {"version": _FIELDS_VERSION, "set": _outline(wanted)}, sort_keys=True, separators=(",", ":")
        )
        noted = merge(wanted, {"metadata": {"annotations": {FIELDS: fields}}}, None)
        fresh = merge(merge({}, noted, None), {"metadata": {"labels": {OWNER_LABEL: self.owner}}}, None)

        def attempt() -> Object:
            live = self.client.get(kind, name, namespace)
            if live is None:
                return self._write("created", None, fresh, secret)
            if guard:
                guard(live)
            earlier = _earlier(live)
            if covers(live, wanted) and (earlier is None or covers(_outline(wanted), earlier)):
                return live
            try:
                return self._write("updated", live, merge(live, noted, earlier), secret)
            except ApiError as error:
                fixed = any(words in str(error) for words in ("immutable", "cannot change", "may not change"))
                if not (recreate and error.status == 422 and fixed):
                    raise
            self.remove(kind, name, namespace)
            return self._write("created", None, fresh, secret)

        return self._retry(attempt, kind.label(name, namespace))

    def ensure_namespace(self, name: str) -> None:
        live = self.ensure({"apiVersion": "v1", "kind": NAMESPACE.name, "metadata": {"name": name}})
        if live["metadata"].get("deletionTimestamp"):
            raise KeelsonError(f"The namespace {name} is being deleted; run this again when it has gone.")

    def edit(
        self,
        kind: Kind,
        name: str,
        namespace: str | None,
        change: Callable[[Object], object],
        verb: str = "updated",
        secret: bool = False,
        live: Object | None = None,
        subresource: str = "",
    ) -> Object | None:
        """Let `change` alter a copy of the object in place, and write it if it differs. Return None if it is gone.

        After a conflict, `change` is called again on a new read. `live` saves the first read, for an item of a list.
        """
        known = [live] if live else []

        def attempt() -> Object | None:
            before = known.pop() if known else self.client.get(kind, name, namespace)
            if before is None:
                return None
            after = copy.deepcopy(before)
            change(after)
            if after == before:
                return before
            return self._write(verb, before, after, secret or kind.name == "Secret", subresource)

        return self._retry(attempt, kind.label(name, namespace))

    def remove(self, kind: Kind, name: str, namespace: str | None = None, only_owned: bool = True) -> bool:
        """Ask for deletion, without waiting for finalizers. Return whether this call asked."""
        live = self.client.get(kind, name, namespace)
        if live is None or live["metadata"].get("deletionTimestamp") or (only_owned and not self.owns(live)):
            return False
        if not self.check_mode and not self.client.delete(kind, name, namespace, live["metadata"]["uid"]):
            return False
        self._note("deleted", kind.label(name, namespace), {"kind": kind.name, "metadata": {"name": name}}, None, False)
        return True

    def wait(self, not_ready_reason: Callable[[], str | None], timeout: float, what: str, interval: float = 1) -> None:
        """Poll until `not_ready_reason` returns None; else fail with its last words. Check mode waits for nothing."""
        deadline, delay = time.monotonic() + timeout, 0.05
        while not self.check_mode and (seen := not_ready_reason()) is not None:
            if time.monotonic() >= deadline:
                raise KeelsonError(f"Waited {timeout:g} s for {what}: {seen}")
            delay = min(2 * delay, interval)
            time.sleep(delay)

    def result(self) -> dict[str, Any]:
        """Return `changed` and `actions`, with `diff` and `warnings` where there are any."""
        extras = {"diff": self._diffs, "warnings": self.warnings}
        return {"changed": bool(self.actions), "actions": self.actions, **{k: v for k, v in extras.items() if v}}

    def _write(self, verb: str, before: Object | None, after: Object, secret: Hidden, subresource: str = "") -> Object:
        stored = after
        if not self.check_mode and before is None:
            stored = self.client.create(after, bool(secret))
        elif not self.check_mode:
            stored = self.client.replace(after, bool(secret), subresource)
        kind, name, namespace = locate(after)
        self._note(verb, kind.label(name, namespace), before, stored if before else after, secret)
        return stored

    def _note(self, verb: str, label: str, before: Object | None, after: Object | None, secret: Hidden) -> None:
        self.actions.append(f"{verb} {label}")
        if self._diffs is not None and len(self._diffs) < _MOST_DIFFS:
            old, new = difference(_without_bookkeeping(before), _without_bookkeeping(after), secret)
            self._diffs.append({"before_header": label, "after_header": label, "before": old or {}, "after": new or {}})

    def _retry(self, attempt: Callable[[], T], label: str) -> T:
        for number in range(1, 2 * ATTEMPTS + 1):
            try:
                return attempt()
            except ApiError as error:
                # 404: it vanished since the read, or its CRD is not served yet.
                if error.status not in (404, 409) or (error.status == 404 and number == ATTEMPTS):
                    raise
            pause(min(number - 1, 3))
        raise KeelsonError(f"Something else keeps changing {label}; stop that writer, or run this again later.")


def _outline(wanted: Object) -> Object:
    found: Object = outline({key: item for key, item in wanted.items() if key not in ("apiVersion", "kind")})
    return found


def _earlier(live: Object) -> Any:
    try:
        noted = json.loads(live["metadata"]["annotations"][FIELDS])
        return noted["set"] if noted["version"] == _FIELDS_VERSION else None
    except (KeyError, TypeError, ValueError):
        return None


def _with_data(wanted: Object) -> Object:
    """Return a Secret with its stringData as data, which is how the API stores it."""
    if "stringData" not in wanted:
        return wanted
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in wanted["stringData"].items()}
    rest = {key: item for key, item in wanted.items() if key != "stringData"}
    return {**rest, "data": {**wanted.get("data", {}), **encoded}}


def _without_bookkeeping(document: Object | None) -> Object | None:
    if document is None:
        return None
    return {**document, "metadata": merge(document["metadata"], {"resourceVersion": None, "generation": None}, None)}
