---
minor_changes:
  - AWX - given an inventory with several clusters, ``awx/configure.yml`` makes a workflow with a job for each stage and
    ``awx_instance_group``, and with ``awx_approvals`` an approval between stages.
  - AWX - every template that runs on the nodes takes a limit.
  - AWX - ``awx/site.yml`` keeps each cluster's own kubeconfig on its ``k3s_kubeconfig_host``.
