---
breaking_changes:
  - >-
    MIC is refused where kube-proxy does not set ``route_localnet``, since every request for a token would hang. Set
    ``net.ipv4.conf.all.route_localnet`` to 1 in ``k3s_sysctls``. The waiver is ``nmi-unreachable``.
  - >-
    k3s-ansible's ``extra_manifests`` is refused if only agents have it, where it did nothing.
  - >-
    A login in the URL of a chart or its repository is refused, since k3s copies it into Helm's Job, which the role ``view`` may
    read. Put it in a Secret, and name that as ``authSecret`` or ``dockerRegistrySecret`` in the chart's ``spec``. The waiver is
    ``chart-password``.
  - >-
    A Cilium that fails on a node's kernel is refused when it would be installed, or the node would join. The patches before
    1.18.14, 1.19.8 and 1.20.2 do not start on Linux 7.2. Those from 1.19.8 and 1.20.2 need BTF, which Raspberry Pi OS lacks. Set
    ``k3s_cni_chart`` to the version that the refusal names. The waiver is ``cilium-kernel``.
  - >-
    A MIC identity is confined to its namespace unless it has ``namespaced: false``. Before, any pod with the right label could
    claim it. One that workloads of other namespaces use is refused until it says ``true`` or ``false``.
  - >-
    The role ``mic_identity`` removes the identities, bindings and exceptions that have left its lists, also those that the module
    made. Before, their pods kept the identity. With all three lists empty, the role refuses until ``mic_identity_prune`` is set.
minor_changes:
  - >-
    ``k3s_cni: none`` gives no warning, and neither does Rancher without Traefik on a cluster that has a default IngressClass.
  - >-
    An import into Rancher and ``rancher_node_config`` read ``https_proxy`` and ``no_proxy`` as downloads do, so ``no_proxy`` may
    hold ranges. Write the proxy as ``http://HOST:PORT``, and percent-encode its password.
  - >-
    The keepalived of a cluster that 0.1.0 built is rewritten in the next run, so that the virtual IP stays up while no server is
    ready. The address may move once. Until then, a ``--limit`` with only some of the servers is refused.
  - >-
    A Rancher or cert-manager that was installed without ``k3s_proxy`` gets it, and Rancher loses the features that its version
    lacks, which made it ignore all the others. Their pods roll once.
  - >-
    A new cluster gets Cilium 1.18.14, 1.19.9 or 1.20.5. An installed one stays, and the plan and ``status`` name it if it would
    not start on Linux 7.2.
security_fixes:
  - >-
    A password in ``k3s_proxy`` stood in the HelmCharts and Deployments of Rancher and cert-manager, and a BGP ``password`` in
    MetalLB's BGPPeer. Both now go into Secrets, and Rancher's pods roll once. Old ReplicaSets and backups still hold them.
  - >-
    The manual recommended Rancher 2.14.3, which has the critical flaw CVE-2026-88804. The plan and ``status`` name a Rancher that
    lacks the fix.
bugfixes:
  - >-
    Adding ``k3s_load_balancer`` while no server was ready disabled ServiceLB, installed no MetalLB, and ended green. ServiceLB
    now stays, and the run fails once the servers are up. Run it again.
