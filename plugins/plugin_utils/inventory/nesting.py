# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Notices an inventory in which each cluster has a group `server` of its own. Ansible makes one group of them all."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from ...module_utils.wording import listed


def merged(sources: Iterable[str], servers: list[str]) -> str:
    """Return what to say if these servers are written under several parents or files, or else an empty text."""
    paths = [path for source in map(Path, sources) for path in (source, *source.glob("*"))]
    texts = {path: path.read_bytes() for path in paths if path.is_file() and path.suffix in (".yml", ".yaml", ".json")}
    places: dict[str, set[str]] = {}
    if sum(len(re.findall(rb"\bserver\W?:", text)) for text in texts.values()) > 1:
        for path, text in texts.items():
            with contextlib.suppress(yaml.YAMLError):  # such as a vault
                groups = yaml.load(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
                for parent, hosts in _groups_named_server(groups, "all"):
                    places.setdefault(f"{parent} in {path.name}", set()).update(hosts)
    parents = [parent for parent, hosts in places.items() if _may_be_among(hosts, servers)]
    if len({frozenset(places[parent]) for parent in parents}) < 2:
        return ""
    return (
        f"The groups {listed(parents)} each hold a group server, but Ansible merges groups of one name. So "
        f"{listed(servers)} count as the servers of one cluster, with the variables of every parent. If they are "
        "several clusters, list each one's hosts directly in its own group, with a k3s_cluster_name, and all servers "
        "in one group server."
    )


def _may_be_among(written: set[str], servers: list[str]) -> bool:
    """Return whether one of the hosts is among the servers. A range or a port may follow the start of its name."""
    return any(server.startswith(re.split(r"[\[:]", host)[0]) for host in written for server in servers)


def _groups_named_server(groups: Any, parent: str) -> Iterator[tuple[str, list[str]]]:
    for name, group in groups.items() if isinstance(groups, dict) else ():
        if isinstance(group, dict):
            if name == "server" and (hosts := group.get("hosts")):
                yield parent, [hosts] if isinstance(hosts, str) else list(map(str, hosts))
            yield from _groups_named_server(group.get("children"), name)
