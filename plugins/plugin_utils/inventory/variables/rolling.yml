---
# Upgrades, drains, and the order and pace of a roll.
each:
  scope: host
  read_by: [k3s_server, k3s_agent]
variables:
  k3s_upgrade:
    description: Resolve a channel again, and upgrade to what it names.
    form: flag
    default: false
    example: true
  k3s_upgrade_stepwise:
    description: >-
      Go through every stop between the running version and the wanted one, in one run. With O(k3s_cluster_batch), that
      is the default.
    form: flag
    default: false
    scope: cluster
    example: true
  k3s_drain:
    description: Drain each node before its upgrade.
    form: flag
    default: true
    example: false
  k3s_drain_options:
    description: How nodes are drained.
    form: mapping
    keys: [timeout, grace_period, skip_selector, local_data]
    example: {timeout: 20m, skip_selector: app=build-runner}
  k3s_wait_for_workloads:
    description: After a drain, wait until the evicted workloads are as available as before.
    form: flag
    default: true
    defined: false
    example: false
  k3s_before_node:
    description: A file of your own tasks, run for each node before it is drained or taken down.
    form: text
    example: hooks/leave_balancer.yml
  k3s_while_drained:
    description: A file of your own tasks, run for each node after its drain and just before it goes down.
    form: text
    example: hooks/update.yml
  k3s_after_node:
    description: A file of your own tasks, run for each such node once it is ready and its workloads are back.
    form: text
    example: hooks/join_balancer.yml
  k3s_agent_batch:
    description: How many working agents restart together, as a number, a share, or a list of those whose last repeats.
    form: list or text
    default: 25%
    scope: cluster
    read_by: [k3s_agent, node_certs]
    example: [1, 25%]
  k3s_roll_by:
    description: The key of a Node label, such as V(topology.kubernetes.io/zone). No batch mixes its values.
    form: text
    scope: cluster
    read_by: [k3s_agent]
    example: topology.kubernetes.io/zone
  k3s_roll_pause:
    description: A time to wait between batches, such as V(5m), or V(confirm) to ask each time.
    form: time or word
    scope: run
    example: 5m
  k3s_reboot:
    description: V(always) reboots each host, and V(if_needed) only one that shows a need.
    form: text
    read_by: [reboot]
    default: always
    defined: false
    example: if_needed
