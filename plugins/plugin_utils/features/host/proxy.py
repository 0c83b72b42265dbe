# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The proxy through which k3s and containerd reach out, and what must never go through it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

from ....module_utils.download import redact
from ....module_utils.node.features.host import proxy
from ....module_utils.node.layout import SERVICES
from ....module_utils.wording import diff
from ...model.calls import call
from . import networks
from .job import Job, lines
from .options import Options

# Whole ranges, so that a new node does not change the others' setting and restart them.
_LOCAL = ("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "::1", "fc00::/7")


def download_environment(variables: Mapping[str, Any]) -> dict[str, str]:
    """Return the proxy variables for a host's own download of a release or a package. They may hold a password."""
    options = Options.read(variables)
    found = {**options.proxy, "NO_PROXY": ",".join(["localhost", *_LOCAL, *options.no_proxy])} if options.proxy else {}
    return {**found, **{name.lower(): value for name, value in found.items()}}


def plan(job: Job) -> None:
    present = job.found["proxy"][job.node.role]
    wanted = dict(job.options.proxy)
    if wanted:
        wanted["NO_PROXY"] = ",".join(_exempt(job, present.get("NO_PROXY", "").split(",")))
    elif job.options.no_proxy:
        job.warn("k3s_no_proxy has no effect without k3s_proxy.")
    for url in job.options.proxy.values():
        if password := urlsplit(url).password:
            job.plan.secrets.update({password, unquote(password)})
    if wanted != present:
        file = proxy.path(SERVICES[job.node.role], job.found["system"]["init"])
        shown = diff(file, _shown(present), _shown(wanted))
        job.ask("rollout", "proxy", call(proxy.write, file=file, variables=wanted), restart=True, diff=shown)


def _exempt(job: Job, present: list[str]) -> list[str]:
    members, endpoint = job.members, job.node.wanted.endpoint
    fixed = ["localhost", *_LOCAL, ".svc", f".{members.domain}", *job.options.no_proxy]
    peers = {*members.pod_ranges, *members.service_ranges, job.options.vip, endpoint.host if endpoint else ""} - {""}
    # Servers call on every kubelet; an agent calls only on the servers.
    peers |= members.everyone if job.node.role == "server" else {*members.servers, *job.target.addresses}
    if not members.complete:
        peers |= set(filter(networks.is_address, present))
    return list(dict.fromkeys([*fixed, *networks.beyond(fixed, peers)]))


def _shown(variables: dict[str, str]) -> str:
    return lines([f"{name}={value if name == 'NO_PROXY' else redact(value)}" for name, value in variables.items()])
