---
# Runs that span several clusters.
each:
  scope: run
  read_by: [k3s_server, k3s_agent, node_certs]
variables:
  k3s_cluster_batch:
    description: >-
      How many clusters change together, as a number, a share, or a list of those whose last repeats. Without it, a run
      changes only one.
    form: list or text
    example: [1, 10, 25%]
  k3s_stages:
    description: The stages of a rollout, in their order.
    form: names
    example: [canary, early, rest]
  k3s_stage:
    description: The cluster's stage, which is one of O(k3s_stages).
    form: text
    scope: cluster
    example: canary
  k3s_stage_pause:
    description: How long the clusters of a stage must have run since their last change, before the next stage opens.
    form: time
    example: 2h
  k3s_stage_gate:
    description: End the run as if a further stage followed. It waits, and fails unless its clusters are healthy.
    form: flag
    default: false
    defined: false
    example: true
  k3s_max_failed_clusters:
    description: The number or share of failed clusters past which no further one is begun.
    form: text
    default: 0
    defined: false
    example: 5%
  k3s_offline:
    description: Whether a cluster of which no host answers is to V(fail) the run, or V(skip) it.
    form: text
    default: fail
    defined: false
    scope: cluster
    example: skip
  k3s_hold:
    description: Leave this cluster alone. It is still reported on and backed up.
    form: flag
    default: false
    defined: false
    scope: cluster
    example: true
  k3s_send_only:
    description: Send the hosts the release that the plan needs, and change nothing else.
    form: flag
    default: false
    defined: false
    scope: cluster
    read_by: [k3s_server, k3s_agent]
    example: true
