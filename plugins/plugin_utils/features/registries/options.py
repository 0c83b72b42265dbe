# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_registries: checked, and turned into registries.yaml and its TLS files."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from urllib.parse import urlsplit

from ....module_utils.errors import KeelsonError
from ....module_utils.node.layout import CONFIG_DIR
from ....module_utils.parse import flag, text
from ....module_utils.structured import structure
from ...access import crypto
from ...inventory import reading
from ...inventory.reading import fields, mapping, string
from ...inventory.table import TABLE
from ..shared.files import HEADER, Files, file

NAME = "k3s_registries"
DEFAULT_PATH = f"{CONFIG_DIR}/registries.yaml"
TLS_DIR = f"{CONFIG_DIR}/registry-tls"
_TLS_FILES = {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
_HOST = re.compile(r"(?:[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?|\[[0-9a-f:.]{2,45}\])(?::(?P<port>[0-9]{1,5}))?")
_MOST = 200
_LONGEST_JUDGED = 1000
_PARTS = {
    "auth": ("username", "password", "auth", "identity_token"),
    "tls": (*_TLS_FILES, "insecure_skip_verify"),
}
# In a pattern: quoted text, an escaped sign, or a class of signs.
_LITERAL = re.compile(r"\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]", re.DOTALL)


def parse(value: Any) -> dict[str, Any]:
    """Return the registries in clean form, without empty parts. TLS files are still as the user named them."""
    if isinstance(value, str) and len(value) > 512 * 1024:
        raise KeelsonError(f"{NAME} is larger than the limit of 512 KiB.")
    sections = dict(mapping(structure(value, NAME), NAME))
    if sections.pop("auths", None):
        raise KeelsonError(f"{NAME} has auths, an old section of k3s's file. Put each login under configs.HOST.auth.")
    given = fields(sections, NAME, TABLE[NAME].keys)
    found = {
        "mirrors": _section(given.get("mirrors"), f"{NAME}.mirrors", _mirror),
        "configs": _section(given.get("configs"), f"{NAME}.configs", _config),
    }
    return _filled(found)


def _filled(parts: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in parts.items() if value}


def _section(value: Any, name: str, read: Callable[[Any, str], dict[str, Any]]) -> dict[str, Any]:
    if len(mapping(value, name)) > _MOST:
        raise KeelsonError(f"{name} has more than the limit of {_MOST} registries.")
    found = {}
    for written, entry in mapping(value, name).items():
        # k3s compares the name with an image's host, so it would never use one with a scheme.
        host = re.sub(r"^https?://", "", text(written).lower()).rstrip("/")
        if read is _config and "://" in text(written):
            host = host.partition("/")[0]  # a mirror's URL: containerd looks its login up by the host alone
        if host != "*" and not _is_host(host):
            raise KeelsonError(
                f"{name} has the registry {_without_login(host)!r}. Write a host, with its port if need be and no "
                'path, such as registry.example.org:5000, or "*" for all.'
            )
        if host in found:
            raise KeelsonError(f"{name} gives {host} twice. Keep one.")
        found[host] = read(entry, f"{name}.{host}")
    return found


def _is_host(host: str) -> bool:
    match = _HOST.fullmatch(host)
    return bool(match and 0 < int(match["port"] or 1) < 65536)


def _without_login(url: str) -> str:
    return url.rpartition("@")[2][:100]


def _mirror(value: Any, name: str) -> dict[str, Any]:
    given = fields(value, name, ("endpoint", "rewrite"))
    listed = given.get("endpoint", [])
    items = [string(item, f"{name}.endpoint") for item in (listed if isinstance(listed, list) else [listed])]
    if any("@" in item for item in items):
        raise KeelsonError(f"{name}.endpoint holds a user name or password. Move it to configs.HOST.auth.")
    endpoints = [_endpoint(word, name) for item in items for word in re.split(r"[,\s]+", text(item)) if word]
    rewrite = {
        string(pattern, f"A pattern of {name}.rewrite"): string(new, f"A replacement of {name}.rewrite")
        for pattern, new in mapping(given.get("rewrite"), f"{name}.rewrite").items()
    }
    return _filled({"endpoint": endpoints, "rewrite": rewrite})


def broken_patterns(registries: dict[str, Any]) -> list[str]:
    """Return a problem for each rewrite that containerd would pass over."""
    return [
        f"{NAME}.mirrors.{host}.rewrite has {pattern[:100]!r}, whose brackets do not match. Correct the pattern."
        for host, mirror in registries.get("mirrors", {}).items()
        for pattern in mirror.get("rewrite", {})
        if len(pattern) <= _LONGEST_JUDGED and _is_unbalanced(pattern)
    ]


def _is_unbalanced(pattern: str) -> bool:
    """Return whether the pattern's brackets are unbalanced.

    Go's patterns differ from Python's in too much to judge more.
    """
    depth = 0
    for sign in _LITERAL.sub("", pattern):
        depth += {"(": 1, ")": -1}.get(sign, 0)
        if depth < 0 or sign == "[":
            return True
    return depth > 0


def _endpoint(word: str, name: str) -> str:
    try:
        parts = urlsplit(word if "://" in word else f"https://{word}")
        if parts.scheme in ("http", "https") and _is_host(parts.netloc.lower()):
            return word
    except ValueError:
        pass
    raise KeelsonError(f"{name}.endpoint has {word[:100]!r}. Write a URL such as https://mirror.example.org:5000.")


def _config(value: Any, name: str) -> dict[str, Any]:
    for part, keys in _PARTS.items():
        if misplaced := [key for key in keys if key in mapping(value, name) and key not in _PARTS]:
            raise KeelsonError(f"{name} has {misplaced[0]}, which belongs under {part}. Move it there.")
    given = fields(value, name, tuple(_PARTS))
    auth = fields(given.get("auth"), f"{name}.auth", _PARTS["auth"])
    # A file or a block of text ends with a line break. Spaces may belong to a password.
    auth = _filled({key: string(item, f"{name}.auth.{key}").strip("\r\n") for key, item in auth.items()})
    if ("username" in auth) != ("password" in auth) and not {"auth", "identity_token"} & set(auth):
        raise KeelsonError(f"{name}.auth needs both username and password, and one is missing or empty.")
    if "auth" in auth and not _is_login(auth["auth"]):
        raise KeelsonError(f"{name}.auth.auth is not USER:PASSWORD in base64. Give username and password instead.")
    asked = fields(given.get("tls"), f"{name}.tls", _PARTS["tls"])
    tls = _filled({key: text(string(asked[key], f"{name}.tls.{key}")) for key in _TLS_FILES if key in asked})
    if ("cert_file" in tls) != ("key_file" in tls):
        raise KeelsonError(f"{name}.tls needs both cert_file and key_file, or neither.")
    if flag(asked.get("insecure_skip_verify"), f"{name}.tls.insecure_skip_verify"):
        tls["insecure_skip_verify"] = True
    return _filled({"auth": auth, "tls": tls})


def _is_login(value: str) -> bool:
    try:
        return b":" in base64.b64decode(value, validate=True)
    except ValueError:
        return False


def _each(registries: dict[str, Any], part: str) -> Iterator[tuple[str, dict[str, Any]]]:
    return ((host, entry[part]) for host, entry in registries.get("configs", {}).items() if part in entry)


def absolute_paths(registries: dict[str, Any]) -> list[str]:
    """Return the absolute paths of TLS files, which may be the node's own."""
    named = [tls.get(key, "") for _, tls in _each(registries, "tls") for key in _TLS_FILES]
    return [path for path in named if path.startswith("/") and "\0" not in path]


def secrets(registries: dict[str, Any]) -> list[str]:
    return [value for _, auth in _each(registries, "auth") for key, value in auth.items() if key != "username"]


def place_tls(registries: dict[str, Any], on_node: Sequence[str], search_path: Sequence[str]) -> Files:
    """Return the TLS files to send, and point `registries` at them. Paths in `on_node` are used where they are."""
    files = {}
    for host, tls in _each(registries, "tls"):
        name = f"{NAME}.configs.{host}.tls"
        pems = {
            key: _pem(tls[key], search_path, f"{name}.{key}")
            for key in _TLS_FILES
            if key in tls and tls[key] not in on_node
        }
        _check_pems(pems, name)
        stem = f"{re.sub(r'[^a-z0-9.]', '_', host)[:100]}-{hashlib.sha256(host.encode()).hexdigest()[:6]}"
        for key, pem in pems.items():
            tls[key] = f"{TLS_DIR}/{stem}-{_TLS_FILES[key]}"
            files[tls[key]] = file(pem)
    return files


def _pem(given: str, search_path: Sequence[str], name: str) -> str:
    content = given if "-----BEGIN" in given else reading.read_text(reading.require(given, search_path, name))
    return "".join(f"{line.strip()}\n" for line in content.strip().splitlines())


def _check_pems(pems: dict[str, str], name: str) -> None:
    loaded: dict[str, Any] = {}
    for key, pem in pems.items():
        load = crypto.public_key if key == "key_file" else crypto.first_certificate
        loaded[key] = load(pem.encode(errors="replace"))
        if loaded[key] is None:
            kind = "private key without a passphrase" if key == "key_file" else "certificate"
            raise KeelsonError(f"{name}.{key} is not a PEM {kind}, so no image could be pulled. Replace it.")
    if {"cert_file", "key_file"} <= set(loaded) and loaded["cert_file"].public_key() != loaded["key_file"]:
        raise KeelsonError(f"{name}.key_file is not the key of cert_file. Give the matching pair.")


def render(registries: dict[str, Any]) -> str:
    return HEADER + reading.dump(registries)


def shown(registries: dict[str, Any], earlier: dict[str, Any] | None = None) -> str:
    """Return the text for a diff: the credentials are hidden, and marked where they differ from `earlier`."""
    old = dict(_each(earlier or {}, "auth"))
    configs = dict(registries.get("configs", {}))
    for host, auth in _each(registries, "auth"):
        masks = {key: "(hidden)" if old.get(host, auth).get(key) == auth[key] else "(hidden, new)" for key in auth}
        configs[host] = {**configs[host], "auth": masks}
    return reading.dump(_filled({**registries, "configs": configs})) if registries else ""


def is_clean(content: str) -> bool:
    """Return whether a file says just what its clean form says."""
    return bool(_meaning(structure(content, NAME)) == _meaning(parse(content)))


def _meaning(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _meaning(item) for key, item in value.items() if item and item != "false"}
    return "true" if value is True else value
