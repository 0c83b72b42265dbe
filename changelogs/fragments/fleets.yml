---
major_changes:
  - >-
    One run spans many clusters, which ``k3s_cluster_name`` tells apart. ``status``, ``verify``, ``backup``, ``diagnose`` and the
    certificates' report always do. ``site``, ``reboot``, ``compact`` and a renewal do with ``k3s_cluster_batch``, by stages, with a soak
    and a budget of failures. ``k3s_hold`` leaves a cluster alone, and ``k3s_send_only`` sends a release ahead of its switch.
breaking_changes:
  - >-
    In an inventory for PyratLabs' role, a host without k3s is no longer joined on a guess. Name the agents in ``k3s_agents``, or put the
    nodes into a group ``k3s_cluster``.
  - >-
    No new server is set up where the inventory looks like several clusters taken for one, by nested groups ``server`` or by PyratLabs'
    control nodes. Give each cluster its ``k3s_cluster_name``. The waiver is ``merged-clusters``.
  - >-
    A new cluster is refused while one of k3s's keys, such as ``cluster-cidr``, stands as a variable of its own. Indent it. The waiver is
    ``nested-variable``.
  - >-
    The add-ons' roles refuse a play with several clusters, of which they set up only the first. Give each cluster its own play.
  - >-
    Over several clusters, the certificates' metrics bear each node's own cluster as their label, and no longer that of the first.
bugfixes:
  - "``status`` over several clusters advised wiping all but the first, and an offline cluster lost its name in the status file."
