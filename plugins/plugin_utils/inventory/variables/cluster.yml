---
# The cluster's nodes, its release and k3s's own keys.
each:
  scope: cluster
  read_by: [k3s_server, k3s_agent]
variables:
  k3s_servers:
    description: The inventory names of all the cluster's servers. By default the group C(server).
    form: hosts
    default: "{{ query('keelson.k3s._inventory', 'servers') }}"
    read_by: [k3s_server, k3s_agent, node_certs, rancher, mic_identity, workload_identity]
    example: [server-1, server-2, server-3]
  k3s_agents:
    description: The inventory names of all its agents. By default the group C(agent).
    form: hosts
    default: "{{ query('keelson.k3s._inventory', 'agents') }}"
    example: [agent-1, agent-2]
  k3s_cluster_name:
    description: >-
      The cluster's name, which its hosts remember, and which the kubeconfig and backups bear. Hosts with different
      names are different clusters.
    form: text
    default: k3s
    read_by: [k3s_server, k3s_agent, node_certs]
    example: north
  k3s_version:
    description: A version, such as V(v1.31.4+k3s1), or a channel.
    form: text
    default: stable
    read_by: [k3s_server, k3s_agent, airgap]
    scope: host
    example: v1.31.4+k3s1
  k3s_token:
    description: The cluster's token. If blank, one is generated once and then read from the servers.
    form: text
    default: ""
    scope: host
    secret: whole
    example: a long random text
  k3s_api_endpoint:
    description: The name or address at which agents and the kubeconfig find the API. If blank, a live server.
    form: text
    default: ""
    scope: host
    read_by: [k3s_server, k3s_agent, node_certs]
    example: api.example.org
  k3s_config:
    description: k3s's own keys for every node, as a mapping or YAML text.
    form: mapping
    default: {}
    scope: host
    secret: parts
    example: {kubelet-arg: [max-pods=200]}
  k3s_server_config:
    description: Keys for the servers. They win over O(k3s_config).
    form: mapping
    default: {}
    scope: host
    secret: parts
    read_by: [k3s_server]
    example: {disable: [traefik]}
  k3s_agent_config:
    description: Keys for the agents. They win over O(k3s_config).
    form: mapping
    default: {}
    scope: host
    secret: parts
    read_by: [k3s_agent]
    example: {node-label: [tier=app]}
  k3s_host_config:
    description: Keys for one host. They win over all others.
    form: mapping
    default: {}
    scope: host
    secret: parts
    example: {node-ip: 192.0.2.21}
  k3s_ca:
    description: Own certificate authorities for a new cluster, as a folder or a mapping of file names to PEM text.
    form: mapping or text
    scope: host
    secret: parts
    keys: [server-ca.crt, server-ca.key, client-ca.crt, client-ca.key, request-header-ca.crt, request-header-ca.key,
           etcd/server-ca.crt, etcd/server-ca.key, etcd/peer-ca.crt, etcd/peer-ca.key]
    example: /srv/pki/k3s
  k3s_waive:
    description: The names of checks to go past.
    form: names
    default: []
    scope: host
    example: [server-count]
  k3s_delete_data:
    description: The volumes, claims, Namespaces, CRDs and releases that this run may destroy, as its refusal names
      them.
    form: names
    scope: host
    example: [shop, shop/db]
  k3s_rejoin:
    description: >-
      Hosts that may join anew, and keep their volumes: one that has lost its data, is to get another name or role, or
      whose etcd member is broken or has a new address.
    form: hosts
    default: []
    scope: host
    example: [server-2]
  k3s_keep_adopted:
    description: Keep the settings that an adopted node ran with and that the inventory lacks.
    form: flag
    default: true
    scope: host
    example: false
  k3s_timeout:
    description: The limit of each wait, in seconds or like V(10m).
    form: time
    default: 300
    read_by: [k3s_server, k3s_agent, node_certs]
    example: 10m
  k3s_release_url:
    description: A mirror of k3s's releases.
    form: text
    default: ""
    secret: parts
    read_by: [k3s_server, k3s_agent, airgap]
    example: https://mirror.example.org/k3s
  k3s_channel_url:
    description: A mirror of k3s's channel server.
    form: text
    default: ""
    secret: parts
    read_by: [k3s_server, k3s_agent, airgap]
    example: https://mirror.example.org/channels
  k3s_airgap_dir:
    description: A folder of release files on the controller, in place of both URLs.
    form: text
    default: ""
    read_by: [k3s_server, k3s_agent, airgap]
    example: releases
  k3s_airgap_images:
    description: Refuse an O(k3s_airgap_dir) that lacks the archive of images.
    form: flag
    default: true
    defined: false
    scope: host
    read_by: [k3s_server, k3s_agent, airgap]
    example: false
  k3s_cache_dir:
    description: Where the controller keeps downloads. If blank, C(keelson-k3s) in the user's cache folder.
    form: text
    default: ""
    scope: run
    example: /var/cache/k3s-releases
  k3s_download_on_nodes:
    description: Have each node fetch the binary itself.
    form: flag
    default: false
    example: true
  k3s_kubeconfig:
    description: Where the operator's kubeconfig is written. If blank, none is. In a fleet, C(NAME.kubeconfig) by default.
    form: text
    default: k3s.kubeconfig
    read_by: [k3s_server, node_certs]
    example: north.kubeconfig
  k3s_kubeconfig_merge_into:
    description: Another kubeconfig that gets the same entries.
    form: text
    default: ""
    read_by: [k3s_server, node_certs]
    example: ~/.kube/config
