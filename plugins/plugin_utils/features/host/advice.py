# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What is checked only before a node gets a release: known quirks of its system, and its images when offline."""

from __future__ import annotations

from ...releases.assets import architecture
from ...releases.folder import Folder, local_path
from .job import Job


def warn_of_quirks(job: Job) -> None:
    system, quirks = job.found["system"], job.found["quirks"]
    if job.node.joined or not quirks:
        return
    if [1, 8, 0] <= quirks["iptables"] <= [1, 8, 4] and not job.target.config.get("prefer-bundled-bin"):
        job.warn(
            f"iptables {'.'.join(map(str, quirks['iptables']))} piles up duplicate rules under Kubernetes. Set "
            "prefer-bundled-bin: true (k3s v1.25 and later), or remove the host's iptables."
        )
    if quirks["cloud_setup"] and system["id"] != "amzn" and system["version"] < [8, 4]:
        job.warn("nm-cloud-setup breaks pods' routes here. Disable its service and its timer, and reboot.")
    if quirks["apparmor_without_parser"] and job.target.kubelet:
        package = "apparmor-parser" if system["family"] == "suse" else "apparmor"
        job.warn(f"AppArmor is on, but without apparmor_parser containers fail or run unconfined. Install {package}.")


def check_images(job: Job) -> None:
    """Refuse an air-gap folder that lacks the images, and warn of an archive that is not in the checksum list.

    The checksum list ties an archive to the binary's version and architecture; the release checks the sum itself.
    """
    folder, node = local_path(job.options.airgap_dir), job.node
    if not folder or not job.target.kubelet or (node.was_ready and node.version == job.target.version):
        return
    arch = architecture(node.survey["system"]["machine"])
    archive, listed = Folder(folder).images(job.target.version, arch)
    targets = job.plan.targets
    configs = [targets[each].config for each in (node, *job.plan.cluster.servers) if each in targets]
    mirrored = node.wanted.variables.get("k3s_registries") or any(
        config.get("system-default-registry") or config.get("private-registry") for config in configs
    )
    if archive and archive not in listed:
        job.warn(f"{archive} has no line in the checksum list, so its version and content are taken on trust.")
    elif not archive and listed and job.options.airgap_images and not mirrored:
        job.refuse(
            "release",
            f"k3s_airgap_dir lacks {listed[0]} of {job.target.version}, and offline no pod can start without it. Fetch "
            "it with keelson.k3s.airgap or, if the nodes can pull images, set k3s_airgap_images: false.",
        )
