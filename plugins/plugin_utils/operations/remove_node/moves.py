# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Plans where the volumes of a node that leaves go, and in which turns."""

from __future__ import annotations

import posixpath
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ....module_utils.errors import certain
from ....module_utils.wire import Volume
from ....module_utils.wording import listed
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.node import Node
from ...planner import cluster_steps, losses, volumes
from ..backup.bringing import Transfer, check_folders


@dataclass
class Route:
    """The volumes that go from one Node to another."""

    source: str
    # Its host, unless that cannot be reached.
    giver: Node | None
    node: str
    taker: Node | None = None
    # Those whose files come from the host, and from the last backup; and those that an earlier run has copied.
    live: list[Transfer] = field(default_factory=list)
    stored: list[Transfer] = field(default_factory=list)
    copied: list[Transfer] = field(default_factory=list)
    # Whether pods still run there, and so are evicted, within that time.
    is_ready: bool = False
    drain_timeout: int | None = None
    # How many pods are to come back.
    users: int = 0

    @property
    def transfers(self) -> list[Transfer]:
        return [*self.live, *self.stored, *self.copied]

    @property
    def claims(self) -> list[str]:
        return [each.claim for each in self.transfers]


def routes_from(
    cluster: Cluster, source: str, giver: Node | None, to: str | None, leaving: Collection[str], findings: Findings
) -> list[Route]:
    """Return the routes of a Node's volumes to the host `to`, after any that an earlier run began."""
    given_up = losses.allowed(cluster.selected)
    pinned = [each for each in volumes.pinned_to(cluster, source) if each["phase"] == "Bound"]
    routes = _begun(cluster, source, giver, {each["name"] for each in pinned}, given_up)
    for begun in routes:
        said = f"An earlier run moved {listed(begun.claims)} to {begun.node}, where pods may have written since."
        if not begun.taker:
            findings.refuse("volumes", [], f"{said} Bring that host into this run, or name them in k3s_delete_data.")
        elif to and to != begun.taker.name:
            findings.refuse("volumes", [], f"{said} Finish that with -e k3s_volumes_to={begun.taker.name}.")
    going = [each for each in pinned if each["claim"] not in given_up]
    if not (to and going):
        return routes
    taker = next((node for node in cluster.selected if node.name == to), None)
    entry = cluster.registered.get(taker.survey.get("registered_name", "")) if taker else None
    if to in leaving or not (taker and entry and entry["ready"] and not entry["cordoned"]):
        findings.refuse(
            "volumes",
            [],
            f"k3s_volumes_to names {to} for {listed(each['claim'] for each in going)}. It must be in this run, stay "
            "in the cluster, and have a Node that is Ready and not cordoned.",
        )
        return routes
    route = Route(source, giver, entry["name"], taker)
    route.is_ready = bool(
        giver and giver.running and source in cluster.registered and cluster.registered[source]["ready"]
    )
    route.drain_timeout = (giver if giver and giver.selected else taker).wanted.drain_options.timeout
    for each in going:
        (route.live if giver and _has_folder(giver, each) else route.stored).append(_transfer(each, source, to))
    return [*routes, route]


def _begun(
    cluster: Cluster, source: str, giver: Node | None, still_there: Collection[str], given_up: Collection[str]
) -> list[Route]:
    hosts = {node.survey.get("registered_name"): node for node in cluster.selected}
    routes: dict[str, Route] = {}
    for move in cluster.live.get("moves", []):
        if (
            move["source"] == source
            and move["volume"]["name"] not in still_there
            and move["volume"]["claim"] not in given_up
        ):
            route = routes.setdefault(move["node"], Route(source, giver, move["node"], hosts.get(move["node"])))
            route.copied.append(_transfer(move["volume"], source, route.taker.name if route.taker else move["node"]))
    return list(routes.values())


def _transfer(volume: Volume, source: str, host: str) -> Transfer:
    return Transfer(volume["claim"], volume["name"], source, host, volume["path"])


def _has_folder(host: Node, volume: Volume) -> bool:
    """Return whether the host may have the volume's files. Only local-path's own folder was listed."""
    listed_there = posixpath.dirname(volume["path"]) == f"{host.identity['data_dir']}/storage"
    return bool(host.profile) and (not listed_there or volume["path"] in host.survey["storage"]["folders"])


def check(cluster: Cluster, routes: list[Route], findings: Findings) -> None:
    """Refuse a move onto another volume's folder."""
    staying = [
        _transfer(each, route.node, route.taker.name)
        for route in routes
        for each in volumes.pinned_to(cluster, route.node)
        if route.taker
    ]
    check_folders([each for route in routes for each in (*route.live, *route.stored)], staying, findings)


def turns(routes: list[Route], server: Node, storage_host: str) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """Return the stages that only check, and those that move: each as its method, its route and its host."""
    checks, work = [], []
    for number, route in enumerate(routes):
        giver, taker, api = route.giver and route.giver.name, route.taker and route.taker.name, server.name
        live, stored, brought = bool(route.live), bool(route.stored), bool(route.live or route.stored)
        checking = [
            ("find_pods", api, True),
            ("find_copies", taker, bool(route.copied)),
            ("measure", giver, live),
            ("find_backup", storage_host, stored),
            ("check_space", taker, brought),
        ]
        moving = [
            ("open_backup", storage_host, stored),
            ("fetch_backup", taker, stored),
            ("close_backup", storage_host, stored),
            ("open_passage", taker, live),
            ("copy_running", giver, live),
            ("stop_pods", api, live and route.is_ready),
            ("copy_stopped", giver, live),
            ("verify_copy", taker, live),
            ("put_in_place", taker, brought),
            ("pin", api, True),
            ("wait_for_pods", api, True),
            ("uncordon", api, live and route.is_ready),
            ("tidy", taker, True),
        ]
        checks += [{"do": do, "route": number, "on": on} for do, on, needed in checking if needed]
        work += [{"do": do, "route": number, "on": on} for do, on, needed in moving if needed]
    return checks, work


def profile_of(node: Node | None) -> dict[str, Any]:
    return cluster_steps.profile_of(certain(node))
