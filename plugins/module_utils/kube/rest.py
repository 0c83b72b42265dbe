# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Requests to the Kubernetes API by path, from a node or the controller: paging, patches, retries and errors."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from ..errors import KeelsonError, NoAnswer
from .objects import Object, key

# (method, path, headers, body, whether one object is read) -> (status, Retry-After header, body). Raises NoAnswer.
Transport = Callable[[str, str, dict[str, str], "bytes | None", bool], "tuple[int, str | None, bytes]"]

ATTEMPTS = 6
PAGE = 500
_VERBS = {"GET": "read", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}
_JSON = "application/json"
_ANY = f"{_JSON}, */*"
_METADATA = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class ApiError(KeelsonError):
    """The API said no. `reason` is its own word for it, such as Conflict or AlreadyExists."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


def is_transient(error: KeelsonError) -> bool:
    """Return whether a later try may well succeed."""
    if isinstance(error, ApiError):
        return error.status in (409, 429) or error.status >= 500
    return isinstance(error, NoAnswer) and not error.lasting


def pause(attempt: int) -> None:
    """Sleep before a retry, with jitter, so that two writers who collide do not collide again."""
    time.sleep(min(0.1 * 2**attempt, 3) * random.uniform(0.5, 1))


class Rest:
    """One apiserver. In errors, `what` names the object in place of its path."""

    attempts = ATTEMPTS
    # Whether the user chose the credentials, and so can be advised to give others.
    has_kubeconfig = True

    def __init__(self, url: str, transport: Transport) -> None:
        self.url = url
        self.transport = transport

    def send(self, method: str, path: str, body: Any = None, what: str = "", quiet: bool = False) -> Object:
        """Send a request, and return the reply.

        A PATCH is a merge patch. `quiet` leaves out the API's words, which may quote a value.
        """
        quiet = quiet or (body is not None and "/secrets" in path)
        return self._document(self._exchange(method, path, _act(_VERBS[method], what, path), body, quiet=quiet))

    def get(self, path: str, what: str = "") -> Object | None:
        """Return the object, or None if it or its CRD is not there."""
        try:
            return self._document(self._exchange("GET", path, _act("read", what, path), single=True))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def text(self, path: str, what: str = "") -> str:
        """Return a reply that is not JSON, such as a pod's log. It is asked for only once."""
        return self._exchange("GET", path, _act("read", what, path), retry=False).decode(errors="replace")

    def items(
        self, path: str, query: str = "", *, only_metadata: bool = False, missing_ok: bool = False, what: str = ""
    ) -> Iterator[Object]:
        """Yield each object once, a page at a time. With `missing_ok`, a kind that is not served has none."""
        act, accept = _act("list", what, path), _METADATA if only_metadata else _ANY
        seen: set[tuple[str, str]] = set()
        marker, restarts = "", 0
        while True:
            address = "&".join(filter(None, [f"{path}?limit={PAGE}", query, marker and f"continue={quote(marker)}"]))
            try:
                page = self._document(self._exchange("GET", address, act, accept=accept))
            except ApiError as error:
                if error.status == 404 and missing_ok:
                    return
                if error.status != 410 or restarts == ATTEMPTS:
                    raise
                # The datastore was compacted while the caller worked through a page.
                marker, restarts = "", restarts + 1
                continue
            for item in page.get("items") or []:
                if (name := key(item)) not in seen:
                    seen.add(name)
                    yield item
            if not (marker := page["metadata"].get("continue")):
                return

    def delete(self, path: str, what: str = "", *, uid: str | None = None, cascade: bool = False) -> bool:
        """Delete an object, and return whether it was there. With `uid`, a newer one of the same name is spared.

        `cascade` deletes what it owns even where that is not the kind's default, as with a Job's pods.
        """
        options: Object = {"propagationPolicy": "Background"} if cascade else {}
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            # With a body, even an empty one, the API would ignore the options in the path's query.
            self.send("DELETE", path, options or None, what)
        except ApiError as error:
            if error.status == 404 or (uid and error.status == 409):
                return False
            raise
        return True

    def _document(self, reply: bytes) -> Object:
        document = _parse(reply)
        if document is None:
            raise KeelsonError(f"{self.url} answers, but not as a Kubernetes API; check the server's address.")
        return document

    def _exchange(
        self,
        method: str,
        path: str,
        act: str,
        body: Any = None,
        *,
        accept: str = _ANY,
        quiet: bool = False,
        single: bool = False,
        retry: bool = True,
    ) -> bytes:
        headers = {"Accept": accept, "Content-Type": "application/merge-patch+json" if method == "PATCH" else _JSON}
        data = None if body is None else json.dumps(body).encode()
        attempt, attempts = 0, self.attempts if retry else 1
        while True:
            attempt += 1
            try:
                status, retry_after, reply = self.transport(method, path, headers, data, single)
            except NoAnswer as error:
                if error.lasting or attempt >= min(attempts, 3):
                    raise
                pause(attempt)
                continue
            if status < 300:
                return reply
            if attempt >= attempts or not (status == 429 or status >= 500):
                raise self._refusal(status, reply, act, quiet)
            if retry_after and retry_after.isdecimal():
                time.sleep(min(int(retry_after), 10))
            else:
                pause(attempt)

    def _refusal(self, status: int, body: bytes, act: str, quiet: bool) -> ApiError:
        # While it starts, k3s answers in a line of plain text. A proxy's page of HTML is not shown.
        reply = _parse(body) or {"message": "" if b"<" in body else body[:200].decode(errors="replace")}
        said = " ".join(str(reply.get("message") or "").split()).rstrip(".")
        api = f"The Kubernetes API at {self.url}"
        if self.has_kubeconfig and status == 401:
            message = f"{api} refused the credentials; give a kubeconfig or token that is valid for this cluster."
        elif self.has_kubeconfig and status == 403 and " cannot " in said and 'User "' in said:
            user = said.partition('User "')[2].partition('"')[0]
            message = f"The user {user} may not {act}; grant that permission, or use an administrator's kubeconfig."
        else:
            if quiet:
                causes = (reply.get("details") or {}).get("causes") or []
                said = ", ".join(f"{each.get('field')} ({each.get('reason')})" for each in causes)
            message = f"{api} would not {act}: {said[:600] or reply.get('reason') or 'no reason given'} ({status})."
        return ApiError(status, str(reply.get("reason") or ""), message)


def _act(verb: str, what: str, path: str) -> str:
    return f"{verb} {what or path.partition('?')[0]}"


def _parse(reply: bytes) -> Object | None:
    try:
        document = json.loads(reply)
    except ValueError:
        return None
    return document if isinstance(document, dict) else None
