minor_changes:
  - >-
    The arguments of Kubernetes' components and etcd are checked against a table of each minor's flags, feature gates and admission
    plugins, for every stop of an upgrade. What k3s would exit on, and a new ``etcd-arg`` that has no effect, is refused, unless
    ``rejected-argument`` is waived. That waiver also takes the place of ``known-fault`` for removed arguments.
  - >-
    ``k3s_kubelet_config`` holds the kubelet's settings that have no flag, such as those of graceful node shutdown.
