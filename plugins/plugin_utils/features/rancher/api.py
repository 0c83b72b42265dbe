# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Rancher's own /v3 API."""

from __future__ import annotations

import json
import os
import ssl
from collections.abc import Iterator
from urllib.parse import urlencode, urlsplit

from ....module_utils.download import proxy_for
from ....module_utils.errors import KeelsonError
from ....module_utils.kube.objects import Object
from ....module_utils.kube.rest import ApiError, pause
from ....module_utils.transport import StepFailed, Untrusted, exchange, read
from .settings import Import

_ATTEMPTS, _TIMEOUT, _MOST_BYTES = 5, 30, 64 << 20


class RancherApi:
    def __init__(self, settings: Import) -> None:
        self.url = settings.url
        self._token = settings.token
        context = ssl.create_default_context(cadata=settings.ca or None)
        # Python 3.13's stricter rules refuse many a private CA that Rancher's agents accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not settings.validate_certs:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self._context = context

    def request(self, method: str, path: str, act: str, body: Object | None = None) -> Object:
        """Send a request, and return its JSON. `act`, such as `list clusters`, stands in messages for the path."""
        try:
            document = json.loads(self._send(method, path, act, body, {"Authorization": f"Bearer {self._token}"}))
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise KeelsonError(f"{self.url} answers, but not as Rancher's API; check rancher_import_url.")
        return document

    def items(self, collection: str, **filters: str) -> Iterator[Object]:
        """List a collection. Rancher ignores a filter that it does not know, so the caller must check what it gets."""
        query, seen = urlencode({**filters, "limit": 200}), set()
        while query:
            if query in seen:
                raise KeelsonError(f"Rancher at {self.url} gives the same page of {collection} again and again.")
            seen.add(query)
            page = self.request("GET", f"/v3/{collection}?{query}", f"list {collection}")
            yield from page.get("data") or []
            # Only the query: behind a proxy, the link may name another host.
            query = urlsplit((page.get("pagination") or {}).get("next") or "").query

    def manifest(self, url: str) -> bytes:
        """Fetch the agent's manifest. Its path is itself the credential."""
        return self._send("GET", urlsplit(url).path, "give the agent's manifest", None, {}, quiet=True)

    def _send(
        self, method: str, path: str, act: str, body: Object | None, headers: dict[str, str], quiet: bool = False
    ) -> bytes:
        headers = {"Accept": "application/json", "Content-Type": "application/json", **headers}
        data = None if body is None else json.dumps(body).encode()
        target = urlsplit(self.url + path)
        proxy = proxy_for(target, os.environ)
        for attempt in range(1, _ATTEMPTS + 1):
            failure: KeelsonError
            try:
                with exchange(target, headers, _TIMEOUT, self._context, proxy, method=method, body=data) as reply:
                    if 200 <= reply.status < 300:
                        return read(reply, _MOST_BYTES)
                    failure = self._refusal(reply.status, b"" if quiet else read(reply, 1 << 16), act)
                if reply.status != 429 and reply.status < 500:
                    break
            except Untrusted as error:
                raise KeelsonError(f"{str(error).rstrip('.')}; give its CA as rancher_import_ca.") from None
            except StepFailed as error:
                failure = KeelsonError(f"Rancher at {self.url} is unreachable from the controller. {error}")
                if attempt >= 2:
                    break
            if attempt < _ATTEMPTS:
                pause(attempt)
        raise failure

    def _refusal(self, status: int, reply: bytes, act: str) -> ApiError:
        try:
            document = json.loads(reply)
            code, said = str(document.get("code", "")), " ".join(str(document.get("message", "")).split())
        except (ValueError, AttributeError):
            code = said = ""
        if status == 401:
            message = f"Rancher at {self.url} refused rancher_import_token; make a new API token, with no scope."
        elif status == 403:
            message = f"The user of rancher_import_token may not {act}; grant that in Rancher, or use another token."
        elif status < 400:
            message = f"{self.url} redirects elsewhere ({status}); set rancher_import_url to Rancher's own address."
        else:
            detail = f"{status} {code}: {said[:300].rstrip('.')}".rstrip(": ")
            message = f"Rancher at {self.url} would not {act} ({detail})."
        return ApiError(status, code, message.replace(self._token.partition(":")[2], "(hidden)"))
