# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: k3s_server_config
short_description: Validate a k3s node's configuration and write config.yaml
description:
  - Checks a configuration by the rules of its k3s release, v1.21 to v1.37, and for mistakes that k3s lets through or
    dies of later. Every problem is reported at once, and then nothing is written.
  - Writes the clean form atomically with mode 0600, unless k3s would already read the file that way.
  - O(config) replaces the whole file, and no copy is kept. A key that it lacks, such as C(token), is dropped.
  - Returns the values that k3s would run with, drop-ins and the systemd unit included. It does not restart k3s.
author: The keelson.k3s maintainers (!UNKNOWN)
requirements:
  - netaddr, on the controller
options:
  config:
    description:
      - k3s's own keys, as a mapping or as YAML text.
      - C(cluster-reset) and C(cluster-reset-restore-path) are validated but never written.
    type: raw
    required: true
  k3s_version:
    description:
      - The release whose rules apply, such as V(v1.31.4+k3s1), or a minor such as V(v1.31) for its last patch.
      - By default the installed k3s's version, or the newest rules if there is none.
    type: str
  path:
    description: The file to write. Its drop-ins are in the folder of the same name plus C(.d).
    type: str
    default: /etc/rancher/k3s/config.yaml
  role:
    description: Whether C(k3s server) or C(k3s agent) will read the file.
    type: str
    choices: [server, agent]
    default: server
  hostname:
    description: The host name that k3s will see. By default the host's own.
    type: str
  addresses:
    description:
      - The addresses that k3s will detect; it takes the first of each family.
      - By default those on the host's default routes.
    type: list
    elements: str
  waive:
    description: Names of checks to skip. A problem says whether it can be waived, and by which name.
    type: list
    elements: str
    default: []
attributes:
  check_mode:
    description: Reports the change without making it.
    support: full
  diff_mode:
    description: Shows both files as k3s reads them, with secrets hidden. A secret that differs is marked as changed.
    support: full
"""

EXAMPLES = r"""
- name: Configure a first server
  keelson.k3s.k3s_server_config:
    k3s_version: v1.31.4+k3s1
    config:
      cluster-init: true
      tls-san: [api.example.org]
      disable: [traefik]
      write-kubeconfig-mode: "0640"
  become: true
  register: written

- name: Configure an agent
  keelson.k3s.k3s_server_config:
    role: agent
    config: |
      server: https://api.example.org:6443
      token-file: /etc/rancher/k3s/token
  become: true
"""

RETURN = r"""
changed_keys:
  description: The keys that k3s will read differently. Empty if only the file's mode changed.
  returned: success
  type: list
  elements: str
effective:
  description: What k3s would run with. An agent has only C(node_name), C(node_ips), C(data_dir) and C(ports).
  returned: success, and as far as it can be derived when there are problems
  type: dict
  contains:
    node_name: {description: The node's name., type: str}
    node_ips: {description: The node's addresses., type: list, elements: str}
    data_dir: {description: The data directory., type: str}
    ports: {description: "TCP ports by name, such as C(https), C(supervisor), C(apiserver) and C(kubelet).", type: dict}
    https_port: {description: The API's port., type: int}
    supervisor_port: {description: The port at which nodes join., type: int}
    cluster_cidrs: {description: The pod ranges., type: list, elements: str}
    service_cidrs: {description: The service ranges., type: list, elements: str}
    cluster_dns: {description: The DNS addresses given to pods., type: list, elements: str}
    cluster_domain: {description: The cluster's DNS domain., type: str}
    apiserver_service_ip: {description: The address of the C(kubernetes) service., type: str}
    node_port_range: {description: "The node ports, as C(LOW-HIGH).", type: str}
    node_capacity: {description: How many nodes the pod ranges hold; null if the CNI divides them., type: int}
    advertise_address: {description: The address that the apiserver advertises; null if left to it., type: str}
    sans: {description: "All names in the apiserver's certificate, sorted.", type: list, elements: str}
    disabled: {description: "The packaged components that are not deployed, sorted.", type: list, elements: str}
    flannel_backend: {description: The flannel backend., type: str}
    tls_min_version: {description: "The oldest TLS version, such as V(VersionTLS12).", type: str}
    tls_cipher_suites: {description: The cipher suites., type: list, elements: str}
    datastore: {description: "V(sqlite), V(etcd) or V(external).", type: str}
    local_storage_path: {description: Where local volumes are kept., type: str}
problems:
  description: Everything that is wrong with the configuration.
  returned: when the configuration is refused
  type: list
  elements: dict
  contains:
    check: {description: The check's name., type: str}
    key: {description: The key at fault; null if there is none., type: str}
    message: {description: What is wrong and how to correct it., type: str}
    waivable: {description: Whether O(waive) can skip it., type: bool}
"""
