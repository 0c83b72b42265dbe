---
major_changes:
  - >-
    The playbook ``recover`` rebuilds etcd's lost quorum from the survivor with the newest data, and ``backup`` takes
    that data when no member serves. While a majority could be started it refuses; the waiver is ``startable-majority``.
  - >-
    ``site`` follows a changed address, and ``status`` shows it. ``k3s_rejoin`` moves an etcd member, replaces a broken
    one, renames a node, or changes it between server and agent. Its volumes stay.
minor_changes:
  - >-
    ``node-name`` is written into every ``config.yaml``, with no restart, so a changed hostname no longer renames a node.
breaking_changes:
  - >-
    A host that leads to the machine of another host of the inventory is refused. After you have given one host's name to
    another, run ``site`` once with the waiver ``swapped-hosts``.
