# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Kernel modules and sysctls, and the memory cgroup of a Raspberry Pi."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from ....module_utils.node.features.host import distribution, kernel, raspberry
from ....module_utils.node.features.host.kernel import MODULES_FILE, SYSCTLS_FILE
from ....module_utils.node.features.host.machine import MARK
from ....module_utils.wording import diff
from ...model.calls import call
from .disk import uses_overlays
from .job import Job, lines
from .proxy import download_environment

# Always surveyed, since another feature may ask for them once the survey is over.
KUBELET_SYSCTLS = (
    "vm.overcommit_memory",
    "vm.panic_on_oom",
    "kernel.panic",
    "kernel.panic_on_oops",
    "kernel.keys.root_maxkeys",
    "kernel.keys.root_maxbytes",
)
# These sysctls exist only once their module is loaded, and at boot that must come first.
_MODULE_OF = {"net.bridge.": "br_netfilter", "net.netfilter.": "nf_conntrack", "net.nf_conntrack": "nf_conntrack"}
_OF_A_BACKEND = {"vxlan": "vxlan", "wireguard-native": "wireguard"}
_OWN_NETWORK = ("flannel-conf", "no-flannel")
_OF_A_PROXY_MODE = {"ipvs": "ip_vs", "nftables": "nf_tables"}
# Before this minor, a kube-proxy that could not have its mode went on with iptables.
_PROXY_EXITS_FROM = 26


def of_kube_proxy(arguments: Any) -> list[str]:
    """Return the module that the mode in kube-proxy-arg needs, if any."""
    modes = re.findall(r"proxy-mode=(\w+)", str(arguments))[-1:]
    return [_OF_A_PROXY_MODE[mode] for mode in modes if mode in _OF_A_PROXY_MODE]


def plan(job: Job) -> None:
    found, sysctls = job.found["kernel"], job.options.sysctls
    installs = _plan_extra_modules(job)
    implied = [module for start, module in _MODULE_OF.items() if any(name.startswith(start) for name in sysctls)]
    implied = [module for module in implied if found["modules"].get(module) != "unknown"]
    modules = list(dict.fromkeys([*job.options.kernel_modules, *implied]))
    load = [name for name in modules if found["modules"].get(name) != "loaded"]
    if not installs and (missing := [name for name in load if found["modules"].get(name) == "missing"]):
        job.refuse(
            "kernel-module",
            f"Its kernel {found['release']} has no module {', '.join(missing)}. Check k3s_kernel_modules, or install "
            "the package that holds it.",
        )
    if not load and (unknown := [name for name in sysctls if found["sysctls"].get(name, "") is None]):
        job.refuse(
            "sysctl",
            f"Its kernel has no sysctl {', '.join(unknown)}. Check k3s_sysctls, or add the module that brings it to "
            "k3s_kernel_modules.",
        )
    settings = [f"{name} = {value}" for name, value in sorted(sysctls.items())]
    differing = {name: value for name, value in sysctls.items() if found["sysctls"].get(name, value) != value}
    for what, path, entries, to_load, values, pending in (
        ("kernel modules", MODULES_FILE, modules, load, {}, load),
        ("sysctls", SYSCTLS_FILE, settings, [], sysctls, list(differing)),
    ):
        before, after = found["files"][path], lines([MARK, *entries]) if entries else None
        if before != after or pending:
            shown = diff(path, before or "", after or "")
            if before == after:
                shown = diff(f"{what} in the running kernel", "", lines([_in_effect(job, name) for name in pending]))
            change = call(kernel.change, files={path: after}, load=to_load, sysctls=values)
            job.ask("before", f"set {what}", change, diff=shown)


def _in_effect(job: Job, name: str) -> str:
    return f"{name} = {job.options.sysctls[name]}" if name in job.options.sysctls else name


