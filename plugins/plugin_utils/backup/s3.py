"""A bucket of backups, reached from the controller."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils.download import redact
from ...module_utils.errors import KeelsonError
from ...module_utils.parse import flag, text
from ..contents.reading import structure

_KEYS = ("endpoint", "region", "access_key", "secret_key", "session_token", "ca_file")
_ADVICE = {
    "NoSuchBucket": "The bucket does not exist. Create it, or correct its name.",
    "InvalidAccessKeyId": "The access key is not known. Check k3s_backup_s3.",
    "SignatureDoesNotMatch": "The secret key is wrong. Check k3s_backup_s3.",
    "AccessDenied": "These credentials may not do that. They need to list, get and put, and to delete for pruning.",
    "NoCredentialsError": "No credentials were found. Set access_key and secret_key in k3s_backup_s3.",
    "SSLError": "TLS: the endpoint is not trusted. Give its CA as ca_file in k3s_backup_s3, or write http:// for none.",
    "EndpointConnectionError": "DNS or TCP: the controller cannot reach the endpoint.",
    "ConnectTimeoutError": "TCP: the endpoint does not answer the controller.",
}


def settings(given: Any, server_config: Mapping[str, Any]) -> dict[str, str]:
    """Without k3s_backup_s3, the `etcd-s3-*` keys that k3s has for its own snapshots."""
    given = structure(given, "k3s_backup_s3")
    if not given:
        given = {key: server_config.get(f"etcd-s3-{key.replace('_', '-')}") for key in _KEYS}
        if given["endpoint"] and flag(server_config.get("etcd-s3-insecure"), "etcd-s3-insecure"):
            given["endpoint"] = f"http://{text(given['endpoint'])}"
    if not isinstance(given, Mapping):
        raise KeelsonError(f"k3s_backup_s3 is not a mapping. Its keys are {', '.join(_KEYS)}.")
    clean = {text(key).lower().replace("-", "_"): text(value) for key, value in given.items()}
    for key in clean.keys() - set(_KEYS):
        raise KeelsonError(f"k3s_backup_s3 has the key {key[:20]!r}. Its keys are {', '.join(_KEYS)}.")
    clean = {key: value for key, value in clean.items() if value}
    if ("access_key" in clean) != ("secret_key" in clean):
        raise KeelsonError("k3s_backup_s3 needs both access_key and secret_key, or neither.")
    if "endpoint" in clean and "://" not in clean["endpoint"]:
        clean["endpoint"] = f"https://{clean['endpoint']}"
    if "ca_file" in clean:
        clean["ca_file"] = os.path.expanduser(clean["ca_file"])
        if not os.path.isfile(clean["ca_file"]):
            raise KeelsonError(f"The ca_file of k3s_backup_s3, {clean['ca_file']}, is not on the controller.")
    return clean


class Bucket:
    def __init__(self, name: str, options: Mapping[str, str]) -> None:
        try:
            boto3 = importlib.import_module("boto3")
            config = importlib.import_module("botocore.config").Config
        except ImportError:
            raise KeelsonError(
                f"S3 needs a Python package on the controller: {sys.executable} -m pip install boto3"
            ) from None
        self._name = name
        self._where = f"s3://{name}" + (f" at {redact(options['endpoint'])}" if "endpoint" in options else "")
        # Many servers other than Amazon's reject its newer checksums; the backup is read back in any case.
        plain = dict.fromkeys(("request_checksum_calculation", "response_checksum_validation"), "when_required")
        known = {key: value for key, value in plain.items() if key in config.OPTION_DEFAULTS}
        with self._explained("use"):
            self._client = boto3.session.Session().client(
                "s3",
                endpoint_url=options.get("endpoint"),
                region_name=options.get("region"),
                aws_access_key_id=options.get("access_key"),
                aws_secret_access_key=options.get("secret_key"),
                aws_session_token=options.get("session_token"),
                verify=options.get("ca_file"),
                config=config(connect_timeout=10, retries={"mode": "standard", "total_max_attempts": 3}, **known),
            )

    def look(self, path: str) -> dict[str, Any]:
        with self._explained("list"):
            exact = self._client.list_objects_v2(Bucket=self._name, Prefix=path, MaxKeys=1).get("Contents", [])
            if exact and exact[0]["Key"] == path:
                return {"is_file": True, "names": None}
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
        """Only an error's code is shown: its text can quote the request's credentials."""
        try:
            yield
        except Exception as error:  # boto3's errors have no common base
            code = (getattr(error, "response", None) or {}).get("Error", {}).get("Code") or type(error).__name__
            advice = _ADVICE.get(code) or getattr(error, "strerror", None) or "Check k3s_backup_s3."
            raise KeelsonError(f"Could not {doing} {self._where} ({code}). {advice}") from None
