---
# What runs in the cluster: manifests, charts, the network and the hardening.
each:
  scope: cluster
  read_by: [k3s_server, k3s_agent]
variables:
  k3s_manifests:
    description: Files, folders or named content for k3s to apply.
    form: list
    secret: parts
    keys: [name, path, content, on_failure]
    example: [{name: shop, path: /srv/manifests/shop.yaml}]
  k3s_helm_charts:
    description: Charts for k3s to install.
    form: list
    secret: parts
    keys: [name, chart, repo, version, namespace, values, spec, on_failure]
    example: [{name: shop, repo: "https://charts.example.org", version: 1.4.2, values: {replicas: 2}}]
  k3s_cni:
    description: The pod network, V(flannel), V(cilium) or V(none). It is fixed when the cluster is created.
    form: text
    example: cilium
  k3s_cni_chart:
    description: Cilium's chart, as a version, a C(.tgz) file, or a mapping.
    form: mapping or text
    secret: parts
    keys: [version, chart, repo, spec]
    example: 1.19.9
  k3s_cni_values:
    description: More values for Cilium's chart.
    form: mapping
    secret: parts
    example: {hubble: {enabled: false}}
  k3s_load_balancer:
    description: MetalLB's addresses for Services, and its peers and chart if need be.
    form: mapping
    secret: parts
    keys: [addresses, bgp, chart, values]
    example: {addresses: [192.0.2.200-192.0.2.220]}
  k3s_vip:
    description: An unused IPv4 address for the API, which moves between the servers.
    form: text
    example: 192.0.2.10
  k3s_vip_interface:
    description: The interface for O(k3s_vip). By default the one whose network holds it.
    form: text
    scope: host
    example: eth1
  k3s_vip_router_id:
    description: The VRRP router ID, from 1 to 255. By default the address's last number.
    form: number
    example: 51
  k3s_hardening:
    description: Apply the settings of k3s's CIS hardening guide.
    form: flag
    default: false
    defined: false
    example: true
  k3s_hardening_pod_security:
    description: C(enforce) refuses pods that break the restricted Pod Security Standard, and C(warn) only reports them.
    form: text
    default: enforce
    defined: false
    example: warn
  k3s_hardening_exempt_namespaces:
    description: Namespaces to exempt from the restricted Pod Security Standard.
    form: names
    example: [monitoring]
