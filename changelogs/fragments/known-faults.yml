---
breaking_changes:
  - >-
    On some patches of v1.22 and v1.23, a key that k3s got only after them, such as ``egress-selector-mode`` on v1.23.6, is refused
    as on other releases. Before, it got a warning. Remove it, or waive ``wrong-version``.
minor_changes:
  - >-
    The plan knows more faults of k3s's releases: those of registries and mirrors, of IPv6, of servers with only some roles, and
    those that the host's iptables, kernel or NVIDIA runtime set off. Two that keep k3s from starting are refused, with the waiver
    ``known-fault``. The others are warnings.
  - >-
    A ``bind-address`` that is not the node's address gets a warning, since metrics-server cannot reach that kubelet.
bugfixes:
  - >-
    A stepwise upgrade could stop at a release that is younger than its goal, so that components went back at the next step.
  - >-
    With ``etcd-snapshot-restrictions``, each backup left a snapshot in k3s's own folder, which nothing pruned. The snapshot now
    comes straight from etcd. Delete any ``keelson-*`` files in that folder.
