# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""HTTP inside the cluster: never through a proxy, and a failure says whether DNS, TCP or TLS is at fault."""

from __future__ import annotations

import base64
import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit

from .. import transport
from ..errors import NoAnswer

TIMEOUT = 5


def base_url(host: str, port: int, scheme: str = "https") -> str:
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def basic_auth(user: str, password: str) -> dict[str, str]:
    credentials = f"{user}:{password}".encode("utf-8", "surrogateescape")
    return {"Authorization": f"Basic {base64.b64encode(credentials).decode()}"}


def tls(ca_file: str | None = None, client: str | None = None) -> ssl.SSLContext:
    """Return a context that trusts `ca_file` under any name, or else anyone. `client` + .crt and .key is our pair."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
        else:
            context.verify_mode = ssl.CERT_NONE
        if client:
            context.load_cert_chain(f"{client}.crt", f"{client}.key")
    except OSError as error:
        files = " and ".join(filter(None, [ca_file, client and f"{client}.crt"]))
        raise NoAnswer(f"TLS: cannot load {files}: {error.strerror}") from None
    return context


def request(
    url: str,
    context: ssl.SSLContext | None = None,
    *,
    method: str = "GET",
    headers: Mapping[str, str] | None = None,
    body: bytes | None = None,
    timeout: float = TIMEOUT,
) -> tuple[int, bytes]:
    """Return the status and the body of the reply."""
    try:
        with transport.exchange(urlsplit(url), headers or {}, timeout, context, method=method, body=body) as response:
            return response.status, transport.read(response)
    except transport.StepFailed as failure:
        raise NoAnswer(str(failure).rstrip(".")) from None
