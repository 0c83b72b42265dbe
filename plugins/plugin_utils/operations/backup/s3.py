# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A bucket of backups, reached from the controller."""

from __future__ import annotations

import base64
import contextlib
import importlib
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ....module_utils.download import redact
from ....module_utils.errors import KeelsonError
from ....module_utils.parse import flag, text
from ....module_utils.replies import Listing
from ....module_utils.structured import structure
from ...inventory.table import TABLE
from ...model.node import Node

_AMAZON = "s3.amazonaws.com"
_CREDENTIALS = ("access_key", "secret_key", "session_token")
_TRUST = ("ca_file", "ca", "skip_ssl_verify")
_SHARED_WITH_K3S = ("endpoint", "region", *_CREDENTIALS, "bucket_lookup_type")
_KEYS = TABLE["k3s_backup_s3"].keys
# k3s's words, and boto3's.
_ADDRESSING = {"auto": "auto", "dns": "virtual", "path": "path"}
_ADVICE = {
    "NoSuchBucket": "The bucket does not exist. Create it, or correct its name.",
    "InvalidAccessKeyId": "The access key is not known there. Check access_key and endpoint in k3s_backup_s3.",
    "SignatureDoesNotMatch": "The secret key is wrong. Check k3s_backup_s3.",
    "AccessDenied": "These credentials may not do that. They need to list, get and put, and to delete for pruning.",
    "NoCredentialsError": "No credentials were found. Set access_key and secret_key in k3s_backup_s3.",
    "SSLError": "TLS: the endpoint is not trusted. Give its CA as ca_file in k3s_backup_s3, or write http:// for none.",
    "EndpointConnectionError": "DNS or TCP: the controller cannot reach the endpoint.",
    "ConnectTimeoutError": "TCP: the endpoint does not answer the controller.",
    "PermanentRedirect": "The bucket is in another region. Set region in k3s_backup_s3.",
}


class _Denied(KeelsonError):
    """The credentials are good, but their policy forbids the request."""


def for_server(given: Any, server: Node) -> dict[str, str]:
    """Return the settings for this server's backups. An adopted server may name its endpoint only on its disk."""
    config = server.wanted.config
    if not (config.get("etcd-s3-endpoint") or config.get("etcd-s3-config-secret")):
        config = {**server.on_disk, **config}
    return settings(given, config, server.survey["token_files"])


def settings(
    given: Any, server_config: Mapping[str, Any], files: Mapping[str, str | None] | None = None
) -> dict[str, str]:
    """Merge k3s_backup_s3 over the server's `etcd-s3-*` keys. Another endpoint than the server's inherits nothing."""
    own, inherited = _read_own(given), _read_server(server_config, files or {})
    if "endpoint" in own and _host(own["endpoint"]) != _host(inherited.get("endpoint", _AMAZON)):
        inherited = {}
    replaced = [key for together in (_CREDENTIALS, _TRUST) if own.keys() & set(together) for key in together]
    merged = {**{key: value for key, value in inherited.items() if key not in replaced}, **own}
    if ("access_key" in merged) != ("secret_key" in merged):
        raise KeelsonError("S3 needs both access_key and secret_key, or neither. Set them in k3s_backup_s3.")
    named = merged.get("endpoint") or os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    if not named and text(server_config.get("etcd-s3-config-secret")):
        raise KeelsonError(
            "k3s has its S3 endpoint in the Secret of etcd-s3-config-secret, which is not read, so Amazon would be "
            f"used in its place. Set endpoint in k3s_backup_s3; for Amazon, write {_AMAZON}."
        )
    return merged


def _read_own(given: Any) -> dict[str, str]:
    given = structure(given, "k3s_backup_s3") or {}
    if not isinstance(given, Mapping):
        raise KeelsonError(f"k3s_backup_s3 is not a mapping. Its keys are {', '.join(_KEYS)}.")
    own = {text(key).lower().replace("-", "_"): text(value) for key, value in given.items()}
    for key in own.keys() - set(_KEYS):
        raise KeelsonError(f"k3s_backup_s3 has the key {key[:20]!r}. Its keys are {', '.join(_KEYS)}.")
    own = {key: value for key, value in own.items() if value}
    if "endpoint" in own and "://" not in own["endpoint"]:
        own["endpoint"] = f"https://{own['endpoint']}"
    if own.get("bucket_lookup_type", "auto").lower() not in _ADDRESSING:
        raise KeelsonError("The bucket_lookup_type of k3s_backup_s3 is none of auto, dns and path.")
    if "ca_file" in own:
        own["ca_file"] = os.path.expanduser(own["ca_file"])
        if not os.path.isfile(own["ca_file"]):
            raise KeelsonError(f"The ca_file of k3s_backup_s3, {own['ca_file']}, is not on the controller.")
    return own


