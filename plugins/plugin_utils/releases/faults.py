# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""All known faults: k3s's regressions, and the changes that an upgrade brings.

The manual's list is generated from these. docs/releases.md says how to add to them.
"""

from __future__ import annotations

from .fault import Event, Fault, Situation
from .history import Change, since
from .regressions import REGRESSIONS
from .version import Version

_ISSUE = "https://github.com/k3s-io/k3s/issues/{}".format
_NOTES = "https://github.com/k3s-io/k3s/releases/tag/{}%2Bk3s1".format


def _runs_traefik(node: Situation) -> bool:
    return node.is_server and "traefik" not in node.items("disable")


def _leaves_anonymous_open(node: Situation) -> bool:
    settled = Event.FILE_SETTLES_ANONYMOUS in node.events or node.passes("kube-apiserver-arg", "anonymous-auth")
    return node.passes("kube-apiserver-arg", "authentication-config") and not (settled or node["disable-apiserver"])


_ARRIVALS = (
    Fault(
        since("v1.31.6 v1.32.2"),
        None,
        "a `config.toml.tmpl` for its own containerd",
        lambda node: node.runs_containerd and Event.HAS_CONTAINERD_TEMPLATE in node.events,
        "nodes get containerd 2, whose configuration has a new schema",
        "Move the template to `config-v3.toml.tmpl`.",
        _NOTES("v1.32.2"),
        on_arrival=True,
    ),
    Fault(
        since("v1.32.2"),
        None,
        "the packaged Traefik",
        _runs_traefik,
        "Traefik 2 is replaced by Traefik 3",
        "Check your routes, middlewares and chart values first.",
        "https://doc.traefik.io/traefik/migrate/v2-to-v3/",
        on_arrival=True,
    ),
    Fault(
        since("v1.30.13 v1.31.9 v1.32.5 v1.33.1"),
        None,
        "`authentication-config` in `kube-apiserver-arg`",
        _leaves_anonymous_open,
        "k3s stops passing `anonymous-auth=false`, so anonymous requests are let in",
        "Add that to `kube-apiserver-arg` yourself, or set `anonymous` in that file.",
        _ISSUE(12245),
        refuse=True,
        check="anonymous-requests",
        on_arrival=True,
    ),
    Fault(
        Change(34),
        None,
        "`node-role.kubernetes.io/master` in `node-taint`",
        lambda node: any(taint.startswith("node-role.kubernetes.io/master") for taint in node.items("node-taint")),
        "CoreDNS, ServiceLB and the other packaged pods no longer tolerate that taint",
        "Taint the node with `node-role.kubernetes.io/control-plane` instead.",
        "https://github.com/k3s-io/k3s/pull/12395",
        on_arrival=True,
    ),
    Fault(
        since("v1.33.13 v1.34.9 v1.35.6 v1.36.2"),
        None,
        "`kubernetesIngressNginx` in Traefik's values",
        lambda node: _runs_traefik(node) and Event.CONFIGURES_INGRESS_NGINX in node.events,
        "the chart no longer knows that provider",
        "Rename it to `kubernetesIngressNGINX`.",
        _NOTES("v1.36.2"),
        on_arrival=True,
    ),
    Fault(
        since("v1.33.13+k3s2 v1.34.10 v1.35.7 v1.36.3"),
        None,
        "PostgreSQL as `datastore-endpoint`",
        lambda node: (node["datastore-endpoint"] or "").startswith("postgres"),
        "k3s can keep exiting unless the column `kine.name` has the collation `C`, which older tables lack",
        "Start one server with `KINE_SCHEMA_MIGRATION=2` in `k3s_service_environment` first.",
        _ISSUE(14505),
        on_arrival=True,
    ),
    Fault(
        Change(37),
        None,
        "`traefik` in `disable`",
        lambda node: "traefik" in node.items("disable") and "gateway-api-crd" not in node.items("disable"),
        "k3s installs the Gateway API's CRDs all the same, and takes over any that are there",
        "If you bring your own, add `gateway-api-crd` to `disable`.",
        _ISSUE(14564),
        on_arrival=True,
    ),
)

FAULTS = (*REGRESSIONS, *_ARRIVALS)


def present(version: Version, node: Situation) -> list[Fault]:
    """Return the faults that this node meets on this release."""
    return [fault for fault in FAULTS if not fault.on_arrival and fault.is_in(version) and fault.applies(node)]


def arriving(before: Version, after: Version, node: Situation) -> list[Fault]:
    """Return the changes that an upgrade brings to this node."""
    brought = (fault for fault in _ARRIVALS if fault.is_in(after) and not fault.is_in(before))
    return [fault for fault in brought if fault.applies(node)]