def _plan_extra_modules(job: Job) -> bool:
    """Plan to install the package in which some systems keep modules that k3s needs. Return whether it is planned."""
    found, system = job.found["kernel"], job.found["system"]
    overlay = {"vxlan": ["vxlan"], "wireguard": ["wireguard"]}.get(job.members.backend.partition("-")[0], [])
    needed = ["br_netfilter", "nf_conntrack", "xt_conntrack", *overlay] if job.target.kubelet else []
    lacking = {name for name, state in found["modules"].items() if state == "missing"}
    vital = _vital(job, job.setting, job.members.backend) if lacking and job.target.kubelet else {}
    missing = [name for name in dict.fromkeys([*needed, *vital]) if name in lacking]
    if not missing:
        return False
    # The package for the running kernel, and the one that follows later kernels.
    if system["id"] == "ubuntu" and found["release"].endswith("-raspi"):
        packages = [f"linux-modules-extra-{found['release']}", "linux-modules-extra-raspi"]
    elif system["family"] == "rhel" and ".el10" in found["release"] and not system["image_based"]:
        # Oracle's kernel, and one such as 6.12.0-55.el10.aarch64+64k, have packages of their own.
        release, _, kind = found["release"].partition("+")
        words = ("kernel", "uek" if ".el10uek" in release else "", kind, "modules-extra", release)
        packages = ["-".join(filter(None, words))]
    else:
        _report_missing(job, missing, vital)
        return False
    install = call(distribution.install, packages=packages, environment=download_environment(job.node.wanted.variables))
    job.ask("before", f"install {packages[0]}", install)
    return True


def _vital(job: Job, setting: Callable[[str], Any], backend: str) -> dict[str, str]:
    """Return the modules without which k3s does not run with these settings, each with the setting that needs it."""
    found = {"overlay": "snapshotter"} if uses_overlays(setting) else {}
    if backend in _OF_A_BACKEND and job.members.network_is_known and not any(map(setting, _OWN_NETWORK)):
        found[_OF_A_BACKEND[backend]] = "flannel-backend"
    has_proxy = not any(each.config.get("disable-kube-proxy") for each in job.plan.targets.values())
    if has_proxy and job.target.version.minor >= _PROXY_EXITS_FROM:
        found |= dict.fromkeys(of_kube_proxy(setting("kube-proxy-arg")), "proxy-mode in kube-proxy-arg")
    return found


def _report_missing(job: Job, missing: list[str], vital: dict[str, str]) -> None:
    """Refuse the modules that k3s cannot do without, unless it is seen to. Warn of the others."""
    node, told = job.node, f"Its kernel {job.found['kernel']['release']} has no module"
    backend = job.plan.cluster.live.get("settings", {}).get("flannel_backend") or job.members.backend
    runs_without = _vital(job, node.established.get, backend) if node.healthy else {}
    fatal = [name for name in missing if name in vital and name not in runs_without]
    for name in fatal:
        way_out = f"Install the package that holds it, or choose another {vital[name]}."
        job.refuse("kernel-module", f"{told} {name}, without which k3s would not run. {way_out}")
    if others := [name for name in missing if name not in fatal]:
        job.warn(f"{told} {', '.join(others)}, which pods need.")


def plan_raspberry(job: Job) -> None:
    found = job.found["raspberry"]
    if not found or not job.target.kubelet or "memory" in job.node.survey["system"]["cgroups"]["controllers"]:
        return
    if raspberry.FLAGS[-1] in found["running"] and raspberry.with_cgroups(found["text"] or "") == found["text"]:
        return  # another reboot would not help
    if not found["path"]:
        job.warn("No cmdline.txt in /boot/firmware or /boot matches the running kernel, so none is changed.")
    elif job.may_reboot(f"This Raspberry Pi needs `{' '.join(raspberry.FLAGS)}` in {found['path']} and a reboot"):
        shown = diff(found["path"], found["text"], raspberry.with_cgroups(found["text"]))
        enable = call(raspberry.enable_cgroups, path=found["path"])
        job.ask("before", "turn on the memory cgroup", enable, reboot=True, diff=shown)
        job.ask("rebooted", "check the running kernel", call(raspberry.verify, path=found["path"]))
