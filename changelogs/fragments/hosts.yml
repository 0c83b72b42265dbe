---
security_fixes:
  - >-
    The support archive could hold the arguments and environment of a container that did not start, part of a secret in k3s's own
    arguments, and values of ``k3s_service_environment``. The wait after a drain could print what a failing probe had printed. All
    are now left out.
breaking_changes:
  - >-
    ``rotate_encryption_keys`` refuses to replace a ``secretbox`` key on several servers, since that can lose Secrets. Stop
    whatever writes them, and waive ``secretbox-rotation``. The run then reads every Secret at its end.
  - >-
    A new cluster is refused while ``calico_iface``, ``k3s_server_config_yaml_d_files`` or ``k3s_agent_config_yaml_d_files`` is
    set, since it would lack what they ask for. Follow the message, or waive ``untranslated-variable``.
  - >-
    In ``k3s_service_environment`` and ``k3s_service_options`` a decimal is refused, and so is a number for ``UMask`` or a
    ``*Mode``, since YAML had made ``UMask: 0077`` into 63. Put them in quotes; the node restarts once. A directive that the
    host's systemd would ignore is refused too. Correct it, or waive ``unknown-directive``.
  - >-
    A ``k3s_version`` such as ``v1.32`` on nodes that run another minor did nothing, and is now refused. Correct it, or add ``-e
    k3s_upgrade=true``. The waiver is ``version-channel``.
  - >-
    Where a firewall rule of yours allows the API's port from some sources, the port is no longer opened to anyone. A wide rule
    that an earlier run made stays, with a warning, until ``k3s_firewall_api_sources`` is set.
  - >-
    On v1.32.0 to v1.32.3 the kubelet gets ``read-only-port=0``. On the releases that keep only 5 snapshots in S3,
    ``etcd-s3-retention`` is set to ``etcd-snapshot-retention``. Such nodes restart once. To keep k3s's behaviour, set the value
    yourself, or waive ``open-kubelet-port`` or ``short-s3-retention``.
  - >-
    An upgrade after which k3s lets anonymous requests in, because of ``authentication-config``, is refused. Add
    ``anonymous-auth=false`` to ``kube-apiserver-arg``, or set ``anonymous`` in that file. The waiver is ``anonymous-requests``.
  - >-
    ``known-fault`` no longer waives a move from SQLite to etcd on a release that loses the data. Take a fixed release, or waive
    ``lossy-sqlite-move``.
bugfixes:
  - >-
    A host with no work that became unreachable during a roll failed the run. It now gets a warning.
  - >-
    A valid plan could fail at config.yaml, after the drain: when ``disable`` had long held a name close to a component's, or when
    a waiver covered a setting that k3s cannot start with. The first is now written, and the second is refused by the plan.
minor_changes:
  - >-
    Warnings that were given in every run are given only where they matter. These are about containerd 2, a patch that is newer
    than the table of releases, emptyDir data, settings that win over hardening, ufw's outgoing traffic, and other tools'
    variables for a host's first setup.
