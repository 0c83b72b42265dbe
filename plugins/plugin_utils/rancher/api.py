"""Rancher's own /v3 API."""

from __future__ import annotations

import http.client
import json
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlencode, urlsplit

from ...module_utils.errors import KeelsonError
from ...module_utils.kube.client import ApiError, Object, pause
from .settings import Import

_ATTEMPTS, _TIMEOUT, _MOST_BYTES = 5, 30, 64 << 20


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """The token would go wherever the redirect leads."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


class RancherApi:
    def __init__(self, settings: Import) -> None:
        self.url = settings.url
        self._token = settings.token
        context = ssl.create_default_context(cadata=settings.ca or None)
        # Python 3.13's stricter rules refuse many a private CA that Rancher's agents accept.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if not settings.validate_certs:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        self._opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=context))

    def request(self, method: str, path: str, act: str, body: Object | None = None) -> Object:
        """`act`, such as `list clusters`, stands in messages for the path."""
        try:
            document = json.loads(self._send(method, path, act, body, {"Authorization": f"Bearer {self._token}"}))
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise KeelsonError(f"{self.url} answers, but not as Rancher's API; check rancher_import_url.")
        return document

    def items(self, collection: str, **filters: str) -> Iterator[Object]:
        """Rancher ignores a filter that it does not know, so the caller must check what it gets."""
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
        """The path is itself the credential."""
        return self._send("GET", urlsplit(url).path, "give the agent's manifest", None, {}, quiet=True)

    def _send(
        self, method: str, path: str, act: str, body: Object | None, headers: dict[str, str], quiet: bool = False
    ) -> bytes:
        headers = {"Accept": "application/json", "Content-Type": "application/json", **headers}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        for attempt in range(1, _ATTEMPTS + 1):
            failure: KeelsonError
            try:
                with self._opener.open(request, timeout=_TIMEOUT) as reply:
                    return bytes(reply.read(_MOST_BYTES))
            except urllib.error.HTTPError as error:
                with error:
                    failure = self._refusal(error.code, b"" if quiet else error.read(1 << 16), act)
                if error.code != 429 and error.code < 500:
                    break
            except (OSError, http.client.HTTPException) as error:
                cause = getattr(error, "reason", error)
                if isinstance(cause, ssl.SSLCertVerificationError):
                    raise KeelsonError(
                        f"The certificate of {self.url} is not trusted ({cause.verify_message.rstrip('.')}); "
                        "give its CA as rancher_import_ca."
                    ) from None
                why = getattr(cause, "strerror", None) or type(cause).__name__
                failure = KeelsonError(f"Rancher at {self.url} is unreachable from the controller ({why}).")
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
