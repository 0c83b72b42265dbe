---
minor_changes:
  - >-
    ``restore`` ends when DNS serves, and fails if that takes longer than ``k3s_timeout`` with no known cause. It deletes the pods of
    the Nodes that it removes, and ``verify`` skips Nodes that are being deleted.
  - >-
    ``restore`` sets the files of ``k3s_manifests`` and ``k3s_helm_charts`` aside with the old data, since k3s would delete what
    the backup brings back and they no longer list.
breaking_changes:
  - >-
    ``restore`` from a folder refuses to choose between clusters of one name when the later may be the empty successor of the
    earlier, and refuses a folder whose bundles have neither ``k3s_cluster_name`` nor the hosts' CA. A file that
    ``k3s_restore_from`` names is still taken.
  - >-
    ``restore`` refuses a backup that would have a provisioner erase a volume, because its claim was being deleted at that time. To
    go on, move the files away, or add the ``k3s_delete_data`` that it prints.
  - >-
    ``restore`` refuses a snapshot that exceeds etcd's quota even when compacted. Raise ``quota-backend-bytes`` under ``etcd-arg``.
bugfixes:
  - >-
    ``restore`` from an SQLite file dropped the writes in its ``-wal`` file, and called it whole. It now takes that log along, refuses
    a damaged one, and warns of a missing one.
  - >-
    ``restore`` of a snapshot that holds an etcd alarm failed, with every node stopped. It now compacts its copy of the snapshot, and
    clears the alarm.