def _read_server(config: Mapping[str, Any], files: Mapping[str, str | None]) -> dict[str, str]:
    found = {key: text(config.get(f"etcd-s3-{key.replace('_', '-')}")) for key in _SHARED_WITH_K3S}
    if found["endpoint"] and "://" not in found["endpoint"]:
        scheme = "http" if flag(config.get("etcd-s3-insecure"), "etcd-s3-insecure") else "https"
        found["endpoint"] = f"{scheme}://{found['endpoint']}"
    if flag(config.get("etcd-s3-skip-ssl-verify"), "etcd-s3-skip-ssl-verify"):
        found["skip_ssl_verify"] = "true"
    # Each word of this key is certificates in base64, or else a path on the server.
    certificates = []
    for word in text(config.get("etcd-s3-endpoint-ca")).split():
        certificates.append(files.get(word) or "")
        with contextlib.suppress(ValueError):
            certificates.append(base64.b64decode(word, validate=True).decode("ascii"))
    found["ca"] = "\n".join(each for each in certificates if "-----BEGIN CERTIFICATE-----" in each)
    return {key: value for key, value in found.items() if value}


def _host(endpoint: str) -> str:
    return endpoint.lower().rpartition("://")[2].rstrip("/").removesuffix(":443")


class Bucket:
    def __init__(self, name: str, options: Mapping[str, str]) -> None:
        try:
            boto3, botocore = importlib.import_module("boto3"), importlib.import_module("botocore")
        except ImportError:
            raise KeelsonError(
                f"S3 needs a Python package on the controller: {sys.executable} -m pip install boto3"
            ) from None
        if sys.platform == "darwin":
            # With no variable that ends in _proxy, urllib asks the system, and that crashes Ansible's forked worker.
            os.environ.setdefault("keelson_proxy", "none")
        endpoint = options.get("endpoint", "")
        self._name = name
        self._where = f"s3://{name}" + (f" at {redact(endpoint)}" if endpoint else "")
        # Like k3s, take Alibaba's servers for ones that know only virtual hosts.
        addressing = _ADDRESSING.get(options.get("bucket_lookup_type", "").lower(), "auto")
        addressing = "virtual" if addressing == "auto" and "aliyun" in endpoint else addressing
        wanted = {
            "connect_timeout": 10,
            "retries": {"mode": "standard", "total_max_attempts": 3},
            "s3": None if addressing == "auto" else {"addressing_style": addressing},
            "ignore_configured_endpoint_urls": bool(endpoint) or None,
            # Many servers other than Amazon's reject its newer checksums; the backup is read back in any case.
            "request_checksum_calculation": "when_required",
            "response_checksum_validation": "when_required",
        }
        config = botocore.config.Config
        with self._explained("use"):
            self._client = boto3.session.Session().client(
                "s3",
                # Amazon's global name serves one region only. Without it, boto3 finds the bucket's.
                endpoint_url=endpoint if _host(endpoint) not in ("", _AMAZON) else None,
                region_name=options.get("region"),
                aws_access_key_id=options.get("access_key"),
                aws_secret_access_key=options.get("secret_key"),
                aws_session_token=options.get("session_token"),
                verify=self._trust(options),
                config=config(**{key: value for key, value in wanted.items() if key in config.OPTION_DEFAULTS}),
            )
        # A bucket with Object Lock takes no upload without a checksum, and every server knows this one.
        for upload in ("PutObject", "UploadPart"):
            self._client.meta.events.register(f"before-call.s3.{upload}", botocore.utils.conditionally_calculate_md5)

    def _trust(self, options: Mapping[str, str]) -> str | bool | None:
        """Return boto3's `verify`, which takes certificates only from a file."""
        if "skip_ssl_verify" in options:
            return False
        if "ca" not in options:
            return options.get("ca_file")
        self._ca = tempfile.NamedTemporaryFile(suffix=".pem", buffering=0)  # noqa: SIM115 - lasts as long as the client
        self._ca.write(options["ca"].encode())
        return self._ca.name

    def look(self, path: str) -> Listing:
        # A policy that allows only the prefix `FOLDER/*` denies this question about FOLDER itself.
        with contextlib.suppress(_Denied), self._explained("list"):
            exact = self._client.list_objects_v2(Bucket=self._name, Prefix=path, MaxKeys=1).get("Contents", [])
            if exact and exact[0]["Key"] == path:
                return {"is_file": True, "names": None}
        with self._explained("list"):
            prefix = f"{path}/" if path else ""
            pages = self._client.get_paginator("list_objects_v2").paginate(
                Bucket=self._name, Prefix=prefix, Delimiter="/"
            )
            names = [each["Key"][len(prefix) :] for page in pages for each in page.get("Contents", [])]
        return {"is_file": False, "names": names or None}

    def put(self, source: str, path: str) -> None:
        with self._explained(f"write {path} to"), open(source, "rb") as file:
            self._client.upload_fileobj(file, self._name, path)

    def get(self, path: str, target: str) -> None:
        with self._explained(f"read {path} from"), open(target, "wb") as file:
            self._client.download_fileobj(self._name, path, file)

    def remove(self, path: str) -> None:
        with self._explained(f"delete {path} from"):
            self._client.delete_object(Bucket=self._name, Key=path)

    @contextlib.contextmanager
    def _explained(self, doing: str) -> Iterator[None]:
        """Turn boto3's errors into KeelsonError.

        Only the code is shown: the text can quote the request's credentials.
        """
        try:
            yield
        except Exception as error:  # boto3's errors have no common base
            code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code") or type(error).__name__
            meaning = "AccessDenied" if code == "403" else code  # the answer to HEAD has no body to name it in
            advice = _ADVICE.get(meaning) or getattr(error, "strerror", None) or "Check k3s_backup_s3."
            kind = _Denied if meaning == "AccessDenied" else KeelsonError
            raise kind(f"Could not {doing} {self._where} ({code}). {advice}") from None


