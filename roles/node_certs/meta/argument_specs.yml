---
argument_specs:
  main:
    short_description: Report on the certificates of k3s nodes, and renew those that are due
    description:
      - Prints each node's soonest expiry, and publishes the whole report as the statistic C(k3s_certs).
      - The C(k3s_) variables are shared with the role C(k3s_server), and have its defaults.
    options:
      node_certs_renew:
        description: Whether to restart the nodes whose certificates are due, and refresh the operator's kubeconfig.
        type: raw
        default: false
      node_certs_renew_before:
        description: A certificate with less than this left is due, such as V(30d). By default k3s's own window.
        type: raw
        default: ""
      node_certs_fail_below:
        description: Fail each node that has a certificate with less than this left, or one that is of no use.
        type: raw
        default: ""
      node_certs_textfile:
        description: A file on the controller to write Prometheus metrics to.
        type: str
        default: ""
      k3s_servers:
        description: The inventory names of the cluster's servers. The default is the group C(server).
        type: raw
      k3s_timeout:
        description: The limit on each wait for a restarted node.
        type: raw
      k3s_agent_batch:
        description: How many agents restart at once.
        type: raw
      k3s_api_endpoint:
        description: The address for the operator's kubeconfig.
        type: raw
      k3s_kubeconfig:
        description: Where a renewal writes the operator's kubeconfig.
        type: raw
      k3s_kubeconfig_merge_into:
        description: Another kubeconfig that a renewal merges the cluster into.
        type: raw
      k3s_cluster_name:
        description: The cluster's name in the kubeconfig and the metrics.
        type: raw
