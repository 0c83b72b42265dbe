---
argument_specs:
  main:
    short_description: Report on the certificates of k3s nodes, and renew those that are due
    description:
      - Prints each node's soonest expiry, and publishes the whole report as the statistic C(k3s_certs).
      - A renewal also reads the shared variables C(k3s_servers), C(k3s_timeout), C(k3s_agent_batch),
        C(k3s_api_endpoint), C(k3s_kubeconfig), C(k3s_kubeconfig_merge_into) and C(k3s_cluster_name).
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
