# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Renews the certificate on k3s's own port, which all servers share through a Secret.

k3s makes a new one as it starts, if told to. But once its API is up it prefers the Secret's, and so takes the old one
back. So the new one is caught from the cache in between, and written to the Secret, from which every server takes it.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
from typing import Any

from ...errors import KeelsonError
from ...files import remove_file, write_file
from .. import web
from ..api import Api
from ..profile import Profile
from . import certificates, x509

_SECRET = "/api/v1/namespaces/kube-system/secrets/k3s-serving"
_FORMAT = 1


class Listener:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._cache = f"{profile.data_dir}/{certificates.LISTENER}"
        self._note = f"{profile.data_dir}/server/keelson-listener.json"

    @property
    def pending(self) -> bool:
        return os.path.exists(self._note)

    def order(self, by_trigger: bool) -> None:
        """Have the next start make a new certificate.

        Without the cache it does too, but forgets names that it had learnt.
        """
        self._save({"old": _leaf_text(_load(self._cache)), "new": None})
        if by_trigger:
            write_file(f"{self._profile.tls_dir}/dynamic-cert-regenerate", "")
        else:
            remove_file(self._cache)

    def catch(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (note := self._noted()) and not note["new"]:
            cached = _load(self._cache)
            if _leaf_text(cached) != note["old"] and _end(cached) > time.time():
                self._save({**note, "new": cached})
            elif time.monotonic() >= deadline:
                return
            else:
                time.sleep(0.1)

    def share(self, peer_urls: list[str]) -> None:
        """Write the Secret through the first apiserver that answers. If none does, it stays pending."""
        self.catch(0)
        note = self._noted()
        if not (note and note["new"]):
            return
        profile = self._profile
        # The apiserver's inner port has another certificate than the one that may have just expired again.
        own = [profile.api_url, web.base_url(profile.local_address, profile.https_port + 1)]
        inner = own if profile.supervisor_port == profile.https_port else own[:1]
        for url in inner if profile.apiserver else peer_urls:
            with contextlib.suppress(KeelsonError):
                _publish(Api.as_admin(profile, url), note["old"], note["new"])
                self.forget()
                return

    def forget(self) -> None:
        remove_file(self._note)

    def _noted(self) -> dict[str, Any]:
        note = _load(self._note)
        return note if note.get("format") == _FORMAT else {}

    def _save(self, note: dict[str, Any]) -> None:
        write_file(self._note, json.dumps({**note, "format": _FORMAT}))


def _publish(api: Api, old: str | None, new: dict[str, Any]) -> None:
    secret = api.get(_SECRET)
    # Without the Secret, k3s makes it from the cache. One that another server has just renewed is as good as ours.
    if not secret or certificates.is_static(secret) or (_leaf_text(secret) != old and _end(secret) >= _end(new)):
        return
    annotations = new.get("metadata", {}).get("annotations") or {}
    api.send(
        "PUT", _SECRET, {**secret, "metadata": {**secret["metadata"], "annotations": annotations}, "data": new["data"]}
    )


def _load(path: str) -> dict[str, Any]:
    try:
        return certificates.listener_secret(path)
    except (FileNotFoundError, x509.Unreadable):
        return {}


def _leaf_text(secret: dict[str, Any]) -> str | None:
    data = secret.get("data")
    return data.get("tls.crt") if isinstance(data, dict) else None


def _end(secret: dict[str, Any]) -> int:
    try:
        return x509.chain(certificates.secret_part(secret, "tls.crt"))[0].not_after
    except x509.Unreadable:
        return 0
