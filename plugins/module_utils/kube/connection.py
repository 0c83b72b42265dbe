# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""From the connection options, named as in kubernetes.core, to a Client. The only file that imports `kubernetes`."""

from __future__ import annotations

import base64
import copy
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ..errors import KeelsonError, NoAnswer
from ..transport import PARTIAL_CHAIN
from .client import Client
from .rest import Rest

_CONNECT_TIMEOUT, _READ_TIMEOUT = 5, 70  # the API itself gives up on a request after 60 s
_FILES = {"ca_cert": "ssl_ca_cert", "client_cert": "cert_file", "client_key": "key_file"}
_EMBEDDED = {"clusters": ("certificate-authority",), "users": ("client-certificate", "client-key")}


@contextmanager
def connect(options: Mapping[str, Any], use_proxy: bool = True, shown_as: str = "") -> Iterator[Client]:
    """Yield a client. `options` are any of module.CONNECTION, and `shown_as` names the server in messages."""
    try:
        import urllib3
        from kubernetes.client.rest import RESTClientObject
    except ImportError:
        raise KeelsonError(
            f"The Python package kubernetes is missing; install it with: {sys.executable} -m pip install kubernetes"
        ) from None

    with tempfile.TemporaryDirectory(prefix="keelson-") as private, warnings.catch_warnings():
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        settings = _settings(options, private)
        if not use_proxy:
            settings.proxy = None
        url = settings.host.rstrip("/")
        shown = shown_as or url
        pool = RESTClientObject(settings).pool_manager
        if settings.verify_ssl and settings.ssl_ca_cert:
            pool.connection_pool_kw["ssl_context"] = context = urllib3.util.ssl_.create_urllib3_context()
            context.verify_flags |= PARTIAL_CHAIN
        timeout = urllib3.Timeout(connect=_CONNECT_TIMEOUT, read=_READ_TIMEOUT)
        token = (options.get("api_key") or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise KeelsonError("api_key holds a line break or another character that no token has; paste it again.")

        def transport(
            method: str, path: str, headers: dict[str, str], body: bytes | None, _: bool
        ) -> tuple[int, str | None, bytes]:
            headers = {**headers, "User-Agent": "keelson-k3s"}
            for entry in settings.auth_settings().values():  # asked each time, since a plugin's token expires
                headers["Authorization"] = entry["value"].strip()
            if token:
                headers["Authorization"] = f"Bearer {token}"
            try:
                reply = pool.request(method, url + path, body=body, headers=headers, timeout=timeout, retries=False)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                raise _unreachable(shown, error) from None
            except ValueError:
                raise KeelsonError("The kubeconfig's token holds a line break; write it on one line.") from None
            return reply.status, reply.headers.get("Retry-After"), reply.data

        try:
            yield Client(Rest(shown, transport))
        finally:
            pool.clear()


def _settings(options: Mapping[str, Any], private: str) -> Any:
    from kubernetes import client, config

    settings = client.Configuration()
    source, context = options.get("kubeconfig"), (options.get("context") or "").strip() or None
    if isinstance(source, str):
        source = source.lstrip("\ufeff").strip()
    inline = isinstance(source, Mapping) or (isinstance(source, str) and ("\n" in source or source.startswith("{")))
    name = "The kubeconfig"
    try:
        if inline:
            config.load_kube_config_from_dict(_with_files(source, private), context, settings, persist_config=False)
        elif source and not isinstance(source, str):
            raise KeelsonError("kubeconfig is neither a path nor a mapping; give one of the two.")
        elif source or context or not options.get("host"):
            path = source or os.environ.get("KUBECONFIG") or "~/.kube/config"
            # What is not a path may be a kubeconfig in base64, which must not be shown.
            name = f"The kubeconfig {path}" if len(path) < 250 else name
            if not any(os.path.isfile(os.path.expanduser(each)) for each in path.split(os.pathsep)):
                raise KeelsonError(f"{name} does not exist where this task runs; set `kubeconfig` to one that does.")
            config.load_kube_config(path, context, settings, persist_config=False)
    except KeelsonError:
        raise
    except config.ConfigException as error:
        raise KeelsonError(f"{name} cannot be used: {' '.join(str(error).split()).rstrip('.')}.") from None
    except OSError as error:
        raise KeelsonError(f"{name} cannot be read: {error.strerror}.") from None
    except Exception:  # a parser's message would quote the text
        raise KeelsonError(f"{name} is not valid YAML in the form of a kubeconfig; copy it again.") from None

    if options.get("host"):
        host = options["host"].strip()
        settings.host = host if "://" in host else f"https://{host}"
    if options.get("validate_certs") is not None:
        settings.verify_ssl = options["validate_certs"]
    for option, attribute in _FILES.items():
        if options.get(option):
            if not os.path.isfile(options[option]):
                raise KeelsonError(f"{option} names no file where this task runs; give the path of a PEM file.")
            setattr(settings, attribute, options[option])
    return settings


def _with_files(source: Any, private: str) -> dict[str, Any]:
    """Move the kubeconfig's embedded keys to files in `private`. The library's own files would outlive an action."""
    import yaml

    document: dict[str, Any] = yaml.safe_load(source) if isinstance(source, str) else copy.deepcopy(dict(source))
    for section, keys in _EMBEDDED.items():
        for entry in document.get(section) or []:
            fields = entry.get(section[:-1]) or {}
            for key in keys:
                if fields.get(f"{key}-data"):
                    handle, fields[key] = tempfile.mkstemp(dir=private)
                    with open(handle, "wb") as file:
                        file.write(base64.b64decode(fields.pop(f"{key}-data")))
    return document


def _unreachable(url: str, error: Exception) -> NoAnswer:
    said = str(error).lower()
    api = f"The Kubernetes API at {url}"
    if "certificate verify failed" in said or "doesn't match" in said:
        why = "does not name that address" if "match" in said else "is not trusted, or has expired"
        return NoAnswer(f"{api} has a certificate that {why}; check the kubeconfig's server and CA.", lasting=True)
    if "alert" in said and ("certificate" in said or "unknown ca" in said):
        return NoAnswer(f"{api} refused the credentials; give a kubeconfig that is valid for it.", lasting=True)
    if "pem lib" in said or "key values mismatch" in said or "no certificate" in said:
        return NoAnswer(f"The certificates or the key for {url} are damaged; copy them again.", lasting=True)
    causes = {
        "resolve": "its name does not resolve",
        "not known": "its name does not resolve",
        "proxy": "the proxy did not pass the request on",
        "refused": "the connection was refused",
        "timed out": "it did not answer in time",
        "route": "there is no route to it",
        "unreachable": "there is no route to it",
        "ssl": "the TLS connection failed",
    }
    why = next((cause for word, cause in causes.items() if word in said), "the connection was lost")
    return NoAnswer(f"{api} is unreachable: {why}; check that it runs and that the address is right.")
