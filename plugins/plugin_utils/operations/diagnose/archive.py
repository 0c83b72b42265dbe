# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The archive that `diagnose` writes, and how it is kept free of secrets.

Of a survey and a configuration, only what is known to be harmless goes in. Logs cannot be chosen that way, so every
secret that any node is known to have is removed from them, and so is whatever has the shape of one.
"""

from __future__ import annotations

import contextlib
import io
import json
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from ....module_utils.errors import KeelsonError
from ...config import document
from ...config.sources import read_sources
from ...features.host import service
from ...inventory import table
from ...model.cluster import Cluster
from ...model.node import Node

FORMAT = 1
_HARMLESS = (
    *("system", "network", "listeners", "binary", "service", "services", "profile", "certificates"),
    *("cluster", "registered_name", "clock_offset"),
)
_HARMLESS_OF_HOST = ("errors", "system", "quirks", "ufw", "firewalld", "selinux", "kernel")
_SECRET_WORD = r"(?:token|passw(?:or)?d|secret|secret.?key|access.?key|auth|joinkey)"
_SHAPES = (
    (r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|\Z)", "********"),
    (r"K10[0-9a-f]{64}::[^\s\"']+|\beyJ[\w-]{10,}\.[\w-]+\.[\w-]*|\b[a-z0-9]{6}\.[a-z0-9]{16}\b", "********"),
    (r"(://)[^\s/\"']{1,500}@", r"\1********@"),
    (r"(?i)\b(Bearer|Basic) [\w+/=.-]{12,}", r"\1 ********"),
    (rf"(?i)({_SECRET_WORD}(?:=\\?\"?|\\?\": ?\\?\"))(?!true\b|false\b)[^\s\"\\&,]+", r"\1********"),
)
# Anything shorter would blot out common words, and so show itself.
_SHORTEST = 4
# A variable of the service may be a secret whatever its name, but a shorter value is likelier a number or a switch.
_SHORTEST_VARIABLE = 8
# k3s notes its arguments and environment on its Node, and masks only those that it knows for secrets.
_PRIVATE_OF_NODE = ("node_args", "node_env")
_AS_GO_ESCAPES = str.maketrans({each: f"\\u{ord(each):04x}" for each in "&<>"})


def files_of(node: Node) -> dict[str, str]:
    """Return the node's survey and the configuration that k3s reads there, without their secrets."""
    survey: Mapping[str, Any] = node.survey
    shown = {key: survey.get(key) for key in _HARMLESS}
    shown["lacking"] = survey["not_ready_reason"]  # its name in format 1
    if registered := survey["cluster"].get("nodes"):
        nodes = [{key: value for key, value in each.items() if key not in _PRIVATE_OF_NODE} for each in registered]
        shown["cluster"] = {**survey["cluster"], "nodes": nodes}
    shown["host"] = {key: survey["host"].get(key) for key in _HARMLESS_OF_HOST}
    shown["identity"] = {key: survey["identity"][key] for key in ("data_dir", "datastore", "etcd_name")}
    shown["unfinished"] = [key for key in ("restore", "token", "keys") if survey["backups"].get(key)]
    sources = survey["sources"]
    shown["sources"] = {"files": [sources["path"], *sources["drop_ins"]], "environment": sorted(sources["environment"])}
    return {"survey.json": json.dumps(shown, indent=1), "config.yaml": document.diff(None, node.on_disk)[1]}


def secrets_of(cluster: Cluster) -> set[str]:
    found: set[str] = set()
    for node in cluster.nodes:
        survey, record = node.survey, node.survey["record"]
        configs = [node.wanted.config, {"token": node.wanted.token}] if node.selected else []
        for sources in (survey["sources"], *(record[key]["sources"] for key in ("started", "good") if key in record)):
            configs.append(read_sources(sources))
            found.update(_named_secrets(sources["environment"]))
            # A file that is not valid YAML gives up its secrets only line by line.
            for content in filter(None, (sources["text"], *sources["drop_ins"].values())):
                found.update(_in_lines(content))
        tokens = [node.identity["token"], node.identity["agent_password"], *survey["token_files"].values()]
        configs += [{"token": token.strip()} for token in tokens if token]
        found.update(secret for config in configs for secret in document.secrets(config))
        found.update(_in_lines((survey["contents"]["registries"] or {}).get("text") or ""))
        found.update(_named_secrets([survey["backups"], node.wanted.variables if node.selected else {}]))
        found.update(table.secrets(node.wanted.variables if node.selected else {}))
        found.update(value for value in _service_values(node) if len(value) >= _SHORTEST_VARIABLE)
    return found


def _service_values(node: Node) -> Iterator[str]:
    """Yield the values of k3s_service_environment, as the host has them and as the inventory wants them."""
    for written in (node.survey["host"].get("service") or {}).values():
        yield from written["variables"].values()
    if node.selected:
        with contextlib.suppress(KeelsonError):  # then it has never reached the host
            yield from service.environment(node.wanted.variables.get("k3s_service_environment")).values()


def _in_lines(content: str) -> list[str]:
    return re.findall(rf"(?im){_SECRET_WORD}[\"']? ?[:=] *[\"']?([^\s\"',{{}}]+)", content)


def _named_secrets(value: Any, secret: bool = False) -> Iterator[str]:
    """Yield each text that stands anywhere under a key which names a secret."""
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from _named_secrets(each, bool(re.search(rf"(?i)({_SECRET_WORD}s?|passphrase|^new|^old)$", str(key))))
    elif isinstance(value, list):
        for each in value:
            yield from _named_secrets(each, secret)
    elif secret and isinstance(value, str):
        yield value


def _forms(secret: str) -> set[str]:
    """Return the secret as it is, in Python's and Go's JSON, and in such JSON that was quoted once more."""
    quoted = {json.dumps(secret, ensure_ascii=only_ascii)[1:-1] for only_ascii in (True, False)}
    quoted |= {each.translate(_AS_GO_ESCAPES) for each in quoted}
    return {secret, *quoted, *(json.dumps(each)[1:-1] for each in quoted)}


def scrubbed(files: Mapping[str, str], secrets: Iterable[str]) -> dict[str, str]:
    secrets = {each for each in secrets if len(each) >= _SHORTEST} - {"true", "false", "null"}
    forms = {form for each in secrets for form in _forms(each)}
    longest_first = sorted(forms, key=len, reverse=True)
    clean = {}
    for name, content in files.items():
        for secret in longest_first:
            content = content.replace(secret, "********")
        for shape, mask in _SHAPES:
            content = re.sub(shape, mask, content)
        clean[name] = content
    return clean


def pack(files: Mapping[str, str], folder: str, now: datetime) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz") as archive:
        for name, content in sorted(files.items()):
            data, entry = content.encode(errors="replace"), tarfile.TarInfo(f"{folder}/{name}")
            entry.size, entry.mtime, entry.mode = len(data), int(now.timestamp()), 0o600
            archive.addfile(entry, io.BytesIO(data))
    return output.getvalue()