class BucketFiles(Bucket):
    """A restic repository under a prefix of the bucket."""

    def __init__(self, name: str, options: Mapping[str, str], prefix: str) -> None:
        super().__init__(name, options)
        self._prefix = prefix
        # A restore reads a file in many parts. No file ever changes.
        self._sizes: dict[str, int] = {}

    def size(self, name: str) -> int | None:
        if name not in self._sizes:
            self._sizes.update(self._list(name))
        return self._sizes.get(name)

    def sizes(self, kind: str) -> dict[str, int]:
        return {name.rpartition("/")[2]: size for name, size in self._list(f"{kind}/").items()}

    def _list(self, start: str) -> dict[str, int]:
        with self._explained("list"):
            pages = self._client.get_paginator("list_objects_v2")
            found = pages.paginate(Bucket=self._name, Prefix=f"{self._prefix}/{start}").search("Contents[]")
            return {each["Key"].removeprefix(f"{self._prefix}/"): each["Size"] for each in found if each}

    def read(self, name: str, start: int, length: int) -> bytes:
        with self._explained("read a volume from"):
            span = f"bytes={start}-{start + length - 1}"
            reply = self._client.get_object(Bucket=self._name, Key=f"{self._prefix}/{name}", Range=span)
            return bytes(reply["Body"].read())

    def write(self, name: str, chunks: Iterable[bytes]) -> None:
        body = b"".join(chunks)
        with self._explained("write a volume to"):
            self._client.put_object(Bucket=self._name, Key=f"{self._prefix}/{name}", Body=body)

    def remove(self, path: str) -> None:
        self._sizes.pop(path, None)
        try:
            super().remove(f"{self._prefix}/{path}")
        except _Denied:
            # A backup needs no right to delete. The locks that then stay hold up only a prune, which does.
            if not path.startswith("locks/"):
                raise
