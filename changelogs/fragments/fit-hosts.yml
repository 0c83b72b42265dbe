---
breaking_changes:
  - >-
    The plan refuses a data directory on a file system that is ``noexec``, read-only, too full for the release, or unfit for
    containerd's overlays (waiver ``data-disk``), and a kernel that lacks a module which the settings need (``kernel-module``).
  - >-
    Before a first join, any address of the host inside the pod or service range is refused, and for a new cluster a route into
    one (``address-in-range``). So is a ``k3s_api_endpoint`` that is the agent itself or a service's address (``dead-endpoint``).
bugfixes:
  - >-
    cgroup v1 was refused from v1.35 although ``fail-cgroupv1`` was ``False`` or ``0``, or the kubelet already ran there.
