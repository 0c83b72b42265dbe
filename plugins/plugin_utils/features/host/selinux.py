# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s's SELinux policy, and the setting that confines its containers."""

from __future__ import annotations

import base64
import os
from typing import Any
from urllib.parse import unquote, urlsplit

from ....module_utils.errors import KeelsonError
from ....module_utils.node.features.host import selinux
from ....module_utils.node.features.host.machine import MARK
from ....module_utils.node.features.host.selinux import PACKAGE, REPO_FILES
from ....module_utils.node.layout import DEFAULT_DATA_DIR
from ...model.calls import call
from ...model.node import Node
from .job import Job, lines
from .options import Options
from .proxy import download_environment

_RPM_MAGIC = b"\xed\xab\xee\xdb"
_RPM_LIMIT = 1024 * 1024


def adjust(node: Node, options: Options) -> None:
    """Set `selinux` in the node's configuration where it is due.

    A node that joined without `selinux` keeps running so unless asked: its pods may not survive confinement.
    """
    found = node.survey["host"]
    if not (found["selinux"] and found["system"]) or found["selinux"]["mode"] == "disabled" or options.selinux is False:
        return
    if options.selinux or (node.established.get("selinux") if node.joined else found["system"]["family"] in REPO_FILES):
        node.wanted.config.setdefault("selinux", True)


def plan(job: Job) -> None:
    found, system = job.found["selinux"], job.found["system"]
    if found["mode"] == "disabled" and job.options.selinux:
        job.refuse("selinux", "k3s_selinux is true, but SELinux is off here. Switch it on, or set k3s_selinux: auto.")
    if (
        job.target.config.get("selinux")
        and not job.node.joined
        and job.target.effective["data_dir"] != DEFAULT_DATA_DIR
    ):
        folder = job.target.effective["data_dir"]
        job.warn(
            f"{PACKAGE} labels only {DEFAULT_DATA_DIR}, so containers may be denied their files in data-dir. Run "
            f"`semanage fcontext -a -e {DEFAULT_DATA_DIR} {folder}` first, or mount the disk at the default place."
        )
    if found["mode"] == "disabled" or found["policy"] or job.options.selinux is False:
        return
    if system["family"] not in REPO_FILES:
        job.warn(f"SELinux is {found['mode']}, and {PACKAGE} is not made for this system. Bring a policy of your own.")
        return
    reboot = system["image_based"]
    if reboot and not job.may_reboot(f"SELinux needs the package {PACKAGE}, which here takes a reboot"):
        return
    file = job.options.selinux_package
    base = None if file or found["has_repo"] else job.options.selinux_repo
    if base and (password := urlsplit(base).password):
        job.plan.secrets.update({password, unquote(password)})
    install = call(
        selinux.install,
        rpm=_read_rpm(file, job.plan.cluster.search_path) if file else None,
        repo={"path": REPO_FILES[system["family"]], "text": _repo(base, system)} if base else None,
        environment=download_environment(job.node.wanted.variables),
    )
    job.ask("before", f"install {PACKAGE}", install, reboot=reboot)
    if reboot:
        job.ask("rebooted", "check the SELinux policy", call(selinux.verify))


def _repo(base: str, system: dict[str, Any]) -> str:
    return lines(
        [
            MARK,
            "[rancher-k3s-common]",
            "name=Rancher k3s common",
            f"baseurl={base}/k3s/stable/common/{_build(system)}/noarch",
            "enabled=1",
            "gpgcheck=1",
            "repo_gpgcheck=0",
            f"gpgkey={base}/public.key",
        ]
    )


def _build(system: dict[str, Any]) -> str:
    """Return the build of the policy package that k3s's install script would choose."""
    major = next(iter(system["version"]), 0)
    if system["family"] == "suse":
        micro = system["id"] in ("sle-micro", "sl-micro", "sle-micro-rancher")
        micro = micro or system["variant"] in ("sle-micro", "transactional")
        return "slemicro" if micro or (system["id"] == "sles" and major >= 16) else "microos"
    if system["image_based"] and system["id"] == "fedora":
        return "coreos"
    if major == 7 or (system["id"], major) == ("amzn", 2):
        return "centos/7"
    return "centos/8" if major == 8 or major > 36 else "centos/9"


def _read_rpm(given: str, folders: list[str]) -> str:
    paths = [os.path.join(folder, os.path.expanduser(given)) for folder in (*folders, "")]
    try:
        with open(next(filter(os.path.isfile, paths), paths[-1]), "rb") as file:
            data = file.read(_RPM_LIMIT + 1)
    except OSError as error:
        raise KeelsonError(
            f"Could not read k3s_selinux_package, {given} on the controller: {error.strerror}."
        ) from None
    if not data.startswith(_RPM_MAGIC) or len(data) > _RPM_LIMIT:
        raise KeelsonError(f"k3s_selinux_package, {given}, is not an RPM file of at most 1 MiB. Give {PACKAGE}'s.")
    return base64.b64encode(data).decode()
