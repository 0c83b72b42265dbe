# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""k3s_bin_dir: another folder for the binary, chosen before the collection first installs or adopts a node."""

from __future__ import annotations

from ....module_utils.errors import KeelsonError
from ....module_utils.node import bin_dir
from ....module_utils.wording import diff
from ...model.calls import call
from .job import Job


def plan(job: Job) -> None:
    node, present = job.node, job.found["bin_dir"]
    folder = job.options.bin_dir or present
    if folder != present:
        if node.started:
            raise KeelsonError(
                f"k3s_bin_dir is {folder}, but k3s is installed in {present}, and is not moved. Set it to that for "
                "this host, or take the node out with keelson.k3s.remove_node first."
            )
        if node.version and not node.foreign:
            raise KeelsonError(f"k3s_bin_dir is {folder}, but there is a k3s in {present}. Remove that one first.")
        shown = diff("the folder of the binary", f"{present}\n", f"{folder}\n")
        job.ask("before", f"use {folder}", call(bin_dir.choose, folder=folder), diff=shown)
        unit = node.survey["unit"]
        unit["wanted"] = unit["wanted"].replace(f"{present}/k3s", f"{folder}/k3s")
        if job.found["selinux"] and job.found["selinux"]["mode"] == "enforcing":
            job.warn(
                f"The policy labels k3s only in the usual folders. Run `semanage fcontext -a -t "
                f"container_runtime_exec_t {folder}/k3s` first."
            )
    is_copied = node.foreign and node.foreign["binary"] != f"{folder}/k3s"
    if folder in job.found["read_only"] and (node.version != job.target.version or is_copied):
        job.refuse("read-only", f"{folder} is read-only, so k3s cannot be installed there. Set k3s_bin_dir to another.")
