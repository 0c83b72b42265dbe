# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prepares each host for k3s: firewall, SELinux, kernel, proxy and service."""

from __future__ import annotations

from typing import Any

from ....module_utils.errors import KeelsonError
from ...model.cluster import Cluster
from ...model.findings import Findings
from ...model.plan import Plan
from . import advice, bin_dir, disk, endpoint, firewall, kernel, proxy, ranges, selinux, service
from .job import Job
from .members import Members
from .options import Options

# In the order of their steps, each with the parts of the survey that it cannot do without.
_PARTS = (
    (kernel.plan_raspberry, ("raspberry",)),
    (bin_dir.plan, ("bin_dir", "read_only")),
    (kernel.plan, ("system", "kernel")),
    (selinux.plan, ("system", "selinux")),
    (firewall.plan, ("ufw", "firewalld")),
    (proxy.plan, ("system", "proxy")),
    (service.plan_environment, ("system", "service")),
    (service.plan_options, ("system", "service")),
    (disk.check, ()),
    (ranges.check, ()),
    (endpoint.check, ()),
    (advice.warn_of_quirks, ("system",)),
    (advice.check_images, ()),
)


def survey_options(variables: dict[str, Any], config: dict[str, Any]) -> dict[str, Any]:
    options = Options.read(variables)
    return {
        "firewall": options.firewall != "none",
        "bin_dir": options.bin_dir,
        "modules": [*options.kernel_modules, *kernel.of_kube_proxy(config.get("kube-proxy-arg"))],
        "sysctls": [*kernel.KUBELET_SYSCTLS, *options.sysctls],
        "authentication_config": _authentication_file(config),
        "directives": bool(variables.get("k3s_service_options")),
    }


def _authentication_file(config: dict[str, Any]) -> str | None:
    given = config.get("kube-apiserver-arg")
    arguments = (str(each).strip().lstrip("-") for each in (given if isinstance(given, list) else [given]))
    return dict(each.partition("=")[::2] for each in arguments).get("authentication-config")


def adjust(cluster: Cluster, findings: Findings) -> None:
    for node in cluster.selected:
        options = Options.read(node.wanted.variables)
        if "host" in node.survey:
            selinux.adjust(node, options)


def check(plan: Plan) -> None:
    members = Members.of(plan)
    jobs = []
    for node in plan.cluster.selected:
        options = Options.read(node.wanted.variables)
        for problem in options.problems:
            plan.findings.refuse("variable", [node], problem)
        if node in plan.targets and "host" in node.survey and not options.problems:
            jobs.append(Job(plan, members, plan.targets[node], options))
    for job in jobs:
        _prepare(job)
    firewall.check_outside(jobs)


def _prepare(job: Job) -> None:
    errors = job.found["errors"]
    for part, needs in _PARTS:
        try:
            if unread := [name for name in needs if name in errors]:
                raise KeelsonError(f"Could not read its {unread[0]} settings: {errors[unread[0]]}")
            part(job)
        except KeelsonError as error:
            job.refuse("host", str(error))
