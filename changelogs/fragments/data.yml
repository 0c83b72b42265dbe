---
breaking_changes:
  - >-
    A plan that would delete a Namespace, a claim, a volume, a CRD that has objects or a Helm release is refused. That covers an
    entry taken off ``k3s_manifests`` or ``k3s_helm_charts``, an object dropped from a file, a variable that is not loaded, and
    ``traefik`` added to ``disable``. If it is meant, run once with the ``k3s_delete_data`` that the refusal prints.
  - >-
    ``remove_node``, and ``reset`` of a host whose cluster stays, refuse to delete local volumes, and ``site`` refuses to join a
    host that has lost its own, until ``k3s_delete_data`` names them.
  - >-
    Hosts remember ``k3s_cluster_name``, and refuse an inventory with another. The first ``site`` run after the upgrade notes it,
    with no restart. To rename a cluster later, run ``site`` once with the waiver ``other-cluster``.
  - >-
    An inventory that lacks Ready servers of its cluster is refused, except by ``backup`` and ``export``. Add the servers, or waive
    ``missing-servers``.
  - >-
    A node that was ready and whose data directory is empty no longer joins again by itself, and systemd does not start k3s there.
    Mount its disk, or run ``site`` with ``-e k3s_rejoin=HOST``. The waiver is ``missing-data``.
  - >-
    No cluster is founded while ``k3s_backup_to`` holds bundles with its name. Restore one, or waive ``earlier-cluster``.
  - >-
    While a server cannot be reached, a chart is not changed, and no Namespace, claim, volume or CRD is added to an existing
    manifest. Bring the server back first, or waive ``stale-manifests``.
  - >-
    Two hosts that are both reached locally, as with ``ansible-pull``, are refused. Run from a controller that reaches them by SSH.
minor_changes:
  - >-
    Only ``site`` changes manifests and charts; a restore and the rotations leave them alone.
  - >-
    The plan and ``--diff`` name the objects that go, and say when a renamed manifest deletes nothing. The forecast of a drain says
    which pods are held to their node by a volume.
bugfixes:
  - >-
    Adoption keeps the old unit's own directives, such as ``RequiresMountsFor``, in a drop-in.
  - >-
    ``remove_node`` refuses a host whose ``ansible_host`` leads to the machine of another host. The waiver is ``swapped-hosts``.
