---
minor_changes:
  - The plan refuses to bring Cilium to a 32-bit host, or to an OpenRC host whose mounts are not shared. The waiver is ``cilium-kernel``.
  - The plan warns when it installs a Cilium that serves no ``hostPort`` beside ServiceLB.
  - From k3s v1.36, the plan names a MetalLB before 0.16 that has BGP peers, and refuses a new or changed peer.
  - With ``k3s_hardening``, an upgrade to v1.34 is refused while a probe or a lifecycle hook has a ``host``. The waiver is ``pod-security``.
  - The forecast of drains names a Job that an eviction would make fail.
  - A new installation of Rancher gets cert-manager 1.21.2.
bugfixes:
  - A cluster whose CA file lacks its root can be installed, surveyed and joined.
  - Manifests no longer wait in vain on the releases of v1.21 that store no checksum in an Addon.
  - The warning of removed APIs leaves out those that only k3s and Kubernetes use.
  - The check before hardening follows the Pod Security standard of the wanted release.
  - Packaged pods are no longer warned of for an image that is still being imported, an event that they have got past, or a probe that fails just after a start.
  - A reboot of the controller itself is refused in the plan, and no longer leaves its node drained.
  - A drain shows why a webhook puts an eviction off, and no longer blames a disruption budget.
  - On macOS, S3 no longer asks the system for its proxies, which can crash Ansible's worker.
  - S3's refusal of a download is explained as a missing permission.
  - A restore to a release before v1.37 no longer applies that release's chart of the Gateway API again.
